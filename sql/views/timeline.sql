CREATE OR REPLACE VIEW timeline AS
WITH known AS NOT MATERIALIZED (
    SELECT *, lead(start_time) OVER (PARTITION BY dataset, object_id ORDER BY start_time, end_time) AS next_time
    FROM (SELECT dataset, date, run_id, object_id, start_time, end_time, 'stay' AS state, basis, geom FROM stays
          WHERE dataset NOT IN (SELECT dataset FROM wayline_internal.transit_datasets)
          UNION ALL
          SELECT dataset, date, run_id, object_id, start_time, end_time, 'trip', basis, geom FROM trips) AS both_kinds
)
SELECT dataset, date, run_id, object_id, start_time, end_time, state, basis, geom::geometry(Geometry, 4326) FROM known
UNION ALL
SELECT dataset, (end_time AT TIME ZONE timezone)::date, k.run_id, object_id, end_time, next_time, 'unknown', NULL,
       NULL::geometry(Geometry, 4326)
FROM known k JOIN dataset_settings USING (dataset) WHERE next_time > end_time;

CALL wayline_internal.describe('timeline', 'Each object''s time from its first stay or trip to its last, without a hole.',
    'object_id: The person or vehicle.',
    'start_time: Start of the stretch.',
    'end_time: End of the stretch.',
    'state: stay, trip or unknown.',
    'basis: observed or inferred, as in stays and trips.');
