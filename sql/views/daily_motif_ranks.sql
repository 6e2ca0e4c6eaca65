-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
-- A session narrows it with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE VIEW daily_motif_ranks WITH (security_barrier) AS
SELECT * FROM (
    SELECT dataset, max(run_id) AS run_id, rank() OVER (whole ORDER BY count(*) DESC) AS rank, label, count(*) AS days,
           count(DISTINCT object_id) AS objects, (count(*) / sum(count(*)) OVER whole)::double precision AS share
    FROM daily_motifs WHERE date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY dataset, label WINDOW whole AS (PARTITION BY dataset)
) AS ranked WHERE objects >= (SELECT min_objects FROM dataset_settings s WHERE s.dataset = ranked.dataset);

CALL wayline_internal.describe('daily_motif_ranks',
    'Daily motifs by how often they occur on the chosen dates. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'rank: 1 for the most frequent.',
    'label: See daily_motifs.',
    'days: How many pairs of an object and a day have it.',
    'objects: How many objects ever have it.',
    'share: Its share of all such pairs.');
