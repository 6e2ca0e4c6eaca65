-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW od_flows WITH (security_barrier) AS
SELECT f.*, ST_MakeLine(o.centre, d.centre)::geometry(LineString, 4326) AS geom
FROM (
    SELECT dataset, slot_date AS date, slot_last_date AS last_date, max(p.run_id) AS run_id, slot_start, category,
           origin, destination, sum(outflow)::bigint AS outflow, sum(inflow)::bigint AS inflow
    FROM od_flow_parts p JOIN dataset_settings s USING (dataset)
    GROUP BY dataset, slot_date, slot_last_date, slot_start, category, origin, destination, s.min_objects
    HAVING s.min_objects = 1 OR s.min_objects <= wayline_internal.distinct_count(
        wayline_internal.concatenated(witnesses[1:s.min_objects]) FILTER (WHERE s.min_objects > 1))
) AS f
LEFT JOIN (SELECT dataset, tile_id, ST_PointOnSurface(geom) AS centre FROM wayline_internal.all_tiles OFFSET 0) AS o
    ON (o.dataset, o.tile_id) = (f.dataset, f.origin)
LEFT JOIN (SELECT dataset, tile_id, ST_PointOnSurface(geom) AS centre FROM wayline_internal.all_tiles OFFSET 0) AS d
    ON (d.dataset, d.tile_id) = (f.dataset, f.destination);

CALL wayline_internal.describe('od_flows',
    'Moves between each pair of tiles in each slot. Rows of fewer than min_objects objects are withheld.',
    'date: Local date on which the slot starts.',
    'last_date: For a slot of several days, the date on which its last day starts; otherwise date.',
    'run_id: The latest run that contributed.',
    'slot_start: Start of the time slot; null when time is undivided.',
    'category: The labels of the dataset''s categories, joined by "/".',
    'origin: Tile of departure.',
    'destination: Tile of arrival.',
    'outflow: Moves that depart in the slot.',
    'inflow: Moves that arrive in the slot.');
