-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW shared_trips WITH (security_barrier) AS
WITH cells AS NOT MATERIALIZED (
    SELECT dataset, object_id, start_time, end_time, cell_m, round(centre::numeric, 5)::double precision AS lat,
           round(((floor(lon / width) + 0.5) * width)::numeric, 5)::double precision AS lon
    FROM visits JOIN dataset_settings USING (dataset),
    LATERAL (SELECT CASE WHEN coalesce(likely_home, role = 'home')
                         THEN coalesce((settings #>> '{privacy,home_grid_m}')::float8, 2000)
                         ELSE coalesce((settings #>> '{privacy,grid_m}')::float8, 500) END AS cell_m) AS size,
    LATERAL (SELECT (floor(lat / (cell_m / 111195)) + 0.5) * (cell_m / 111195) AS centre) AS north,
    LATERAL (SELECT cell_m / 111195 / greatest(cosd(centre), 0.01) AS width) AS east
), events AS NOT MATERIALIZED (  -- A trip lies between its two visits, and need not touch them.
    SELECT dataset, NULL AS run_id, object_id, start_time, end_time, NULL AS mode, ARRAY[lon, lat, cell_m] AS cell FROM cells
    UNION ALL
    SELECT dataset, run_id, object_id, start_time, end_time, coalesce(mode, 'unknown'), NULL FROM trips WHERE from_stay AND to_stay
), ends AS NOT MATERIALIZED (
    SELECT *, lag(cell) OVER own AS o, lead(cell) OVER own AS d
    FROM events WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time, end_time)
)
SELECT dataset, max(t.run_id) AS run_id, extract(hour FROM start_time AT TIME ZONE timezone)::int AS hour, mode,
       o[1] AS origin_lon, o[2] AS origin_lat, o[3] AS origin_cell_m,
       d[1] AS destination_lon, d[2] AS destination_lat, d[3] AS destination_cell_m, count(*) AS trips,
       count(DISTINCT object_id) AS objects,
       ST_SetSRID(ST_MakeLine(ST_MakePoint(o[1], o[2]), ST_MakePoint(d[1], d[2])), 4326)::geometry(LineString, 4326) AS geom
FROM ends t JOIN dataset_settings USING (dataset)
WHERE cell IS NULL AND o IS NOT NULL AND d IS NOT NULL
GROUP BY 1, 3, 4, 5, 6, 7, 8, 9, 10
HAVING count(DISTINCT t.object_id) >= greatest(max(min_objects), 5);

CALL wayline_internal.describe('shared_trips',
    'Trips on all dates, counted between the cells of a grid that is coarser at home. Rows of fewer than 5 objects, or than min_objects, are withheld.',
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
