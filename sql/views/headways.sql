CREATE OR REPLACE VIEW headways AS
SELECT dataset, service_date, run_id, route_id, direction_id, hour, stop_id, actual_departure_time, trip_id_performed,
       headway_s, scheduled_headway_s, spans_unseen, bunched,
       day_type, period, route_name(dataset, service_date, route_id), stop_name(dataset, service_date, stop_id)
FROM measured_visits WHERE headway_s IS NOT NULL;

CALL wayline_internal.describe('headways', 'Each departure that follows another at a stop.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'hour: Local hour, 0 to 23.',
    'stop_id: GTFS stop_id.',
    'actual_departure_time: When the bus left.',
    'trip_id_performed: Its trip.',
    'headway_s: Seconds since the previous bus left.',
    'scheduled_headway_s: The same, by the schedule.',
    'spans_unseen: Whether a scheduled bus went unseen between the two.',
    'bunched: Whether the headway is under bunching_share of the scheduled one.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'route_name: The route''s short name, or else its long name.',
    'stop_name: GTFS stop_name.');
