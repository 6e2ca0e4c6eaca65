-- A session narrows it with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE VIEW running_times AS
WITH calls AS (
    SELECT dataset, service_date, run_id, route_id, direction_id, trip_id_performed, trip_stop_sequence AS sequence, stop_id,
           timepoint, counted, dwell, along_m, uncertainty_s::double precision AS error_s,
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
           lag(error_s) OVER trip AS last_error, first_value(error_s) OVER trip AS first_error,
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
           avg(error_s + from_error_s) AS error_s,
           coalesce(2 * stddev(date_part('epoch', arrival - departed)) / sqrt(count(*)), 0) AS chance_s,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY dwell) FILTER (WHERE sequence < stops) AS dwell_s,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY date_part('epoch', due_out - due_in)) AS due_dwell_s
    FROM timepoints p
    JOIN day_divisions USING (dataset) JOIN day_types t ON (t.dataset, t.date) = (p.dataset, service_date),
    LATERAL (VALUES ('timepoints', last_sequence, last_stop, last_counted, last_due, last_left, last_error),
                    ('end_to_end', 1, first_stop, first_counted, first_due, first_left, first_error))
        AS leg (span, from_sequence, from_stop_id, from_counted, due, departed, from_error_s)
    WHERE arrival IS NOT NULL AND departed IS NOT NULL AND (counted OR from_counted)
      AND (span = 'timepoints' OR sequence = stops)
    GROUP BY p.dataset, route_id, direction_id, pattern, day_type, period, span, from_sequence, sequence, from_stop_id, stop_id
), allowed AS (
    -- Two timepoints in one place, though minutes apart: the GTFS has misplaced one, and the times on both sides are wrong.
    SELECT *, CASE WHEN trips >= 10 AND error_s <= greatest(180, 0.1 * taken[1])
                    AND (span = 'end_to_end' OR bool_or(length_m < 100 AND scheduled_s >= 120) OVER near IS NOT true)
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
       CASE WHEN span = 'end_to_end' AND proposed_s IS NOT NULL THEN greatest(60 * ceil(taken[3] / 60) - proposed_s, 0)::integer END
           AS proposed_recovery_s,
       greatest(taken[1] - error_s - chance_s, 0) AS p50_low_s, taken[1] + error_s + chance_s AS p50_high_s
FROM proposed;

CALL wayline_internal.describe('running_times',
    'Running times and proposals for the timetable, over all the chosen dates.',
    'route_id: GTFS route_id.',
    'route_name: The route''s short name, or else its long name.',
    'direction_id: GTFS direction_id.',
    'pattern_id: A hash of the trip''s stops, in order.',
    'day_type: See day_types.',
    'period: The period of the day in which the trip was due out.',
    'span: timepoints for the way from one timepoint to the next, or end_to_end.',
    'from_sequence: The number in the trip of the stop at its start.',
    'to_sequence: The number of the stop at its end.',
    'from_stop_id: The stop at its start.',
    'from_stop_name: The name of the stop at its start.',
    'to_stop_id: The stop at its end.',
    'to_stop_name: The name of the stop at its end.',
    'trips: Trips timed at both stops.',
    'scheduled_s: The median of those trips'' scheduled times, from departure to arrival.',
    'p50_s: The median of the times that they took.',
    'p85_s: The 85th percentile.',
    'p95_s: The 95th percentile.',
    'dwell_s: The median stand at the stop at its end; null at the terminal, and where no ping shows it.',
    'proposed_running_s: End to end, p50_s rounded up to a minute. Between timepoints, p50_s plus the part of dwell_s that the timetable lacks, with the sum along the trip rounded to a minute. Null with under 10 trips, with very uncertain times, or next to a misplaced timepoint.',
    'proposed_recovery_s: End to end, the minutes beyond proposed_running_s within which 95% of trips arrived.',
    'p50_low_s: The median, less the mean uncertainty at both ends and what chance allows with so many trips.',
    'p50_high_s: The median, plus that.');
