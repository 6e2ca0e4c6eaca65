-- Trips and legs, measures over visits to places, and what can be shared of them.

CREATE TABLE trips (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    mode text,
    distance_m double precision NOT NULL,
    gap_s double precision NOT NULL,
    points bigint NOT NULL,
    from_stay boolean NOT NULL,
    to_stay boolean NOT NULL,
    origin_lon double precision NOT NULL,
    origin_lat double precision NOT NULL,
    destination_lon double precision NOT NULL,
    destination_lat double precision NOT NULL,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, date, object_id, start_time)
) PARTITION BY LIST (dataset);
CREATE INDEX ON trips USING gist (geom);
CALL wayline_internal.describe('trips', 'Travel between stays, or between a stay and the end of a trace, on the date when it starts.',
    'object_id: The person or vehicle.',
    'start_time: Start of the trip.',
    'end_time: End of the trip, on whatever date.',
    'mode: The mode of most of its distance; null without legs.',
    'distance_m: Length of the path.',
    'gap_s: Seconds in steps of over 10 minutes, which the path crosses in a straight line.',
    'points: Fixes in the trip, with those at its ends.',
    'from_stay: Whether it starts at a stay, and not where the trace does.',
    'to_stay: Whether it ends at a stay, and not where the trace does.',
    'origin_lon: Longitude of the first fix.',
    'origin_lat: Latitude of the first fix.',
    'destination_lon: Longitude of the last fix.',
    'destination_lat: Latitude of the last fix.');

CREATE TABLE legs (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    mode text NOT NULL,
    submode text,
    confidence double precision NOT NULL,
    distance_m double precision NOT NULL,
    top_speed_mps double precision,
    trip_start_time timestamptz NOT NULL,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, date, object_id, start_time)
) PARTITION BY LIST (dataset);
CREATE INDEX ON legs USING gist (geom);
CALL wayline_internal.describe('legs', 'The parts of trips that are made in one mode, on the date of their trip.',
    'object_id: The person or vehicle.',
    'start_time: Start of the leg.',
    'end_time: End of the leg.',
    'mode: walk, bike or motor.',
    'submode: run; or with modes.ways, bus, tram, metro, train or ferry. Null where nothing shows one.',
    'confidence: How clearly the speeds show the mode, up to 1. It is a score, and no probability.',
    'distance_m: Length of the path.',
    'top_speed_mps: The speed that is exceeded for a tenth of the time above walking pace; null for a walk.',
    'trip_start_time: The start_time of its trip.');

CREATE VIEW modal_split AS
SELECT * FROM (
    SELECT dataset, date, max(run_id) AS run_id, mode, count(*) AS legs, count(DISTINCT object_id) AS objects,
           round(sum(distance_m::numeric), 1)::double precision AS distance_m,
           extract(epoch FROM sum(end_time - start_time))::double precision AS duration_s,
           (sum(distance_m::numeric) / nullif(sum(sum(distance_m::numeric)) OVER whole, 0))::double precision AS distance_share,
           (extract(epoch FROM sum(end_time - start_time))
            / sum(extract(epoch FROM sum(end_time - start_time))) OVER whole)::double precision AS duration_share
    FROM legs GROUP BY dataset, date, mode WINDOW whole AS (PARTITION BY dataset, date)
) AS split WHERE objects >= (SELECT min_objects FROM dataset_settings s WHERE s.dataset = split.dataset);
CALL wayline_internal.describe('modal_split', 'Each date''s legs by mode. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'mode: walk, bike or motor.',
    'legs: Number of legs.',
    'objects: Distinct objects that made them.',
    'distance_m: Their length.',
    'duration_s: Their time.',
    'distance_share: The mode''s share of the date''s distance.',
    'duration_share: The mode''s share of the date''s time in legs.');

CREATE VIEW mode_flows AS
SELECT dataset, date, max(m.run_id) AS run_id, origin, destination, mode, count(*) AS trips,
       count(DISTINCT object_id) AS objects
FROM moves m JOIN trips t USING (dataset, date, object_id) JOIN dataset_settings s USING (dataset)
WHERE t.start_time = m.departure_time AND mode IS NOT NULL
GROUP BY dataset, date, origin, destination, mode, s.min_objects HAVING count(DISTINCT object_id) >= s.min_objects;
CALL wayline_internal.describe('mode_flows', 'Each date''s moves between tiles, by the main mode of their trips. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'origin: Tile of departure.',
    'destination: Tile of arrival.',
    'mode: The mode of most of the distance.',
    'trips: Number of trips.',
    'objects: Distinct objects that made them.');

