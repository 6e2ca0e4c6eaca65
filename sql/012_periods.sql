-- Periods of the day, day types and names in the measures, and measures over a range of dates.

-- A session narrows the views that span dates with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE FUNCTION wayline_internal.first_date() RETURNS date LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(nullif(current_setting('wayline.first_date', true), '')::date, '-infinity')
$$;
CREATE OR REPLACE FUNCTION wayline_internal.last_date() RETURNS date LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(nullif(current_setting('wayline.last_date', true), '')::date, 'infinity')
$$;

-- A dataset's periods, day types and holidays: the session's, or else those of its latest run, or else the usual ones.
-- periods[i] begins at minute starts[i] of the day.
CREATE VIEW day_divisions AS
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

CREATE OR REPLACE FUNCTION wayline_internal.period_at(instant timestamptz, zone text, starts int[], periods text[])
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT periods[width_bucket(floor(date_part('epoch', (instant AT TIME ZONE zone)::time) / 60)::int, starts)]
$$;
CALL wayline_internal.describe('day_divisions', 'The periods, day types and holidays that the measures follow.',
    'timezone: The dataset''s time zone.',
    'starts: The minutes of the local day at which a period begins.',
    'periods: The period that begins at each of them.',
    'day_types: The setting day_types.',
    'holidays: The setting holidays.');

CREATE VIEW day_types AS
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

