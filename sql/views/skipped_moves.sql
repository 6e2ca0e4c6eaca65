-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW skipped_moves WITH (security_barrier) AS
SELECT dataset, date, max(run_id) AS run_id, reason, count(*) AS moves
FROM (
    SELECT dataset, date, s.run_id, object_id, min_objects,
           CASE WHEN linked THEN 'no_tile'
                WHEN settings #>> '{source,view}' = 'points' AND extract(epoch FROM start_time - left_time) / 60
                     <= least(coalesce((settings #>> '{stays,max_gap_minutes}')::numeric, 'Infinity'),
                              CASE WHEN basis IS NOT NULL THEN 720 END) THEN 'impossible'
                ELSE 'silence' END AS reason
    FROM (SELECT *, lag(tile_id) OVER own AS left_tile, lag(end_time) OVER own AS left_time
          FROM stays WINDOW own AS (PARTITION BY dataset, object_id ORDER BY start_time, end_time)) AS s
    JOIN dataset_settings USING (dataset)
    WHERE left_time IS NOT NULL AND (NOT linked OR tile_id IS NULL OR left_tile IS NULL)
) AS skipped
GROUP BY dataset, date, reason HAVING count(DISTINCT object_id) >= max(min_objects);

CALL wayline_internal.describe('skipped_moves',
    'Consecutive stays that are neither joined by a move nor merged. Rows of fewer than min_objects objects are withheld.',
    'date: The date of the later stay.',
    'reason: silence, no_tile, or impossible: the two stays are too far apart for the time between them.',
    'moves: How many such pairs there are.');
