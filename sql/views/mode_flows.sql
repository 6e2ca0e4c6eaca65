-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW mode_flows WITH (security_barrier) AS
SELECT dataset, m.date, max(m.run_id) AS run_id, origin, destination, mode, count(*) AS trips,
       count(DISTINCT object_id) AS objects
FROM (  -- A move's trip lies anywhere within it, so it may start on a later date.
    SELECT moves.*, date + generate_series(0, (arrival_time AT TIME ZONE timezone)::date - date) AS day
    FROM moves JOIN dataset_settings USING (dataset)
) AS m
JOIN (SELECT *, date AS day FROM trips) AS t USING (dataset, day, object_id) JOIN dataset_settings s USING (dataset)
WHERE t.start_time >= departure_time AND t.end_time <= arrival_time AND from_stay AND to_stay AND mode IS NOT NULL
GROUP BY dataset, m.date, origin, destination, mode, s.min_objects HAVING count(DISTINCT object_id) >= s.min_objects;

CALL wayline_internal.describe('mode_flows',
    'Each date''s moves between tiles, by the main mode of their trips. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'origin: Tile of departure.',
    'destination: Tile of arrival.',
    'mode: The mode of most of the distance.',
    'trips: Number of trips.',
    'objects: Distinct objects that made them.');
