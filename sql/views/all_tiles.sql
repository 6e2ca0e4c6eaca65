CREATE OR REPLACE VIEW wayline_internal.all_tiles AS
SELECT DISTINCT ON (dataset, tile_id) dataset, run_id, tile_id, geom, is_given
FROM (SELECT dataset, run_id, tile_id, geom, true AS is_given FROM tile_polygons
      UNION ALL
      SELECT dataset, run_id, tile_id, geom, false FROM day_tiles) AS known
ORDER BY dataset, tile_id, run_id DESC;