-- The name of a route or a stop in the GTFS that a date uses, or else its id.
CREATE FUNCTION route_name(dataset text, day date, id text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT coalesce((SELECT r.route_name FROM route_shapes r WHERE r.dataset = $1 AND r.route_id = $3 AND r.version = (
        SELECT version FROM day_versions v WHERE (v.dataset, v.date, v.layer) = ($1, $2, 'route_shapes')) LIMIT 1), $3);
END;
CREATE FUNCTION stop_name(dataset text, day date, id text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT coalesce((SELECT s.stop_name FROM stops s WHERE s.dataset = $1 AND s.stop_id = $3 AND s.version = (
        SELECT version FROM day_versions v WHERE (v.dataset, v.date, v.layer) = ($1, $2, 'stops'))), $3);
END;

CREATE VIEW measured_visits AS
SELECT v.dataset, service_date, v.run_id, day_type,
       wayline_internal.period_at(coalesce(actual_departure_time, actual_arrival_time), timezone, starts, periods) AS period,
       hour, route_id, direction_id, trip_id_performed, trip_stop_sequence, stop_id, segment_id, distance, running_s,
       CASE WHEN counted IS NOT false THEN delay_s END AS delay_s,
       CASE WHEN counted IS false THEN NULL WHEN delay_s < -early_s THEN 'early' WHEN delay_s > late_s THEN 'late'
            WHEN delay_s IS NOT NULL THEN 'on_time' END AS punctuality,
       timepoint OR NOT timepoints_only AS judged, actual_departure_time, headway_s, scheduled_headway_s, spans_unseen,
       headway_s < bunching_share * scheduled_headway_s AS bunched
FROM stop_visits v
JOIN (SELECT t.dataset, date, day_type, d.timezone, starts, periods,
             (settings #>> '{on_time,early_s}')::float8 AS early_s, (settings #>> '{on_time,late_s}')::float8 AS late_s,
             (settings #>> '{on_time,timepoints_only}')::boolean AS timepoints_only,
             (settings ->> 'bunching_share')::numeric AS bunching_share
      FROM day_types t JOIN day_divisions d USING (dataset) JOIN dataset_settings USING (dataset) OFFSET 0) AS s
    ON (s.dataset, s.date) = (v.dataset, service_date)
WHERE actual_departure_time IS NOT NULL OR actual_arrival_time IS NOT NULL;

CREATE OR REPLACE VIEW on_time_performance AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, count(*) AS visits,
       count(*) FILTER (WHERE punctuality = 'early') AS early,
       count(*) FILTER (WHERE punctuality = 'on_time') AS on_time,
       count(*) FILTER (WHERE punctuality = 'late') AS late,
       avg((punctuality = 'on_time')::int)::double precision AS on_time_share,
       avg(delay_s)::double precision AS mean_delay_s,
       day_type, period, route_name(dataset, service_date, route_id)
FROM measured_visits WHERE judged AND delay_s IS NOT NULL
GROUP BY dataset, service_date, route_id, direction_id, hour, day_type, period;

CREATE OR REPLACE VIEW headways AS
SELECT dataset, service_date, run_id, route_id, direction_id, hour, stop_id, actual_departure_time, trip_id_performed,
       headway_s, scheduled_headway_s, spans_unseen, bunched,
       day_type, period, route_name(dataset, service_date, route_id), stop_name(dataset, service_date, stop_id)
FROM measured_visits WHERE headway_s IS NOT NULL;

CREATE OR REPLACE VIEW regularity AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour,
       count(*) FILTER (WHERE NOT spans_unseen) AS headways, count(*) FILTER (WHERE spans_unseen) AS left_out,
       avg(actual) AS mean_headway_s, avg(due) AS scheduled_headway_s,
       (avg(bunched::int) FILTER (WHERE NOT spans_unseen))::double precision AS bunched_share,
       sum(actual ^ 2) / nullif(2 * sum(actual), 0) - sum(due ^ 2) / nullif(2 * sum(due), 0) AS excess_wait_s,
       day_type, period, route_name(dataset, service_date, route_id)
FROM (SELECT *, CASE WHEN NOT spans_unseen THEN headway_s::double precision END AS actual,
             CASE WHEN NOT spans_unseen THEN scheduled_headway_s::double precision END AS due
      FROM measured_visits WHERE headway_s IS NOT NULL AND scheduled_headway_s IS NOT NULL) AS h
GROUP BY dataset, service_date, route_id, direction_id, hour, day_type, period;

CREATE OR REPLACE VIEW segment_speeds AS
SELECT t.dataset, t.service_date, t.run_id, route_id, direction_id, hour, t.segment_id, from_stop_id, to_stop_id, length_m,
       trips, running_s, median_running_s, length_m / nullif(running_s, 0) AS speed_mps, geom,
       day_type, period, route_name(t.dataset, service_date, route_id),
       stop_name(t.dataset, service_date, from_stop_id) AS from_stop_name,
       stop_name(t.dataset, service_date, to_stop_id) AS to_stop_name
FROM (SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, segment_id, day_type, period,
             count(*) AS trips, avg(running_s)::double precision AS running_s,
             percentile_cont(0.5) WITHIN GROUP (ORDER BY running_s) AS median_running_s
      FROM measured_visits WHERE running_s IS NOT NULL
      GROUP BY dataset, service_date, route_id, direction_id, hour, segment_id, day_type, period) AS t
JOIN day_versions v ON (v.dataset, v.date, v.layer) = (t.dataset, t.service_date, 'segments')
JOIN segments s ON (s.dataset, s.version, s.segment_id) = (t.dataset, v.version, t.segment_id);

CREATE OR REPLACE VIEW dwell_times AS
SELECT v.dataset, service_date, max(v.run_id) AS run_id, route_id, direction_id, hour, stop_id, count(*) AS visits,
       avg((dwell > 0)::int)::double precision AS stopped_share, avg(dwell)::double precision AS mean_dwell_s,
       percentile_cont(0.9) WITHIN GROUP (ORDER BY dwell) AS p90_dwell_s,
       day_type, wayline_internal.period_at(actual_departure_time, timezone, starts, periods) AS period,
       route_name(v.dataset, service_date, route_id), stop_name(v.dataset, service_date, stop_id)
FROM (SELECT *, max(trip_stop_sequence) OVER (PARTITION BY dataset, service_date, trip_id_performed) AS stops
      FROM stop_visits) AS v
JOIN day_divisions USING (dataset) JOIN day_types t ON (t.dataset, t.date) = (v.dataset, service_date)
WHERE dwell IS NOT NULL AND counted IS NOT false AND trip_stop_sequence NOT IN (1, stops)
GROUP BY v.dataset, service_date, route_id, direction_id, hour, stop_id, day_type, period;

CREATE OR REPLACE VIEW service_delivered AS
SELECT s.dataset, service_date, max(s.run_id) AS run_id, route_id, direction_id, hour, count(*) AS scheduled,
       count(*) FILTER (WHERE status = 'observed') AS observed,
       avg((status = 'observed')::int)::double precision AS delivered_share,
       count(*) FILTER (WHERE skipped_stops > 0) AS partly,
       count(*) FILTER (WHERE cancelled) AS cancelled,
       avg(served_share) AS served_share,
       day_type, wayline_internal.period_at(schedule_trip_start, timezone, starts, periods) AS period,
       route_name(s.dataset, service_date, route_id)
FROM scheduled_trips s
JOIN day_divisions USING (dataset) JOIN day_types t ON (t.dataset, t.date) = (s.dataset, service_date)
WHERE in_coverage
GROUP BY s.dataset, service_date, route_id, direction_id, hour, day_type, period;

CREATE VIEW route_performance AS
WITH timed AS (
    SELECT dataset, route_id, direction_id, day_type, period, max(run_id) AS run_id, max(service_date) AS latest,
           count(delay_s) FILTER (WHERE judged) AS visits,
           (avg((punctuality = 'on_time')::int) FILTER (WHERE judged))::double precision AS on_time_share,
           percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY delay_s) FILTER (WHERE judged) AS delays,
           sum(distance) FILTER (WHERE running_s > 0) / sum(running_s) FILTER (WHERE running_s > 0)::double precision AS speed_mps,
           count(actual) AS headways, (avg(bunched::int) FILTER (WHERE actual IS NOT NULL))::double precision AS bunched_share,
           sum(actual ^ 2) / nullif(2 * sum(actual), 0) - sum(due ^ 2) / nullif(2 * sum(due), 0) AS excess_wait_s
    FROM (SELECT *, CASE WHEN NOT spans_unseen AND bunched IS NOT NULL THEN headway_s::double precision END AS actual,
                 CASE WHEN NOT spans_unseen AND bunched IS NOT NULL THEN scheduled_headway_s::double precision END AS due
          FROM measured_visits WHERE service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()) AS v
    GROUP BY 1, 2, 3, 4, 5
), due AS (
    SELECT dataset, route_id, direction_id, day_type, period, max(run_id) AS run_id, max(service_date) AS latest,
           sum(scheduled)::bigint AS scheduled, (sum(observed) / sum(scheduled))::double precision AS delivered_share
    FROM service_delivered WHERE service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY 1, 2, 3, 4, 5
)
SELECT dataset, max(run_id) AS run_id, route_id, route_name(dataset, max(latest), route_id), direction_id, day_type, period,
       max(scheduled) AS scheduled, max(delivered_share) AS delivered_share, max(visits) AS visits,
       max(on_time_share) AS on_time_share, max(delays[1]) AS p50_delay_s, max(delays[2]) AS p85_delay_s,
       max(speed_mps) AS speed_mps, max(headways) AS headways, max(bunched_share) AS bunched_share,
       max(excess_wait_s) AS excess_wait_s
FROM (SELECT *, NULL::bigint AS scheduled, NULL::double precision AS delivered_share FROM timed
      UNION ALL
      SELECT dataset, route_id, direction_id, day_type, period, run_id, latest, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
             scheduled, delivered_share FROM due) AS both_sides
GROUP BY dataset, route_id, direction_id, day_type, period;

CREATE VIEW running_times AS
WITH calls AS (
    SELECT dataset, service_date, run_id, route_id, direction_id, trip_id_performed, trip_stop_sequence AS sequence, stop_id,
           timepoint, counted IS NOT false AS counted, dwell, along_m,
           schedule_arrival_time AS due_in, schedule_departure_time AS due_out,
           actual_arrival_time AS arrival, actual_departure_time AS departure,
           max(trip_stop_sequence) OVER trip AS stops,
           sum(hashtextextended(stop_id, trip_stop_sequence) & 4294967295) OVER trip AS pattern,
           coalesce(min(schedule_departure_time) OVER trip, min(actual_departure_time) OVER trip) AS start
    FROM stop_visits WHERE service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    WINDOW trip AS (PARTITION BY dataset, route_id, service_date, trip_id_performed)
), timepoints AS (
    SELECT *, lag(sequence) OVER trip AS last_sequence, lag(stop_id) OVER trip AS last_stop, lag(counted) OVER trip AS last_counted,
           lag(due_out) OVER trip AS last_due, lag(departure) OVER trip AS last_left,
           along_m - lag(along_m) OVER trip AS length_m,
           first_value(stop_id) OVER trip AS first_stop, first_value(counted) OVER trip AS first_counted,
           first_value(due_out) OVER trip AS first_due, first_value(departure) OVER trip AS first_left
    FROM calls WHERE timepoint OR sequence IN (1, stops)
    WINDOW trip AS (PARTITION BY dataset, route_id, service_date, trip_id_performed ORDER BY sequence)
), summed AS (
    SELECT p.dataset, max(p.run_id) AS run_id, max(service_date) AS latest, route_id, direction_id, pattern, day_type,
           wayline_internal.period_at(start, timezone, starts, periods) AS period, span, from_sequence,
           sequence AS to_sequence, from_stop_id, stop_id AS to_stop_id, count(*) AS trips,
           max(length_m) AS length_m,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY date_part('epoch', due_in - due)) AS scheduled_s,
           percentile_cont(ARRAY[0.5, 0.85, 0.95]) WITHIN GROUP (ORDER BY date_part('epoch', arrival - departed)) AS taken,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY dwell) FILTER (WHERE sequence < stops) AS dwell_s,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY date_part('epoch', due_out - due_in)) AS due_dwell_s
    FROM timepoints p
    JOIN day_divisions USING (dataset) JOIN day_types t ON (t.dataset, t.date) = (p.dataset, service_date),
    LATERAL (VALUES ('timepoints', last_sequence, last_stop, last_counted, last_due, last_left),
                    ('end_to_end', 1, first_stop, first_counted, first_due, first_left))
        AS leg (span, from_sequence, from_stop_id, from_counted, due, departed)
    WHERE arrival IS NOT NULL AND departed IS NOT NULL AND (counted OR from_counted)
      AND (span = 'timepoints' OR sequence = stops)
    GROUP BY p.dataset, route_id, direction_id, pattern, day_type, period, span, from_sequence, sequence, from_stop_id, stop_id
), allowed AS (
    -- Two timepoints in one place, though minutes apart: the GTFS has misplaced one, and the times on both sides are wrong.
    SELECT *, CASE WHEN trips >= 10 AND (span = 'end_to_end' OR bool_or(length_m < 100 AND scheduled_s >= 120) OVER near IS NOT true)
                   THEN taken[1] + greatest(dwell_s - coalesce(due_dwell_s, 0), 0) END AS allowed_s
    FROM summed
    WINDOW near AS (PARTITION BY dataset, route_id, direction_id, pattern, day_type, period, span
                    ORDER BY to_sequence, from_sequence ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)
), proposed AS (
    SELECT *, CASE WHEN span = 'end_to_end' THEN 60 * ceil(allowed_s / 60) ELSE
        60 * (floor(sum(allowed_s) OVER so_far / 60 + 0.5) - floor((sum(allowed_s) OVER so_far - allowed_s) / 60 + 0.5))
        END AS proposed_s
    FROM allowed
    WINDOW so_far AS (PARTITION BY dataset, route_id, direction_id, pattern, day_type, period, span
                      ORDER BY to_sequence, from_sequence)
)
SELECT dataset, run_id, route_id, route_name(dataset, latest, route_id), direction_id,
       lpad(to_hex((pattern % 4294967296)::bigint), 8, '0') AS pattern_id, day_type, period, span, from_sequence, to_sequence,
       from_stop_id, stop_name(dataset, latest, from_stop_id) AS from_stop_name,
       to_stop_id, stop_name(dataset, latest, to_stop_id) AS to_stop_name,
       trips, scheduled_s, taken[1] AS p50_s, taken[2] AS p85_s, taken[3] AS p95_s, dwell_s,
       proposed_s::integer AS proposed_running_s,
       CASE WHEN span = 'end_to_end' AND trips >= 10 THEN greatest(60 * ceil(taken[3] / 60) - proposed_s, 0)::integer END
           AS proposed_recovery_s
