CREATE OR REPLACE VIEW day_types AS
SELECT dataset, date, p.run_id,
       coalesce((SELECT min(key) FROM jsonb_each(day_types) WHERE value ? to_char(date, 'YYYY-MM-DD')),
                CASE WHEN holidays ? to_char(date, 'YYYY-MM-DD') THEN 'holiday' END,
                (SELECT min(key) FROM jsonb_each(day_types) WHERE value ? to_char(date, 'dy')),
                CASE extract(isodow FROM date) WHEN 6 THEN 'saturday' WHEN 7 THEN 'sunday' ELSE 'weekday' END) AS day_type,
       holidays ->> to_char(date, 'YYYY-MM-DD') AS holiday
FROM published_days p JOIN day_divisions USING (dataset)
OFFSET 0;  -- Once for each date, however many rows join to it.

CALL wayline_internal.describe('day_types', 'The day type of each published date.',
    'day_type: weekday, saturday, sunday, holiday, or one from the setting day_types.',
    'holiday: Its name in the setting holidays.');