CREATE OR REPLACE VIEW skipped_moves AS
SELECT dataset, date, max(run_id) AS run_id, reason, count(*) AS moves
FROM (
    SELECT dataset, date, s.run_id,
           CASE WHEN linked THEN 'no_tile'
                WHEN settings #>> '{source,view}' = 'points' AND extract(epoch FROM start_time - left_time) / 60
                     <= coalesce((settings #>> '{stays,max_gap_minutes}')::numeric, 'Infinity') THEN 'impossible'
                ELSE 'silence' END AS reason
    FROM (SELECT *, lag(tile_id) OVER own AS left_tile, lag(end_time) OVER own AS left_time
          FROM stays WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time, end_time)) AS s
    JOIN dataset_settings USING (dataset)
    WHERE left_time IS NOT NULL AND (NOT linked OR tile_id IS NULL OR left_tile IS NULL)
) AS skipped
GROUP BY dataset, date, reason;
COMMENT ON COLUMN skipped_moves.reason IS
    'silence, no_tile, or impossible: the two stays are too far apart for the time between them.';

CREATE OR REPLACE FUNCTION wayline_internal.arc_m(lon1 float8, lat1 float8, lon2 float8, lat2 float8) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT 2 * 6371008.8 * asin(sqrt(least(
        sind((lat2 - lat1) / 2) ^ 2 + cosd(lat1) * cosd(lat2) * sind((lon2 - lon1) / 2) ^ 2, 1)))
$$;

-- The stays are grouped and numbered as in places.
CREATE VIEW visits AS
WITH planar AS (
    SELECT s.*, first_value(lat) OVER own AS lat0, (lon - first_value(lon) OVER own + 540)::numeric % 360 - 180 AS east,
           111195 / coalesce((settings #>> '{places,radius_m}')::double precision, 100) AS scale
    FROM stays s JOIN dataset_settings USING (dataset) WHERE lon IS NOT NULL
    WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time)
), clustered AS (
    SELECT *, ST_ClusterDBSCAN(ST_MakePoint(east * cos(radians(lat)) * scale, (lat - lat0) * scale), 1, 1)
              OVER (PARTITION BY dataset, object_id) AS cluster
    FROM planar
), numbered AS (
    SELECT *, dense_rank() OVER (PARTITION BY dataset, object_id ORDER BY spent DESC, first_time) AS place
    FROM (SELECT *, sum(end_time - start_time) OVER there AS spent, min(start_time) OVER there AS first_time
          FROM clustered WINDOW there AS (PARTITION BY dataset, object_id, cluster)) AS summed
)
SELECT dataset, date, n.run_id, object_id, start_time, end_time, linked, place, role, p.lon, p.lat,
       wayline_internal.arc_m(lag(p.lon) OVER own, lag(p.lat) OVER own, p.lon, p.lat) AS jump_m,
       extract(epoch FROM start_time - lag(start_time) OVER own)::double precision AS wait_s,
       count(*) FILTER (WHERE start_time = first_time) OVER own AS places_so_far, p.geom
FROM numbered n JOIN places p USING (dataset, object_id, place)
WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time);
CALL wayline_internal.describe('visits', 'Each stay at the centre of its place, with the step from the visit before.',
    'object_id: The person or vehicle.',
    'start_time: Start of the stay.',
    'end_time: End of the stay.',
    'linked: See stays.',
    'place: See places.',
    'role: home, work or null.',
    'jump_m: The jump length: the distance from the previous visit.',
    'wait_s: The waiting time: seconds since the start of the previous visit.',
    'places_so_far: Distinct places visited up to and including this visit.');

CREATE VIEW visit_frequency AS
SELECT dataset, run_id, object_id, place, stays AS visits, (stays / sum(stays) OVER own)::double precision AS frequency,
       row_number() OVER (own ORDER BY stays DESC, place) AS rank
FROM places WINDOW own AS (PARTITION BY dataset, object_id);
CALL wayline_internal.describe('visit_frequency', 'Each object''s places by their number of visits.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'place: See places.',
    'visits: Stays there.',
    'frequency: Their share of the object''s stays.',
    'rank: 1 for the most visited. Of two with as many visits, the longer visited comes first.');

-- wayline.trajectories.visits.real_entropy explains this.
CREATE OR REPLACE FUNCTION wayline_internal.real_entropy(places bigint[]) RETURNS float8
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    n int := cardinality(places);
    coded text := (SELECT string_agg(',' || lpad(to_hex(place), 5, '0'), '') FROM unnest(places) AS place);
    total bigint := 3;
    size int := 1;
BEGIN
    FOR visit IN 1 .. n - 2 LOOP
        size := greatest(size - 1, 1);  -- What occurred from the visit before has occurred without that visit too.
        WHILE visit + size < n AND strpos(left(coded, 6 * visit), substr(coded, 6 * visit + 1, 6 * size)) > 0 LOOP
            size := size + 1;
        END LOOP;
        total := total + size + (visit + size = n)::int;
    END LOOP;
    RETURN n * ln(n) / ln(2) / total;
END $$;

CREATE VIEW mobility_measures AS
WITH centred AS (
    SELECT dataset, object_id, k, stays, lon, lat, sum(stays * cosd(lat) * cosd(lon)) OVER own AS x,
           sum(stays * cosd(lat) * sind(lon)) OVER own AS y, sum(stays * sind(lat)) OVER own AS z
    FROM (SELECT *, row_number() OVER (PARTITION BY dataset, object_id ORDER BY stays DESC, place) AS rank FROM places) AS p
    JOIN (VALUES (0), (2)) AS top (k) ON k = 0 OR rank <= k
    WINDOW own AS (PARTITION BY dataset, object_id, k)
), radii AS (
    SELECT dataset, object_id, max(radius_m) FILTER (WHERE k = 0) AS radius_of_gyration_m,
           max(radius_m) FILTER (WHERE k = 2) AS k_radius_of_gyration_m
    FROM (SELECT dataset, object_id, k, round(sqrt(
                     sum(stays * wayline_internal.arc_m(lon, lat, atan2d(y, x), atan2d(z, sqrt(x ^ 2 + y ^ 2))) ^ 2)
                     / sum(stays))::numeric, 2)::double precision AS radius_m
          FROM centred GROUP BY 1, 2, 3) AS each_k
    GROUP BY 1, 2
), shares AS (
    SELECT dataset, max(run_id) AS run_id, object_id, sum(visits)::bigint AS visits, count(*) AS places,
           sum(frequency * ln(1 / frequency) ORDER BY place) / ln(2) AS uncorrelated_entropy
    FROM visit_frequency GROUP BY dataset, object_id
)
SELECT dataset, run_id, object_id, visits, places, radius_of_gyration_m, k_radius_of_gyration_m,
       ln(places) / ln(2) AS random_entropy, uncorrelated_entropy, real_entropy
FROM shares JOIN radii USING (dataset, object_id) JOIN (
    SELECT dataset, object_id, wayline_internal.real_entropy(array_agg(place ORDER BY start_time)) AS real_entropy
    FROM visits GROUP BY 1, 2) AS ordered USING (dataset, object_id);
CALL wayline_internal.describe('mobility_measures', 'Measures over each object''s visits on all published dates.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'visits: Number of visits.',
    'places: Number of places.',
    'radius_of_gyration_m: Root mean square distance of the visits from their centre.',
    'k_radius_of_gyration_m: The same, over the visits to the two most visited places.',
    'random_entropy: The logarithm of the number of places, in bits.',
    'uncorrelated_entropy: The entropy of the places'' frequencies, in bits.',
    'real_entropy: The Lempel-Ziv estimate of the entropy of their sequence, in bits.');

CREATE VIEW tours AS
SELECT dataset, (left_time AT TIME ZONE timezone)::date AS date, t.run_id, object_id, left_time AS start_time,
       start_time AS end_time, stops, via_work
FROM (
    SELECT dataset, run_id, object_id, start_time, lag(end_time) OVER own AS left_time, n - lag(n) OVER own - 1 AS stops,
           works > lag(works) OVER own AS via_work, breaks = lag(breaks) OVER own AS is_whole
    FROM (SELECT *, row_number() OVER own AS n, count(*) FILTER (WHERE NOT linked) OVER own AS breaks,
                 count(*) FILTER (WHERE role = 'work') OVER own AS works
          FROM visits WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time)) AS counted
    WHERE role = 'home' WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time)
) AS t JOIN dataset_settings USING (dataset) WHERE stops > 0 AND is_whole;
CALL wayline_internal.describe('tours', 'From leaving home to coming back, with at least one stop and no break in the trace.',
    'object_id: The person or vehicle.',
    'start_time: When the object left home.',
    'end_time: When it was back.',
    'stops: Stays on the way.',
    'via_work: Whether one of them was at work.');

