-- Points, stays, moves, flows and motifs. Tables hold daily parts; what spans days is a view over them.

CREATE TABLE points (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    time timestamptz NOT NULL,
    lon double precision NOT NULL,
    lat double precision NOT NULL,
    accuracy_m real,
    source_file_id bigint NOT NULL,
    source_row bigint NOT NULL,
    extra jsonb,
    geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_SetSRID(ST_MakePoint(lon, lat), 4326)) STORED,
    PRIMARY KEY (dataset, date, object_id, time)
) PARTITION BY LIST (dataset);
CREATE INDEX ON points USING gist (geom);
CALL wayline_internal.describe('points', 'The cleaned fixes, unless publish_points is false.',
    'object_id: The person or vehicle.',
    'time: When the fix was taken.',
    'accuracy_m: Accuracy as the source reported it, in metres.');

CREATE TABLE object_days (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    points bigint NOT NULL,
    first_time timestamptz NOT NULL,
    last_time timestamptz NOT NULL,
    coverage double precision NOT NULL,
    longest_gap_s double precision NOT NULL,
    distance_m double precision NOT NULL,
    radius_of_gyration_m double precision NOT NULL,
    x_m double precision NOT NULL,
    y_m double precision NOT NULL,
    z_m double precision NOT NULL,
    PRIMARY KEY (dataset, date, object_id)
);
CALL wayline_internal.describe('object_days', 'How well each object was tracked on each date, and how far it went.',
    'object_id: The person or vehicle.',
    'points: Cleaned fixes.',
    'first_time: The first fix of the date.',
    'last_time: The last fix of the date.',
    'coverage: The share of the date''s hours that have a fix.',
    'longest_gap_s: The longest time without a fix, counting from and to midnight.',
    'distance_m: The sum of the distances between the date''s fixes.',
    'radius_of_gyration_m: Root mean square distance of the date''s fixes from their centre.',
    'x_m: That centre, in metres from the centre of the Earth towards longitude 0.',
    'y_m: The same, towards longitude 90 east.',
    'z_m: The same, towards the north pole.');

CREATE TABLE stays (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    lon double precision,
    lat double precision,
    points bigint,
    tile_id text,
    linked boolean NOT NULL,
    provisional boolean NOT NULL,
    night_s double precision NOT NULL,
    geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_SetSRID(ST_MakePoint(lon, lat), 4326)) STORED
) PARTITION BY LIST (dataset);
CREATE INDEX ON stays (object_id, start_time);
CREATE INDEX ON stays USING gist (geom);
CALL wayline_internal.describe('stays', 'Times spent in one place, on the date when they start. For transit, stop visits.',
    'object_id: The person or vehicle; for transit, the service date and the trip performed.',
    'start_time: Start of the stay.',
    'end_time: End of the stay, on whatever date.',
    'points: Fixes in the stay; null where it was not found from fixes.',
    'tile_id: The tile; null outside all tiles.',
    'linked: Whether the object has a previous stay with no silence longer than stays.max_gap_minutes since.',
    'provisional: Whether a date that has not been run could still lengthen the stay.',
    'night_s: Seconds of the stay between 22:00 and 06:00.');

CREATE TABLE moves (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    object_id text NOT NULL,
    departure_time timestamptz NOT NULL,
    arrival_time timestamptz NOT NULL,
    origin text NOT NULL,
    destination text NOT NULL,
    distance_m double precision,
    origin_lon double precision,
    origin_lat double precision,
    destination_lon double precision,
    destination_lat double precision,
    geom geometry(LineString, 4326) GENERATED ALWAYS AS (ST_SetSRID(
        ST_MakeLine(ST_MakePoint(origin_lon, origin_lat), ST_MakePoint(destination_lon, destination_lat)), 4326)) STORED
) PARTITION BY LIST (dataset);
CREATE INDEX ON moves (object_id, departure_time);
CREATE INDEX ON moves USING gist (geom);
CALL wayline_internal.describe('moves', 'Travel from one tile to the next, on the date of departure.',
    'object_id: The person or vehicle.',
    'departure_time: End of the stay at the origin.',
    'arrival_time: Start of the stay at the destination.',
    'origin: Tile of departure.',
    'destination: Tile of arrival.',
    'distance_m: Straight distance between the two stays.',
    'origin_lon: Longitude of the stay at the origin.',
    'origin_lat: Latitude of the stay at the origin.',
    'destination_lon: Longitude of the stay at the destination.',
    'destination_lat: Latitude of the stay at the destination.');

