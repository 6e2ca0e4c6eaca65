CREATE OR REPLACE VIEW matrix_weights AS
SELECT dataset, o.run_id, object_id, home,
       CASE WHEN by_object THEN coalesce((
                SELECT weight FROM wayline_internal.given_weights w WHERE (w.dataset, w.object_id) = (s.dataset, o.object_id)), 0)
            WHEN by_home THEN coalesce((
                SELECT population FROM wayline_internal.given_populations p WHERE (p.dataset, tile_id) = (s.dataset, home)), 0)
                / count(*) OVER (PARTITION BY dataset, home)
            ELSE 1 END AS weight
FROM (SELECT dataset, settings #>> '{matrix,weights}' IS NOT NULL AS by_object,
             settings #>> '{matrix,population}' IS NOT NULL AS by_home, settings #>> '{source,view}' = 'moves' AS of_moves
      FROM dataset_settings OFFSET 0) AS s,
LATERAL (
    SELECT run_id, object_id, home FROM wayline_internal.found_objects f WHERE f.dataset = s.dataset
    UNION ALL
    SELECT max(run_id), object_id, NULL FROM moves m WHERE m.dataset = s.dataset AND of_moves GROUP BY object_id
) AS o;

CALL wayline_internal.describe('matrix_weights', 'How many people each object stands for in od_matrix.',
    'run_id: The latest run that contributed.',
    'object_id: The person or vehicle.',
    'home: The tile of its home.',
    'weight: From matrix.weights or matrix.population, or else 1. With 0, the object is left out.');
