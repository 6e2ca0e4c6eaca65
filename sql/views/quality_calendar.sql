CREATE OR REPLACE VIEW quality_calendar AS
SELECT r.*, (SELECT count(*) FROM quality_results q
             WHERE (q.run_id, q.date) = (r.run_id, r.date) AND NOT success AND severity = 'warning') AS warnings
FROM (SELECT DISTINCT ON (dataset, date) dataset, date, run_id, state, message, figures
      FROM reports ORDER BY dataset, date, decided_at DESC) AS r;

CALL wayline_internal.describe('quality_calendar', 'The latest verdict on each date.',
    'state: published, no_service, blocked or failed. After the last two, an earlier publication may still stand.',
    'message: Why the date was not published.',
    'figures: The headline figures.',
    'warnings: Checks that failed without blocking the date.');