CREATE TABLE tile_polygons (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    tile_id text NOT NULL,
    geom geometry(MultiPolygon, 4326) NOT NULL,
    PRIMARY KEY (dataset, version, tile_id)
);
CREATE INDEX ON tile_polygons USING gist (geom);
CALL wayline_internal.describe('tile_polygons', 'The user''s own tiles, repaired and merged by id. See tiles.',
    'tile_id: The value of tiles.id_column.');

CREATE TABLE day_tiles (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    tile_id text NOT NULL,
    geom geometry(MultiPolygon, 4326),
    PRIMARY KEY (dataset, date, tile_id)
);
CREATE INDEX ON day_tiles USING gist (geom);
CALL wayline_internal.describe('day_tiles', 'The tiles that a date uses, other than those in tile_polygons. See tiles.',
    'tile_id: The H3 cell, or an id that the source gave.');

CREATE TABLE od_flow_parts (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    slot_start timestamptz,
    slot_date date,
    slot_last_date date,
    category text,
    origin text NOT NULL,
    destination text NOT NULL,
    outflow bigint NOT NULL,
    inflow bigint NOT NULL,
    witnesses text[]
) PARTITION BY LIST (dataset);
CREATE INDEX ON od_flow_parts (slot_date);

CREATE TABLE tile_flow_parts (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    slot_start timestamptz,
    slot_date date,
    slot_last_date date,
    category text,
    tile_id text NOT NULL,
    outflow bigint NOT NULL,
    inflow bigint NOT NULL,
    witnesses text[]
) PARTITION BY LIST (dataset);
CREATE INDEX ON tile_flow_parts (slot_date);

CREATE TABLE motif_parts (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    slot_start timestamptz,
    slot_date date,
    slot_last_date date,
    object_id text NOT NULL,
    label text NOT NULL,
    moves bigint NOT NULL,
    first_departure timestamptz NOT NULL,
    last_departure timestamptz NOT NULL
) PARTITION BY LIST (dataset);
CREATE INDEX ON motif_parts (slot_date);

CREATE VIEW tiles AS
SELECT DISTINCT ON (dataset, tile_id) dataset, run_id, tile_id, geom
FROM (SELECT dataset, run_id, tile_id, geom FROM tile_polygons
      UNION ALL
      SELECT dataset, run_id, tile_id, geom FROM day_tiles) AS known
ORDER BY dataset, tile_id, run_id DESC;
CALL wayline_internal.describe('tiles', 'Each tile once, with its outline.',
    'tile_id: The H3 cell in hexadecimal, or the value of tiles.id_column.');

CREATE OR REPLACE AGGREGATE wayline_internal.concatenated(anycompatiblearray) (
    SFUNC = array_cat, STYPE = anycompatiblearray
);

CREATE OR REPLACE FUNCTION wayline_internal.distinct_count(items text[]) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT count(DISTINCT item) FROM unnest(items) AS item $$;

CREATE VIEW dataset_settings AS
SELECT DISTINCT ON (dataset) dataset, run_id, timezone, coalesce((settings ->> 'min_objects')::int, 1) AS min_objects,
       settings::jsonb AS settings
FROM runs WHERE run_id IN (SELECT run_id FROM published_days)
ORDER BY dataset, started_at DESC;
CALL wayline_internal.describe('dataset_settings', 'The settings of each dataset''s latest published run, which its views follow.',
    'timezone: The dataset''s time zone.',
    'min_objects: Flows of fewer objects are withheld.',
    'settings: The dataset file with its defaults filled in.');

CREATE VIEW od_flows AS
SELECT f.*, ST_MakeLine(o.centre, d.centre)::geometry(LineString, 4326) AS geom
FROM (
    SELECT dataset, slot_date AS date, slot_last_date AS last_date, max(p.run_id) AS run_id, slot_start, category,
           origin, destination, sum(outflow)::bigint AS outflow, sum(inflow)::bigint AS inflow
    FROM od_flow_parts p JOIN dataset_settings s USING (dataset)
    GROUP BY dataset, slot_date, slot_last_date, slot_start, category, origin, destination, s.min_objects
    HAVING s.min_objects = 1 OR wayline_internal.distinct_count(wayline_internal.concatenated(witnesses)) >= s.min_objects
) AS f
LEFT JOIN (SELECT dataset, tile_id, ST_PointOnSurface(geom) AS centre FROM tiles OFFSET 0) AS o
    ON (o.dataset, o.tile_id) = (f.dataset, f.origin)