FROM proposed;

DO $$
DECLARE
    route text[] := ARRAY['route_id: GTFS route_id.', 'direction_id: GTFS direction_id.'];
    named text[] := ARRAY['day_type: See day_types.', 'period: The period of the day, from the setting periods.',
                          'route_name: The route''s short name, or else its long name.'];
    stop text[] := ARRAY['stop_name: GTFS stop_name.'];
    ends text[] := ARRAY['from_stop_name: The name of the stop at its start.', 'to_stop_name: The name of the stop at its end.'];
BEGIN
    CALL wayline_internal.describe('on_time_performance', 'Stop visits against the window in on_time.', VARIADIC named);
    CALL wayline_internal.describe('regularity', 'Headways, bunching and excess wait.', VARIADIC named);
    CALL wayline_internal.describe('service_delivered', 'Scheduled trips driven, where the feed could have seen them.',
        VARIADIC named);
    CALL wayline_internal.describe('headways', 'Each departure that follows another at a stop.', VARIADIC named || stop);
    CALL wayline_internal.describe('dwell_times', 'Dwell at each stop, terminals aside.', VARIADIC named || stop);
    CALL wayline_internal.describe('segment_speeds', 'Running time and speed from stop to stop.', VARIADIC named || ends);
    CALL wayline_internal.describe('measured_visits', 'The timed stop visits, as the measures judge them.',
        VARIADIC route || named[1:2] || ARRAY[
        'hour: Local hour, 0 to 23.',
        'trip_id_performed: See trips_performed.',
        'trip_stop_sequence: Number of the visit in its trip, from 1.',
        'stop_id: GTFS stop_id.',
        'segment_id: The way from the previous stop. See segments.',
        'distance: Metres along the path from the previous stop.',
        'running_s: Arrival minus the departure from the previous stop.',
        'delay_s: Seconds late; null unless stop_visits.counted.',
        'punctuality: early, on_time or late, by the window in on_time.',
        'judged: Whether on_time_performance counts visits to this stop. By default, at timepoints only.',
        'actual_departure_time: When the vehicle left.',
        'headway_s: Seconds since the previous vehicle left.',
        'scheduled_headway_s: The same, by the schedule.',
        'spans_unseen: Whether a scheduled vehicle went unseen between the two.',
        'bunched: Whether the headway is under bunching_share of the scheduled one.']);
    CALL wayline_internal.describe('route_performance', 'Each route by day type and period, over all the chosen dates.',
        VARIADIC route || named || ARRAY[
        'scheduled: Trips due out, within the feed''s coverage.',
        'delivered_share: The share of them that were driven, at least in part.',
        'visits: Timed visits; by default at timepoints only.',
        'on_time_share: The share of them within the window in on_time.',
        'p50_delay_s: Their median delay.',
        'p85_delay_s: The 85th percentile of their delays.',
        'speed_mps: Speed between stops, without the stands at them.',
        'headways: Headways measured.',
        'bunched_share: The share that are bunched.',
        'excess_wait_s: How much longer than scheduled a rider waits who comes at random.']);
    CALL wayline_internal.describe('running_times', 'Running times and proposals for the timetable, over all the chosen dates.',
        VARIADIC route || named || ends || ARRAY[
        'period: The period of the day in which the trip was due out.',
        'pattern_id: A hash of the trip''s stops, in order.',
        'span: timepoints for the way from one timepoint to the next, or end_to_end.',
        'from_sequence: The number in the trip of the stop at its start.',
        'to_sequence: The number of the stop at its end.',
        'from_stop_id: The stop at its start.',
        'to_stop_id: The stop at its end.',
        'trips: Trips timed at both stops.',
        'scheduled_s: The median of those trips'' scheduled times, from departure to arrival.',
        'p50_s: The median of the times that they took.',
        'p85_s: The 85th percentile.',
        'p95_s: The 95th percentile.',
        'dwell_s: The median stand at the stop at its end; null at the terminal.',
        'proposed_running_s: End to end, p50_s rounded up to a minute. Between timepoints, p50_s plus the part of dwell_s that the timetable lacks, with the sum along the trip rounded to a minute. Null with under 10 trips, or next to a misplaced timepoint.',
        'proposed_recovery_s: End to end, the minutes beyond proposed_running_s within which 95% of trips arrived.']);
END $$;
