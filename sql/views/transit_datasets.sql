CREATE OR REPLACE VIEW wayline_internal.transit_datasets AS
SELECT dataset FROM runs GROUP BY 1 HAVING bool_and(kind = 'transit');

COMMENT ON VIEW wayline_internal.transit_datasets IS 'The datasets whose rows any reader may see.';
