CREATE OR REPLACE VIEW motifs AS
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

CALL wayline_internal.describe('motifs', 'The shape of each object''s moves in each slot.',
    'date: Local date on which the slot starts.',
    'last_date: For a slot of several days, the date on which its last day starts; otherwise date.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'slot_start: Start of the time slot; null when time is undivided.',
    'label: The moves, with places lettered by first appearance, as ABA. A colon marks a break.',
    'moves: Moves in the label.');
