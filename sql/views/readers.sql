CREATE OR REPLACE VIEW wayline_internal.readers AS
SELECT WHERE false;

COMMENT ON VIEW wayline_internal.readers IS 'The roles that may select from this are those of `wayline grant`.';
