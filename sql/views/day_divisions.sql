-- A dataset's periods, day types and holidays: the session's, or else those of its latest run, or else the usual ones.
CREATE OR REPLACE VIEW day_divisions AS
WITH latest AS (
    SELECT DISTINCT ON (dataset) dataset, run_id, timezone, settings FROM runs ORDER BY dataset, started_at DESC
), chosen AS MATERIALIZED (
    SELECT dataset, run_id, timezone, '{
        "periods": {"early": ["03:00-06:00"], "am_peak": ["06:00-09:00"], "midday": ["09:00-15:00"],
                    "pm_peak": ["15:00-19:00"], "evening": ["19:00-22:00"], "night": ["22:00-03:00"]},
        "day_types": {}, "holidays": {}}'::jsonb
        || settings::jsonb || coalesce(nullif(current_setting('wayline.divisions', true), '')::jsonb, '{}') AS settings
    FROM latest
), spans AS MATERIALIZED (
    SELECT dataset, period, extract(epoch FROM split_part(span, '-', 1)::time)::int / 60 % 1440 AS opens,
           extract(epoch FROM split_part(span, '-', 2)::time)::int / 60 % 1440 AS closes
    FROM chosen, jsonb_each(settings -> 'periods') AS p (period, own), jsonb_array_elements_text(own) AS span
), edges AS (
    SELECT dataset, minute, coalesce((
        SELECT min(period) FROM spans s
        WHERE s.dataset = e.dataset AND (minute - opens + 1440) % 1440 <= (closes - opens + 1439) % 1440), 'other') AS period
    FROM (SELECT dataset, 0 FROM chosen UNION SELECT dataset, unnest(ARRAY[opens, closes]) FROM spans) AS e (dataset, minute)
), whole AS MATERIALIZED (
    SELECT dataset, run_id, timezone, starts, periods, settings -> 'day_types' AS day_types, settings -> 'holidays' AS holidays
    FROM chosen JOIN (SELECT dataset, array_agg(minute ORDER BY minute) AS starts, array_agg(period ORDER BY minute) AS periods
                      FROM edges GROUP BY 1) AS e USING (dataset)
)
SELECT * FROM whole;

CALL wayline_internal.describe('day_divisions', 'The periods, day types and holidays that the measures follow.',
    'timezone: The dataset''s time zone.',
    'starts: The minutes of the local day at which a period begins.',
    'periods: The period that begins at each of them.',
    'day_types: The setting day_types.',
    'holidays: The setting holidays.');
