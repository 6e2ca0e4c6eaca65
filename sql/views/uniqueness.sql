-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW uniqueness WITH (security_barrier) AS
WITH counted AS NOT MATERIALIZED (
    SELECT dataset, object_id, tile_id, max(run_id) AS run_id, count(*) OVER own AS tiles,
           row_number() OVER (own ORDER BY count(*) DESC, tile_id COLLATE "C") AS rank
    FROM stays WHERE tile_id IS NOT NULL GROUP BY 1, 2, 3 WINDOW own AS (PARTITION BY dataset, object_id)
), shared AS (  -- For each other object, how many of the top tiles it has been to, up to the first that it has not.
    SELECT a.dataset, a.object_id, bit_or(1 << (a.rank::int - 1)) AS seen
    FROM counted a JOIN counted b ON (b.dataset, b.tile_id) = (a.dataset, a.tile_id) AND b.object_id <> a.object_id
    WHERE a.rank <= 4 GROUP BY a.dataset, a.object_id, b.object_id
), hidden AS (
    SELECT dataset, object_id, max(bit_count((seen & ~(seen + 1))::bit(4))) AS among FROM shared GROUP BY 1, 2
)
SELECT dataset, max(run_id) AS run_id, known_places, count(*) AS objects,
       count(*) FILTER (WHERE coalesce(among, 0) < least(known_places, tiles)) AS singled_out,
       avg((coalesce(among, 0) < least(known_places, tiles))::int)::double precision AS share
FROM counted LEFT JOIN hidden USING (dataset, object_id), generate_series(1, 4) AS known_places
WHERE rank = 1 GROUP BY dataset, known_places
HAVING count(*) >= (SELECT min_objects FROM dataset_settings s WHERE s.dataset = counted.dataset);

CALL wayline_internal.describe('uniqueness',
    'How many objects are singled out by their most visited tiles. It is empty with fewer than min_objects objects.',
    'run_id: The latest run that contributed.',
    'known_places: How many of an object''s most visited tiles are known.',
    'objects: Objects with a stay in a tile.',
    'singled_out: Those whose known tiles nobody else has all been to.',
    'share: Their share.');
