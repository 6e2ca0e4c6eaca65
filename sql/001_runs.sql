-- Runs, quality results, row accounting and lineage: what every kind of dataset shares.

CREATE EXTENSION IF NOT EXISTS postgis;

CREATE SCHEMA IF NOT EXISTS wayline_internal;
COMMENT ON SCHEMA wayline_internal IS 'Daily partitions of wayline''s large tables. Query their parents instead.';

-- Puts a COMMENT ON a table or view, and on its columns from 'column: meaning' items.
-- Columns that mean the same everywhere are described here, once.
CREATE OR REPLACE PROCEDURE wayline_internal.describe(relation regclass, meaning text, VARIADIC columns text[])
LANGUAGE plpgsql AS $$
DECLARE
    item text;
    is_view boolean := (SELECT relkind = 'v' FROM pg_class WHERE oid = relation);
    common text[] := ARRAY(
        SELECT c FROM unnest(ARRAY[
            'dataset: Name of the dataset, from its dataset file.',
            'date: Local date, in the dataset''s time zone. For transit, the service date.',
            'service_date: GTFS service date. A trip that runs past midnight keeps the date it is scheduled under.',
            'run_id: The run that wrote the row. See runs.',
            'lon: Longitude in degrees, WGS 84.',
            'lat: Latitude in degrees, WGS 84.',
            'geom: Geometry in EPSG:4326.',
            'version: Version of the reference layer. day_versions names the one that each date uses.',
            'source_file_id: The input file of the row. See day_inputs.',
            'source_row: Line number in a text file, counting the header; otherwise the record number, from 1.',
            'extra: The columns named in source.keep_columns, as text.'
        ]) AS c
        WHERE split_part(c, ':', 1) IN (SELECT attname FROM pg_attribute WHERE attrelid = relation)
    );
BEGIN
    EXECUTE format('COMMENT ON %s %s IS %L', CASE WHEN is_view THEN 'VIEW' ELSE 'TABLE' END, relation, meaning);
    FOREACH item IN ARRAY common || columns LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L',
                       relation, split_part(item, ':', 1), substr(item, strpos(item, ':') + 2));
    END LOOP;
END $$;

CALL wayline_internal.describe('wayline_migrations', 'The migrations that this database has had.',
    'name: File name in sql/.',
    'sha256: Hash of the file when it was applied.',
    'applied_at: When it was applied.');

CREATE TABLE runs (
    run_id text PRIMARY KEY,
    dataset text NOT NULL,
    kind text NOT NULL,
    timezone text NOT NULL,
    dag_id text NOT NULL,
    airflow_run_id text NOT NULL,
    first_date date,
    last_date date,
    dataset_file text NOT NULL,
    settings json NOT NULL,  -- jsonb would lose the order of categories and of their spans.
    settings_hash text NOT NULL,
    code_version text NOT NULL,
    state text NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'success', 'failed')),
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    turn_at timestamptz,
    finished_at timestamptz
);
CREATE INDEX ON runs (dataset, airflow_run_id);
CALL wayline_internal.describe('runs', 'One row for each run of a dataset''s DAG, successful or not.',
    'run_id: Id of the run. Ids sort by start time.',
    'kind: Kind of the dataset.',
    'timezone: The dataset''s time zone.',
    'dag_id: The Airflow DAG.',
    'airflow_run_id: The run''s id in Airflow.',
    'first_date: First date asked for; null for every date in the input.',
    'last_date: Last date asked for; null for every date in the input.',
    'dataset_file: Where the dataset file was read.',
    'settings: The dataset file with its defaults filled in, as every task of the run used it.',
    'settings_hash: sha256 of the settings.',
    'code_version: Release of wayline, and a hash of its code, SQL and suites.',
    'state: running, success or failed.',
    'started_at: When the first task started.',
    'turn_at: Where dates depend on each other, runs take turns. When this one got its turn.',
    'finished_at: When the last task ended.');

CREATE TABLE run_tasks (
    run_id text NOT NULL REFERENCES runs,
    task text NOT NULL,
    state text NOT NULL CHECK (state IN ('running', 'success', 'failed')),
    attempts integer NOT NULL DEFAULT 1,
    message text,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    PRIMARY KEY (run_id, task)
);
CALL wayline_internal.describe('run_tasks', 'The latest attempt at each task of a run.',
    'task: The Airflow task id.',
    'state: running, success or failed.',
    'attempts: How often the task has been started.',
    'message: What the task did, or why it failed.',
    'started_at: Start of the latest attempt.',
    'finished_at: End of the latest attempt.');

