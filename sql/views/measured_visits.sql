CREATE OR REPLACE VIEW measured_visits AS
SELECT v.dataset, service_date, v.run_id, day_type,
       wayline_internal.period_at(coalesce(actual_departure_time, actual_arrival_time), timezone, starts, periods) AS period,
       hour, route_id, direction_id, trip_id_performed, trip_stop_sequence, stop_id, segment_id, distance, running_s,
       CASE WHEN counted THEN delay_s END AS delay_s,
       CASE WHEN NOT counted THEN NULL WHEN delay_s < -early_s THEN 'early' WHEN delay_s > late_s THEN 'late'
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
    'bunched: Whether the headway is under bunching_share of the scheduled one.');
