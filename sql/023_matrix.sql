-- Tracked time, the trips made in it, daily motifs and expansion weights. A home rests on several nights.
-- A dataset's next run finds these rows for all of its objects, and until then the new columns are null.

ALTER TABLE wayline_internal.found_places
    ADD nights bigint,
    ADD likely_home boolean,
    ADD CONSTRAINT a_home_rests_on_several_nights CHECK (role <> 'home' OR nights >= 2);
ALTER TABLE wayline_internal.found_visits ADD likely_home boolean;

CREATE TABLE wayline_internal.found_objects (
    dataset text NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    stays bigint NOT NULL,
    place_radius_m double precision NOT NULL,
    home text,
    PRIMARY KEY (dataset, object_id)
);
CALL wayline_internal.describe('wayline_internal.found_objects', 'The objects whose found_* rows are up to date.',
    'object_id: The person or vehicle.',
    'stays: How many stays its rows were found from.',
    'place_radius_m: The places.radius_m that they were found with.',
    'home: The tile of its home.');

CREATE TABLE wayline_internal.found_tracking (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    from_s integer NOT NULL,
    until_s integer NOT NULL
);
CREATE INDEX ON wayline_internal.found_tracking (dataset, object_id);
CALL wayline_internal.describe('wayline_internal.found_tracking', 'The spans of each date in which an object was tracked.',
    'object_id: The person or vehicle.',
    'from_s: The start, in seconds after midnight by the local clock.',
    'until_s: The end.');

CREATE TABLE wayline_internal.found_trips (
    dataset text NOT NULL,
    date date NOT NULL,
    object_id text NOT NULL,
    from_s integer NOT NULL,
    until_s integer NOT NULL,
    per_s double precision NOT NULL,
    purpose text NOT NULL,
    mode text NOT NULL,
    origin text NOT NULL,
    destination text NOT NULL
);
CREATE INDEX ON wayline_internal.found_trips (dataset, object_id);
CALL wayline_internal.describe('wayline_internal.found_trips',
    'The trips from stay to stay in tracked time, with a row for each date on which one may have started.',
    'object_id: The person or vehicle.',
    'from_s: The earliest start, in seconds after midnight by the local clock.',
    'until_s: The trip started before this second.',
    'per_s: The share of the trip that each of those seconds has.',
    'purpose: See od_matrix.',
    'mode: See od_matrix.',
    'origin: Tile of departure, or outside.',
    'destination: Tile of arrival, or outside.');

CREATE TABLE wayline_internal.found_motifs (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    label text NOT NULL,
    places bigint NOT NULL,
    trips bigint NOT NULL,
    PRIMARY KEY (dataset, object_id, date)
);
CALL wayline_internal.describe('wayline_internal.found_motifs', 'Behind the view daily_motifs.',
    'object_id: The person or vehicle.',
    'label: See daily_motifs.',
    'places: See daily_motifs.',
    'trips: See daily_motifs.');

CREATE TABLE wayline_internal.given_weights (
    dataset text NOT NULL,
    object_id text NOT NULL,
    weight double precision NOT NULL,
    PRIMARY KEY (dataset, object_id)
);
CALL wayline_internal.describe('wayline_internal.given_weights', 'The rows of matrix.weights whose objects are in the data.',
    'object_id: The person or vehicle.',
    'weight: How many it stands for.');

CREATE TABLE wayline_internal.given_populations (
    dataset text NOT NULL,
    tile_id text NOT NULL,
    population double precision NOT NULL,
    PRIMARY KEY (dataset, tile_id)
);
CALL wayline_internal.describe('wayline_internal.given_populations', 'The rows of matrix.population.',
    'tile_id: The tile.',
    'population: How many live there.');

-- The H3 cell one resolution coarser. An id has 4 bits for its resolution, and 3 for each of 15 digits; an unused digit is 7.
-- Any other id is its own parent.
CREATE FUNCTION wayline_internal.parent_cell(cell text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN length(cell) = 15 AND cell ^@ '8' AND NOT cell ^@ '80' AND ltrim(cell, '0123456789abcdef') = ''
            THEN to_hex((('x0' || cell)::bit(64)::bigint - (1::bigint << 52))
                        | (7::bigint << (3 * (15 - ('x' || substr(cell, 2, 1))::bit(4)::int))))
            ELSE cell END;
