-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW shared_trips WITH (security_barrier) AS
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