CREATE VIEW uniqueness AS
WITH counted AS NOT MATERIALIZED (
    SELECT dataset, object_id, tile_id, max(run_id) AS run_id, count(*) OVER own AS tiles,
           row_number() OVER (own ORDER BY count(*) DESC, tile_id COLLATE "C") AS rank
    FROM stays WHERE tile_id IS NOT NULL GROUP BY 1, 2, 3 WINDOW own AS (PARTITION BY dataset, object_id)
), shared AS (  -- For each other object, how many of the top tiles it has been to, up to the first that it has not.
    SELECT a.dataset, a.object_id, bit_or(1 << (a.rank::int - 1)) AS seen
    FROM counted a JOIN counted b ON (b.dataset, b.tile_id) = (a.dataset, a.tile_id) AND b.object_id <> a.object_id
    WHERE a.rank <= 4 GROUP BY a.dataset, a.object_id, b.object_id
), hidden AS (
    SELECT dataset, object_id, max(bit_count((seen & ~(seen + 1))::bit(4))) AS among FROM shared GROUP BY 1, 2
)
SELECT dataset, max(run_id) AS run_id, known_places, count(*) AS objects,
       count(*) FILTER (WHERE coalesce(among, 0) < least(known_places, tiles)) AS singled_out,
       avg((coalesce(among, 0) < least(known_places, tiles))::int)::double precision AS share
