-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW mode_flows WITH (security_barrier) AS
SELECT dataset, date, max(m.run_id) AS run_id, origin, destination, mode, count(*) AS trips,
       count(DISTINCT object_id) AS objects
FROM moves m JOIN trips t USING (dataset, date, object_id) JOIN dataset_settings s USING (dataset)
WHERE t.start_time = m.departure_time AND mode IS NOT NULL
GROUP BY dataset, date, origin, destination, mode, s.min_objects HAVING count(DISTINCT object_id) >= s.min_objects;

CALL wayline_internal.describe('mode_flows',
    'Each date''s moves between tiles, by the main mode of their trips. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'origin: Tile of departure.',
    'destination: Tile of arrival.',
    'mode: The mode of most of the distance.',
    'trips: Number of trips.',
    'objects: Distinct objects that made them.');
