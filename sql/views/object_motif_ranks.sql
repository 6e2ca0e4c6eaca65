CREATE OR REPLACE VIEW object_motif_ranks AS
SELECT dataset, max(run_id) AS run_id, object_id, rank() OVER (own ORDER BY count(*) DESC) AS rank, label,
       count(*) AS slots, (count(*) / sum(count(*)) OVER own)::double precision AS share
FROM motifs GROUP BY dataset, object_id, label
WINDOW own AS (PARTITION BY dataset, object_id);

CALL wayline_internal.describe('object_motif_ranks', 'Each object''s motifs by how often they occur.',
    'object_id: The person or vehicle.',
    'rank: 1 for the object''s most frequent.',
    'label: The motif.',
    'slots: How many of the object''s slots have it.',
    'share: Its share of the object''s slots.');
