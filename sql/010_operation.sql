-- What skipping unchanged dates, reopening late ones and tidying the lake need to know.

ALTER TABLE runs
    ADD COLUMN forced boolean NOT NULL DEFAULT false,
    ADD COLUMN scheduled boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN runs.forced IS 'True if the run computes unchanged dates again.';
COMMENT ON COLUMN runs.scheduled IS 'True if a schedule started the run, which then also reopens dates with late rows.';

ALTER TABLE run_days
    ADD COLUMN sources_hash text,
    ADD COLUMN inputs_hash text,
    ADD COLUMN pruned boolean NOT NULL DEFAULT false;
CREATE INDEX ON run_days (dataset) WHERE NOT pruned;
COMMENT ON COLUMN run_days.state IS 'running, published, unchanged, no_service, blocked (by a quality gate) or failed.';
COMMENT ON COLUMN run_days.sources_hash IS 'Hash of the source files that the run found for the date.';
COMMENT ON COLUMN run_days.inputs_hash IS 'Hash of everything that decides the date: all inputs, settings, suites and code.';
COMMENT ON COLUMN run_days.pruned IS 'True once the run''s files for the date have been removed from the lake.';

CREATE OR REPLACE VIEW lineage AS
SELECT t.dataset, t.date, t.run_id, t.table_name, t.rows, t.task, r.dag_id, r.airflow_run_id, r.settings_hash,
       r.code_version, i.role, i.source_file, i.sha256, i.rows AS source_rows, i.source_file_id, i.path,
       r.settings::jsonb, ARRAY(SELECT task FROM run_tasks s WHERE s.run_id = t.run_id ORDER BY started_at) AS tasks
FROM day_tables t
JOIN runs r USING (run_id)
JOIN day_inputs i ON (i.dataset, i.date) = (t.dataset, t.date)
WHERE NOT t.lake_only;
COMMENT ON COLUMN lineage.source_file_id IS 'The id that the rows of the input file carry.';
COMMENT ON COLUMN lineage.path IS 'Where the input file was read.';
COMMENT ON COLUMN lineage.settings IS 'The run''s settings, with the defaults filled in.';
COMMENT ON COLUMN lineage.tasks IS 'All tasks of the run, in the order in which they started.';
