CREATE OR REPLACE VIEW lineage AS
SELECT t.dataset, t.date, t.run_id, t.table_name, t.rows, t.task, r.dag_id, r.airflow_run_id, r.settings_hash,
       r.code_version, i.role, i.source_file, i.sha256, i.rows AS source_rows, i.source_file_id, i.path,
       r.settings::jsonb, ARRAY(SELECT task FROM run_tasks s WHERE s.run_id = t.run_id ORDER BY started_at) AS tasks
FROM day_tables t
JOIN runs r USING (run_id)
JOIN day_inputs i ON (i.dataset, i.date) = (t.dataset, t.date)
WHERE NOT t.lake_only;

CALL wayline_internal.describe('lineage', 'Each published table and date, with its run, task and input files.',
    'table_name: The published table.',
    'rows: Rows that the task gave the table.',
    'task: The task that computed the rows.',
    'dag_id: The Airflow DAG.',
    'airflow_run_id: The run''s id in Airflow.',
    'settings_hash: sha256 of the run''s settings.',
    'code_version: Release of wayline, and a hash of its code.',
    'role: The setting that names the input file.',
    'source_file: The input file.',
    'sha256: Hash of the input file.',
    'source_rows: Rows of the input file that count towards the date.',
    'source_file_id: The id that the rows of the input file carry.',
    'path: Where the input file was read.',
    'settings: The run''s settings, with the defaults filled in.',
    'tasks: All tasks of the run, in the order in which they started.');
