-- What each date's report says. Its checks come from quality_results, and its pictures from the published tables.

CREATE TABLE reports (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL REFERENCES runs,
    state text NOT NULL,
    message text,
    decided_at timestamptz NOT NULL,
    published_at timestamptz,
    figures jsonb NOT NULL,
    row_counts jsonb NOT NULL,
    examples jsonb NOT NULL,
    inputs jsonb NOT NULL,
    PRIMARY KEY (run_id, date, state)
);
CREATE INDEX ON reports (dataset, date);
CALL wayline_internal.describe('reports', 'Each run''s verdict on each of its dates, with evidence that outlasts the lake.',
    'state: published, no_service, blocked or failed.',
    'message: Why the date was not published.',
    'decided_at: When the verdict was reached, or last confirmed. The latest is the date''s report.',
    'published_at: The publication that the figures describe. A neighbouring date''s run can renew it.',
    'figures: The headline figures, by which the date is compared with its peers.',
    'row_counts: The date''s rows of row_counts, even if it was not published.',
    'examples: The first few rejects of each reason.',
    'inputs: The first input files of each role, with their hashes.');

CREATE VIEW quality_calendar AS
SELECT r.*, (SELECT count(*) FROM quality_results q
             WHERE (q.run_id, q.date) = (r.run_id, r.date) AND NOT success AND severity = 'warning') AS warnings
FROM (SELECT DISTINCT ON (dataset, date) dataset, date, run_id, state, message, figures
      FROM reports ORDER BY dataset, date, decided_at DESC) AS r;
CALL wayline_internal.describe('quality_calendar', 'The latest verdict on each date.',
    'state: published, no_service, blocked or failed. After the last two, an earlier publication may still stand.',
    'message: Why the date was not published.',
    'figures: The headline figures.',
    'warnings: Checks that failed without blocking the date.');
