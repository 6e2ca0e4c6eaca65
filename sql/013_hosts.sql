-- Signs of life that pass through a connection pooler, and runs that take over from a blocked one.

ALTER TABLE runs
    ADD COLUMN alive_at timestamptz,
    ADD COLUMN continues text;
CREATE INDEX ON runs (continues) WHERE continues IS NOT NULL;
COMMENT ON COLUMN runs.alive_at IS 'When a task of the run last showed that it was still working.';
COMMENT ON COLUMN runs.continues IS 'The run whose failed tasks were cleared in Airflow, and which this one does again.';

ALTER TABLE wayline_internal.dispatch_jobs ADD COLUMN alive_at timestamptz NOT NULL DEFAULT '-infinity';
