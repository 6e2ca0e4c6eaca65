-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW motif_ranks WITH (security_barrier) AS
SELECT * FROM (
    SELECT dataset, max(run_id) AS run_id, rank() OVER (whole ORDER BY count(*) DESC) AS rank, label, count(*) AS slots,
           count(DISTINCT object_id) AS objects, (count(*) / sum(count(*)) OVER whole)::double precision AS share
    FROM motifs GROUP BY dataset, label
    WINDOW whole AS (PARTITION BY dataset)
) AS ranked WHERE objects >= (SELECT min_objects FROM dataset_settings s WHERE s.dataset = ranked.dataset);

CALL wayline_internal.describe('motif_ranks',
    'Motifs by how often they occur, over all published dates. Rows of fewer than min_objects objects are withheld.',
    'rank: 1 for the most frequent.',
    'label: The motif.',
    'slots: How many pairs of an object and a slot have it.',
    'objects: How many objects ever have it.',
    'share: Its share of all such pairs.');
