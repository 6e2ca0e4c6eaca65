-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW modal_split WITH (security_barrier) AS
SELECT * FROM (
    SELECT dataset, date, max(run_id) AS run_id, mode, count(*) AS legs, count(DISTINCT object_id) AS objects,
           round(sum(distance_m::numeric), 1)::double precision AS distance_m,
           extract(epoch FROM sum(end_time - start_time))::double precision AS duration_s,
           (sum(distance_m::numeric) / nullif(sum(sum(distance_m::numeric)) OVER whole, 0))::double precision AS distance_share,
           (extract(epoch FROM sum(end_time - start_time))
            / sum(extract(epoch FROM sum(end_time - start_time))) OVER whole)::double precision AS duration_share
    FROM legs GROUP BY dataset, date, mode WINDOW whole AS (PARTITION BY dataset, date)
) AS split WHERE objects >= (SELECT min_objects FROM dataset_settings s WHERE s.dataset = split.dataset);

CALL wayline_internal.describe('modal_split',
    'Each date''s legs by mode. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'mode: walk, bike or motor.',
    'legs: Number of legs.',
    'objects: Distinct objects that made them.',
    'distance_m: Their length.',
    'duration_s: Their time.',
    'distance_share: The mode''s share of the date''s distance.',
    'duration_share: The mode''s share of the date''s time in legs.');
