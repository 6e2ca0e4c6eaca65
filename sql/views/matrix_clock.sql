CREATE OR REPLACE VIEW wayline_internal.matrix_clock AS
SELECT dataset, d.timezone, first_date, last_date, starts_s, starts_s[2:] || 86400 AS ends_s, names AS periods,
       -- As in day_types, but a date on which every phone slept is not published.
       ARRAY(SELECT coalesce((SELECT min(key) FROM jsonb_each(day_types) WHERE value ? to_char(date, 'YYYY-MM-DD')),
                             CASE WHEN holidays ? to_char(date, 'YYYY-MM-DD') THEN 'holiday' END,
                             (SELECT min(key) FROM jsonb_each(day_types) WHERE value ? to_char(date, 'dy')),
                             CASE extract(isodow FROM date) WHEN 6 THEN 'saturday' WHEN 7 THEN 'sunday' ELSE 'weekday' END)
             FROM generate_series(first_date::timestamp, last_date, '1 day') AS date ORDER BY date) AS day_types
FROM day_divisions d JOIN dataset_settings s USING (dataset),
LATERAL (SELECT greatest(min(date), wayline_internal.first_date()) AS first_date,
                least(max(date), wayline_internal.last_date()) AS last_date
         FROM published_days p WHERE p.dataset = d.dataset) AS dates,
LATERAL (SELECT coalesce(nullif(current_setting('wayline.divisions', true), '')::jsonb #>> '{matrix,by}',
                         settings #>> '{matrix,by}', 'period') = 'hour' AS is_hourly) AS chosen,
LATERAL (SELECT array_agg(60 * minute ORDER BY minute) AS starts_s, array_agg(period ORDER BY minute) AS names
         FROM (SELECT 60 * hour, lpad(hour::text, 2, '0') FROM generate_series(0, 23) AS hour WHERE is_hourly
               UNION ALL SELECT * FROM unnest(starts, periods) WHERE NOT is_hourly) AS own (minute, period)) AS parts
WHERE settings #>> '{source,view}' IS NOT NULL
OFFSET 0;  -- Once for each dataset, however many rows join to it.

CALL wayline_internal.describe('wayline_internal.matrix_clock', 'How od_matrix divides the time of each trajectories dataset.',
    'timezone: The dataset''s time zone.',
    'first_date: The first of the published dates that the session has chosen.',
    'last_date: The last.',
    'starts_s: The seconds of the local day at which its parts begin.',
    'ends_s: Those at which they end.',
    'periods: The period or hour of each part.',
    'day_types: The day type of each date from first_date to last_date.');