CREATE TABLE run_days (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL REFERENCES runs,
    state text NOT NULL DEFAULT 'running',
    task text,
    message text,
    neighbour boolean NOT NULL DEFAULT false,
    PRIMARY KEY (run_id, date, neighbour)
);
CREATE INDEX ON run_days (dataset, date);
CALL wayline_internal.describe('run_days', 'What became of each date in each run.',
    'state: running, published, no_service, blocked (by a quality gate) or failed.',
    'task: The task that decided the state.',
    'message: Why the date was not published.',
    'neighbour: True for a date that was not asked for, but whose stays or moves the run changes.');

CREATE TABLE quality_results (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL REFERENCES runs,
    gate text NOT NULL,
    check_name text NOT NULL,
    severity text NOT NULL CHECK (severity IN ('blocking', 'warning')),
    success boolean NOT NULL,
    observed double precision,
    expected text NOT NULL,
    description text,
    detail text,
    PRIMARY KEY (run_id, date, gate, check_name)
);
CREATE INDEX ON quality_results (dataset, date);
CALL wayline_internal.describe('quality_results', 'Each expectation''s result for each date of each run, published or not.',
    'gate: The gate task.',
    'check_name: The name by which a dataset file overrides the check.',
    'severity: A failed blocking check stops the date; a failed warning does not.',
    'success: Whether the expectation held.',
    'observed: The value found; null where the check does not apply.',
    'expected: The condition, with its thresholds.',
    'description: What the check is for.',
    'detail: For a failure, examples or a likely cause.');

CREATE TABLE published_days (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL REFERENCES runs,
    published_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (dataset, date)
);
CALL wayline_internal.describe('published_days', 'The dates that are in the tables now, and the run that put each there.',
    'published_at: When the date was published.');

CREATE TABLE day_inputs (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    role text NOT NULL,
    source_file text NOT NULL,
    source_file_id bigint,
    path text NOT NULL,
    sha256 text NOT NULL,
    rows bigint,
    notes jsonb,
    PRIMARY KEY (dataset, date, role, source_file)
);
CALL wayline_internal.describe('day_inputs', 'The files from which each published date was made.',
    'role: The setting that names the file, such as source, gtfs or streets.',
    'source_file: The file''s name; for a member of an archive, the archive''s name and then the member''s.',
    'source_file_id: The id that the file''s rows carry.',
    'path: Where the file was read.',
    'sha256: Hash of the file, or of the archive that holds it.',
    'rows: Rows of the file that count towards this date.',
    'notes: For the whole file: the columns used, those dropped, and counts of unreadable values.');

CREATE TABLE day_tables (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    table_name text NOT NULL,
    task text NOT NULL,
    rows bigint NOT NULL,
    lake_only boolean NOT NULL,
    PRIMARY KEY (dataset, date, table_name, task)
);
CALL wayline_internal.describe('day_tables', 'How many rows each task gave each table of a published date.',
    'table_name: The published table.',
    'task: The task that computed the rows.',
    'rows: Rows published.',
    'lake_only: True for a table that stays in the lake, in the folder of this date and run.');

CREATE TABLE day_versions (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    layer text NOT NULL,
    version text NOT NULL,
    PRIMARY KEY (dataset, date, layer)
);
CALL wayline_internal.describe('day_versions', 'The version of each reference layer that a published date joins to.',
    'layer: The reference table.',
    'version: Its version.');

CREATE TABLE row_counts (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    stage text NOT NULL,
    outcome text NOT NULL CHECK (outcome IN ('read', 'kept', 'rejected')),
    reason text,
    rows bigint NOT NULL
);
CREATE UNIQUE INDEX ON row_counts (dataset, date, stage, outcome, reason);
CALL wayline_internal.describe('row_counts', 'At each stage, rows read equal rows kept plus rows rejected.',
    'stage: The stage. clean covers the source''s rows.',
    'outcome: read, kept or rejected.',
    'reason: Why the rows were rejected.',
    'rows: Number of rows.');

CREATE TABLE rejects (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    reason text NOT NULL,
    source_file text NOT NULL,
    source_row bigint NOT NULL,
    object_id text,
    time timestamptz,
    lon double precision,
    lat double precision,
    PRIMARY KEY (dataset, date, source_file, source_row)
);
CALL wayline_internal.describe('rejects', 'Rejected rows. Duplicates are only counted here, in row_counts, and listed in the lake.',
    'reason: The rule that the row broke.',
    'source_file: The input file.',
    'object_id: The row''s vehicle or object, where it could be read.',
    'time: The row''s time, where it could be read.');

CREATE VIEW lineage AS
SELECT t.dataset, t.date, t.run_id, t.table_name, t.rows, t.task, r.dag_id, r.airflow_run_id, r.settings_hash,
       r.code_version, i.role, i.source_file, i.sha256, i.rows AS source_rows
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
    'source_rows: Rows of the input file that count towards the date.');
