CREATE OR REPLACE VIEW measured_visits AS
SELECT v.dataset, service_date, v.run_id, day_type,
       wayline_internal.period_at(coalesce(actual_departure_time, actual_arrival_time), timezone, starts, periods) AS period,
       hour, route_id, direction_id, trip_id_performed, trip_stop_sequence, stop_id, segment_id, distance, running_s,
       CASE WHEN counted THEN delay_s END AS delay_s,
       CASE WHEN NOT counted THEN NULL WHEN delay_s < -early_s THEN 'early' WHEN delay_s > late_s THEN 'late'
            WHEN delay_s IS NOT NULL THEN 'on_time' END AS punctuality,
       timepoint OR NOT timepoints_only AS judged, actual_departure_time, headway_s, scheduled_headway_s, spans_unseen,
       CASE WHEN gap_error_s < bunching_share * scheduled_headway_s OR unseen_trips IS NULL
            THEN headway_s < bunching_share * scheduled_headway_s END AS bunched,
       counted, uncertainty_s, headway_s + gap_error_s < bunching_share * scheduled_headway_s AS surely_bunched,
       unseen_trips IS NOT NULL AS has_bounds, least_s AS delay_low_s, most_s AS delay_high_s,
       NOT (least_s >= -early_s AND most_s <= late_s) AND most_s >= -early_s AND least_s <= late_s AS near_edge,
       CASE WHEN running_s > 0 THEN least(running_s / 2::float8, 0.03 * running_s + 0.15 * uncertainty_s + CASE WHEN dwell IS NULL
            THEN coalesce(date_part('epoch', actual_departure_time - actual_arrival_time), 0) ELSE 0 END) END AS guessed_s,
       coalesce(untimed_trips > 0, spans_unseen) AS left_out,
       coalesce(scheduled_gap_s, scheduled_headway_s)::float8 AS due_s,
       coalesce(scheduled_wait_s, scheduled_headway_s / 2.0)::float8 AS due_wait_s,
       -- Riders wait least if all trips ran, evenly. They wait most if no unseen one did, and the untimed came at random.
       (headway_s::float8 ^ 2 - uneven_s ^ 2 + greatest(uneven_s - gap_error_s, 0) ^ 2) / (2 * trips) AS waited_low_s2,
       headway_s::float8 ^ 2 / (untimed_trips + 2) + gap_error_s * (long_s + gap_error_s / 2) AS waited_high_s2,
       trips AS spanned_trips, coalesce(route_names ->> route_id, route_id) AS route_name
FROM stop_visits v
CROSS JOIN LATERAL (
    SELECT unseen_trips + untimed_trips + 1 AS trips, sqrt(2::float8) * uncertainty_s AS gap_error_s,
           abs(headway_s - scheduled_gap_s)::float8 AS uneven_s,
           abs(headway_s / (untimed_trips + 1)::float8 - scheduled_gap_s / (unseen_trips + untimed_trips + 1)::float8) AS long_s,
           CASE WHEN counted THEN least(delay_s, rival_delay_s) - uncertainty_s END AS least_s,
           CASE WHEN counted THEN greatest(delay_s, rival_delay_s) + uncertainty_s END AS most_s) AS own
JOIN (SELECT t.dataset, date, day_type, d.timezone, starts, periods,
             (settings #>> '{on_time,early_s}')::float8 AS early_s, (settings #>> '{on_time,late_s}')::float8 AS late_s,
             (settings #>> '{on_time,timepoints_only}')::boolean AS timepoints_only,
             (settings ->> 'bunching_share')::numeric AS bunching_share,
             (SELECT jsonb_object_agg(route_id, route_name) FROM route_shapes r JOIN day_versions u USING (dataset, version)
              WHERE (u.dataset, u.date, u.layer) = (t.dataset, t.date, 'route_shapes')) AS route_names
      FROM day_types t JOIN day_divisions d USING (dataset) JOIN dataset_settings USING (dataset) OFFSET 0) AS s
    ON (s.dataset, s.date) = (v.dataset, service_date)
WHERE actual_departure_time IS NOT NULL OR actual_arrival_time IS NOT NULL;

CALL wayline_internal.describe('measured_visits', 'The timed stop visits, as the measures judge them.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'hour: Local hour, 0 to 23.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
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
    'bunched: Whether the headway is under bunching_share of the scheduled one; null if the times cannot tell.',
    'counted: See stop_visits.',
    'uncertainty_s: See stop_visits.',
    'surely_bunched: Whether it is bunched however its times err.',
    'has_bounds: False on a date that an earlier release published.',
    'delay_low_s: The least that its delay may be, by its uncertainty and on a rival trip.',
    'delay_high_s: The most.',
    'near_edge: Whether some delays between the two are on time, and some are not.',
    'guessed_s: By how much running_s may be off on the whole: a part of itself and of its uncertainty, and any stand that no ping shows.',
    'left_out: Whether another vehicle probably came within the headway, which then is none.',
    'due_s: The sum of the scheduled headways that the headway spans.',
    'due_wait_s: The mean wait that they promise.',
    'waited_low_s2: The least that riders wait in all during the headway, if one comes each second.',
    'waited_high_s2: The most.',
    'spanned_trips: This trip, and those that may have come unseen within its headway.',
    'route_name: The route''s short name, or else its long name.');