FROM counted LEFT JOIN hidden USING (dataset, object_id), generate_series(1, 4) AS known_places
WHERE rank = 1 GROUP BY dataset, known_places;
CALL wayline_internal.describe('uniqueness', 'How many objects are singled out by their most visited tiles.',
    'run_id: The latest run that contributed.',
    'known_places: How many of an object''s most visited tiles are known.',
    'objects: Objects with a stay in a tile.',
    'singled_out: Those whose known tiles nobody else has all been to.',
    'share: Their share.');

CREATE VIEW shared_trips AS
WITH ends AS NOT MATERIALIZED (
    SELECT dataset, object_id, start_time, end_time, cell_m, round(centre::numeric, 5)::double precision AS lat,
           round(((floor(lon / width) + 0.5) * width)::numeric, 5)::double precision AS lon
    FROM visits JOIN dataset_settings USING (dataset),
    LATERAL (SELECT CASE WHEN role = 'home' THEN coalesce((settings #>> '{privacy,home_grid_m}')::float8, 2000)
                         ELSE coalesce((settings #>> '{privacy,grid_m}')::float8, 500) END AS cell_m) AS size,
    LATERAL (SELECT (floor(lat / (cell_m / 111195)) + 0.5) * (cell_m / 111195) AS centre) AS north,
    LATERAL (SELECT cell_m / 111195 / greatest(cosd(centre), 0.01) AS width) AS east
)
SELECT t.dataset, max(t.run_id) AS run_id, extract(hour FROM t.start_time AT TIME ZONE timezone)::int AS hour,
       coalesce(mode, 'unknown') AS mode, o.lon AS origin_lon, o.lat AS origin_lat, o.cell_m AS origin_cell_m,
       d.lon AS destination_lon, d.lat AS destination_lat, d.cell_m AS destination_cell_m, count(*) AS trips,
       count(DISTINCT t.object_id) AS objects,
       ST_SetSRID(ST_MakeLine(ST_MakePoint(o.lon, o.lat), ST_MakePoint(d.lon, d.lat)), 4326)::geometry(LineString, 4326) AS geom
FROM trips t JOIN dataset_settings USING (dataset)
JOIN ends o ON (o.dataset, o.object_id, o.end_time) = (t.dataset, t.object_id, t.start_time)
JOIN ends d ON (d.dataset, d.object_id, d.start_time) = (t.dataset, t.object_id, t.end_time)
GROUP BY 1, 3, 4, 5, 6, 7, 8, 9, 10
HAVING count(DISTINCT t.object_id) >= coalesce(max((settings #>> '{privacy,min_objects}')::int), 5);
CALL wayline_internal.describe('shared_trips', 'Trips on all dates, counted between the cells of a grid that is coarser at home. Rows of fewer than privacy.min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'hour: Local hour of departure.',
    'mode: The mode of most of the distance, or unknown.',
    'origin_lon: Longitude of the centre of the cell of departure.',
    'origin_lat: Its latitude.',
    'origin_cell_m: Its width.',
    'destination_lon: Longitude of the centre of the cell of arrival.',
    'destination_lat: Its latitude.',
    'destination_cell_m: Its width.',
    'trips: Number of trips.',
    'objects: Distinct objects that made them.');
