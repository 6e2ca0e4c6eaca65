-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW modal_split WITH (security_barrier) AS
SELECT * FROM (
    SELECT dataset, date, max(l.run_id) AS run_id, l.mode, count(*) AS legs, count(DISTINCT l.object_id) AS objects,
           round(sum(l.distance_m::numeric), 1)::double precision AS distance_m,
           extract(epoch FROM sum(l.end_time - l.start_time))::double precision AS duration_s,
           (sum(l.distance_m::numeric) / nullif(sum(sum(l.distance_m::numeric)) OVER whole, 0))::double precision AS distance_share,
           (extract(epoch FROM sum(l.end_time - l.start_time))
            / sum(extract(epoch FROM sum(l.end_time - l.start_time))) OVER whole)::double precision AS duration_share,
           count(DISTINCT (t.object_id, t.start_time)) FILTER (WHERE t.mode = l.mode) AS trips,
           (count(DISTINCT (t.object_id, t.start_time)) FILTER (WHERE t.mode = l.mode)
            / nullif(sum(count(DISTINCT (t.object_id, t.start_time)) FILTER (WHERE t.mode = l.mode)) OVER whole, 0)
           )::double precision AS trip_share
    FROM legs l JOIN trips t USING (dataset, date, object_id) WHERE t.start_time = l.trip_start_time
    GROUP BY dataset, date, l.mode WINDOW whole AS (PARTITION BY dataset, date)
) AS split WHERE objects >= (SELECT min_objects FROM dataset_settings s WHERE s.dataset = split.dataset);

CALL wayline_internal.describe('modal_split',
    'Each date''s travel by mode. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'mode: walk, bike, motor, air or unknown.',
    'legs: Number of legs.',
    'objects: Distinct objects that made them.',
    'distance_m: Their length.',
    'duration_s: Their time.',
    'distance_share: The mode''s share of the date''s distance.',
    'duration_share: The mode''s share of the date''s time in legs.',
    'trips: The trips that have most of their distance in this mode.',
    'trip_share: Their share of the date''s trips.');
