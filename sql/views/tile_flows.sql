-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW tile_flows WITH (security_barrier) AS
SELECT f.*, t.geom
FROM (
    SELECT dataset, slot_date AS date, slot_last_date AS last_date, max(p.run_id) AS run_id, slot_start, category,
           tile_id, sum(outflow)::bigint AS outflow, sum(inflow)::bigint AS inflow
    FROM tile_flow_parts p JOIN dataset_settings s USING (dataset)
    GROUP BY dataset, slot_date, slot_last_date, slot_start, category, tile_id, s.min_objects
    HAVING s.min_objects = 1 OR s.min_objects <= wayline_internal.distinct_count(
        wayline_internal.concatenated(witnesses[1:s.min_objects]) FILTER (WHERE s.min_objects > 1))
) AS f
LEFT JOIN wayline_internal.all_tiles t USING (dataset, tile_id);

CALL wayline_internal.describe('tile_flows',
    'Moves out of and into each tile in each slot. Rows of fewer than min_objects objects are withheld.',
    'date: Local date on which the slot starts.',
    'last_date: For a slot of several days, the date on which its last day starts; otherwise date.',
    'run_id: The latest run that contributed.',
    'slot_start: Start of the time slot; null when time is undivided.',
    'category: The labels of the dataset''s categories, joined by "/".',
    'tile_id: The tile that moves leave and enter.',
    'outflow: Moves that depart in the slot.',
    'inflow: Moves that arrive in the slot.');