LEFT JOIN (SELECT dataset, tile_id, ST_PointOnSurface(geom) AS centre FROM tiles OFFSET 0) AS d
    ON (d.dataset, d.tile_id) = (f.dataset, f.destination);

CREATE VIEW tile_flows AS
SELECT f.*, t.geom
FROM (
    SELECT dataset, slot_date AS date, slot_last_date AS last_date, max(p.run_id) AS run_id, slot_start, category,
           tile_id, sum(outflow)::bigint AS outflow, sum(inflow)::bigint AS inflow
    FROM tile_flow_parts p JOIN dataset_settings s USING (dataset)
    GROUP BY dataset, slot_date, slot_last_date, slot_start, category, tile_id, s.min_objects
    HAVING s.min_objects = 1 OR wayline_internal.distinct_count(wayline_internal.concatenated(witnesses)) >= s.min_objects
) AS f
LEFT JOIN tiles t USING (dataset, tile_id);

-- The label of moves in time order. It joins up slots that span dates; wayline.trajectories.motifs labels the rest.
CREATE OR REPLACE FUNCTION wayline_internal.motif_label(origins text[], destinations text[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    WITH ends AS (
        SELECT 2 * n AS position, origins[n] AS place, origins[n] IS DISTINCT FROM destinations[n - 1] AS shown,
               CASE WHEN n > 1 THEN ':' ELSE '' END AS mark
        FROM generate_subscripts(origins, 1) AS n
        UNION ALL
        SELECT 2 * n + 1, destinations[n], true, '' FROM generate_subscripts(origins, 1) AS n
    ), letters AS (
        SELECT place, (row_number() OVER (ORDER BY min(position)) - 1)::int AS i FROM ends GROUP BY place
    )
    SELECT string_agg(mark || chr(65 + i % 26) || CASE WHEN i >= 26 THEN (i / 26)::text ELSE '' END, '' ORDER BY position)
    FROM ends JOIN letters USING (place) WHERE shown
$$;

CREATE VIEW motifs AS
SELECT dataset, date, last_date, run_id, object_id, slot_start,
       CASE WHEN parts = 1 THEN label ELSE (
           SELECT wayline_internal.motif_label(array_agg(origin), array_agg(destination))
           FROM (SELECT origin, destination FROM moves m
                 WHERE (m.dataset, m.object_id) = (p.dataset, p.object_id) AND m.date BETWEEN p.first_part AND p.last_part
                   AND m.departure_time BETWEEN p.first_departure AND p.last_departure
                 ORDER BY departure_time, arrival_time, origin COLLATE "C", destination COLLATE "C") AS own
       ) END AS label,
       moves
FROM (
    SELECT dataset, slot_date AS date, slot_last_date AS last_date, max(run_id) AS run_id, object_id, slot_start,
           min(label) AS label, sum(moves)::bigint AS moves, count(*) AS parts,
           min(date) AS first_part, max(date) AS last_part,
           min(first_departure) AS first_departure, max(last_departure) AS last_departure
    FROM motif_parts GROUP BY dataset, slot_date, slot_last_date, object_id, slot_start
) AS p;

DO $$
DECLARE
    slot text[] := ARRAY['slot_start: Start of the time slot; null when time is undivided.'];
    part text[] := slot || ARRAY[
        'date: The date of the moves counted.',
        'slot_date: Local date on which the slot starts.',
        'slot_last_date: For a slot of several days, the date on which its last day starts; otherwise slot_date.'];
    whole text[] := slot || ARRAY[
        'date: Local date on which the slot starts.',
        'last_date: For a slot of several days, the date on which its last day starts; otherwise date.',
        'run_id: The latest run that contributed.'];
    flow text[] := ARRAY[
        'category: The labels of the dataset''s categories, joined by "/".',
        'outflow: Moves that depart in the slot.',
        'inflow: Moves that arrive in the slot.'];
    pair text[] := ARRAY['origin: Tile of departure.', 'destination: Tile of arrival.'];
    tile text[] := ARRAY['tile_id: The tile that moves leave and enter.'];
    seen text[] := ARRAY['witnesses: Up to min_objects of the distinct objects behind the row.'];
    motif text[] := ARRAY[
        'object_id: The person or vehicle.',
        'label: The moves, with places lettered by first appearance, as ABA. A colon marks a break.',
        'moves: Moves in the label.'];
BEGIN
    CALL wayline_internal.describe('od_flow_parts', 'What each date adds to od_flows, with nothing withheld.',
        VARIADIC part || flow || pair || seen);
    CALL wayline_internal.describe('tile_flow_parts', 'What each date adds to tile_flows, with nothing withheld.',
        VARIADIC part || flow || tile || seen);
    CALL wayline_internal.describe('motif_parts', 'What each date adds to motifs.', VARIADIC part || motif || ARRAY[
        'first_departure: Departure of the first move.', 'last_departure: Departure of the last move.']);
    CALL wayline_internal.describe('od_flows',
        'Moves between each pair of tiles in each slot. Rows of fewer than min_objects objects are withheld.',
        VARIADIC whole || flow || pair);
    CALL wayline_internal.describe('tile_flows',
        'Moves out of and into each tile in each slot. Rows of fewer than min_objects objects are withheld.',
        VARIADIC whole || flow || tile);
    CALL wayline_internal.describe('motifs', 'The shape of each object''s moves in each slot.', VARIADIC whole || motif);
END $$;

CREATE VIEW motif_ranks AS
SELECT dataset, max(run_id) AS run_id, rank() OVER (whole ORDER BY count(*) DESC) AS rank, label, count(*) AS slots,
       count(DISTINCT object_id) AS objects, (count(*) / sum(count(*)) OVER whole)::double precision AS share
FROM motifs GROUP BY dataset, label
WINDOW whole AS (PARTITION BY dataset);
CALL wayline_internal.describe('motif_ranks', 'Motifs by how often they occur, over all published dates.',
    'rank: 1 for the most frequent.',
    'label: The motif.',
    'slots: How many pairs of an object and a slot have it.',
    'objects: How many objects ever have it.',
    'share: Its share of all such pairs.');

CREATE VIEW object_motif_ranks AS
SELECT dataset, max(run_id) AS run_id, object_id, rank() OVER (own ORDER BY count(*) DESC) AS rank, label,
       count(*) AS slots, (count(*) / sum(count(*)) OVER own)::double precision AS share
FROM motifs GROUP BY dataset, object_id, label
WINDOW own AS (PARTITION BY dataset, object_id);
CALL wayline_internal.describe('object_motif_ranks', 'Each object''s motifs by how often they occur.',
    'object_id: The person or vehicle.',
    'rank: 1 for the object''s most frequent.',
    'label: The motif.',
    'slots: How many of the object''s slots have it.',
    'share: Its share of the object''s slots.');

CREATE VIEW merged_stays AS
SELECT dataset, min(date) AS date, max(run_id) AS run_id, object_id, min(start_time) AS start_time,
       max(end_time) AS end_time, tile_id, count(*) AS stays
FROM (
    SELECT *, count(*) FILTER (WHERE NOT continues) OVER (PARTITION BY dataset, object_id ORDER BY start_time, end_time) AS visit
    FROM (SELECT *, (linked AND tile_id = lag(tile_id) OVER (PARTITION BY dataset, object_id ORDER BY start_time, end_time))
                    IS TRUE AS continues
          FROM stays) AS marked
) AS numbered
GROUP BY dataset, object_id, visit, tile_id;
CALL wayline_internal.describe('merged_stays', 'Consecutive stays of an object in one tile, as one.',
    'object_id: The person or vehicle.',
    'start_time: Start of the first stay.',
    'end_time: End of the last stay.',
    'tile_id: The tile.',
    'stays: How many stays were merged.');

CREATE VIEW skipped_moves AS
SELECT dataset, date, max(run_id) AS run_id, CASE WHEN linked THEN 'no_tile' ELSE 'silence' END AS reason, count(*) AS moves
FROM (SELECT *, lag(tile_id) OVER own AS left_tile, row_number() OVER own AS n
      FROM stays WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time, end_time)) AS s
WHERE n > 1 AND (NOT linked OR tile_id IS NULL OR left_tile IS NULL)
GROUP BY dataset, date, linked;
CALL wayline_internal.describe('skipped_moves', 'Consecutive stays that are neither joined by a move nor merged.',
    'date: The date of the later stay.',
    'reason: silence, longer than stays.max_gap_minutes, or no_tile.',
    'moves: How many such pairs there are.');

CREATE VIEW places AS
WITH planar AS (  -- Each object's stays around its first one, in units of places.radius_m.
    SELECT s.*, first_value(lon) OVER own AS lon0, first_value(lat) OVER own AS lat0,
           (lon - first_value(lon) OVER own + 540)::numeric % 360 - 180 AS east,
           111195 / coalesce((settings #>> '{places,radius_m}')::double precision, 100) AS scale
    FROM stays s JOIN dataset_settings USING (dataset) WHERE lon IS NOT NULL
    WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time)
), clustered AS (
    SELECT *, ST_ClusterDBSCAN(ST_MakePoint(east * cos(radians(lat)) * scale, (lat - lat0) * scale), 1, 1)
              OVER (PARTITION BY dataset, object_id) AS cluster
    FROM planar
), summed AS (
    SELECT dataset, max(run_id) AS run_id, object_id, min(start_time) AS first_time,
           round((min(lon0)::numeric + avg(east) + 540) % 360 - 180, 7)::double precision AS lon,
           round(avg(lat::numeric), 7)::double precision AS lat, count(*) AS stays, count(DISTINCT date) AS days,
           extract(epoch FROM sum(end_time - start_time))::double precision AS duration_s,
           sum(night_s::numeric)::double precision AS night_s
    FROM clustered GROUP BY dataset, object_id, cluster
), homes AS (
    SELECT *, night_s > 0 AND 1 = row_number() OVER (
               PARTITION BY dataset, object_id ORDER BY night_s > 0 DESC, duration_s + night_s / 2 DESC, first_time) AS is_home,
           days >= 2 AND duration_s >= 5 * 3600 * days AS is_regular
    FROM summed
)
SELECT dataset, run_id, object_id,
       row_number() OVER (PARTITION BY dataset, object_id ORDER BY duration_s DESC, first_time) AS place,
       CASE WHEN is_home THEN 'home'
            WHEN is_regular AND 1 = row_number() OVER (
                PARTITION BY dataset, object_id ORDER BY is_regular AND NOT is_home DESC, duration_s DESC, first_time)
            THEN 'work' END AS role,
       lon, lat, stays, days, duration_s, night_s, ST_SetSRID(ST_MakePoint(lon, lat), 4326)::geometry(Point, 4326) AS geom
FROM homes;
CALL wayline_internal.describe('places', 'Each object''s stays, grouped where they lie within places.radius_m of each other.',
    'object_id: The person or vehicle.',
    'place: 1 for the place where the object spends most time.',
    'role: home or work, as inferred; otherwise null.',
    'stays: Stays at the place.',
    'days: Dates on which one starts.',
    'duration_s: Their total length.',
    'night_s: The part of it between 22:00 and 06:00.');

CREATE VIEW objects AS
SELECT dataset, max(run_id) AS run_id, object_id, count(*) AS days, sum(points)::bigint AS points,
       min(first_time) AS first_time, max(last_time) AS last_time, round(avg(coverage::numeric), 4)::double precision AS coverage,
       round(sqrt(sum(points * (radius_of_gyration_m ^ 2 + (x_m - x) ^ 2 + (y_m - y) ^ 2 + (z_m - z) ^ 2))
                  / sum(points))::numeric, 2)::double precision AS radius_of_gyration_m
FROM (SELECT *, sum(points * x_m) OVER own / sum(points) OVER own AS x, sum(points * y_m) OVER own / sum(points) OVER own AS y,
             sum(points * z_m) OVER own / sum(points) OVER own AS z
      FROM object_days WINDOW own AS (PARTITION BY dataset, object_id)) AS d
GROUP BY dataset, object_id;
CALL wayline_internal.describe('objects', 'Each object over all published dates.',
    'object_id: The person or vehicle.',
    'days: Dates with fixes.',
    'points: Cleaned fixes.',
    'first_time: The first fix.',
    'last_time: The last fix.',
    'coverage: The mean of object_days.coverage over those dates.',
    'radius_of_gyration_m: Root mean square distance of all fixes from their centre.');
