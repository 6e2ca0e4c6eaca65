-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
CREATE OR REPLACE VIEW tiles WITH (security_barrier) AS
SELECT dataset, run_id, tile_id, geom FROM wayline_internal.all_tiles
WHERE is_given OR (SELECT wayline_internal.is_owner()) OR dataset IN (SELECT dataset FROM wayline_internal.transit_datasets);

CALL wayline_internal.describe('tiles',
    'Each tile once, with its outline. Only the owner sees the H3 cells that people have been to.',
    'tile_id: The H3 cell in hexadecimal, or the value of tiles.id_column.');
