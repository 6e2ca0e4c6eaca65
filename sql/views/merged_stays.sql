CREATE OR REPLACE VIEW merged_stays AS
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
