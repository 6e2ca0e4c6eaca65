CREATE OR REPLACE VIEW service_delivered AS
SELECT s.dataset, service_date, max(s.run_id) AS run_id, route_id, direction_id, hour, count(*) AS scheduled,
       count(*) FILTER (WHERE status = 'observed') AS observed,
       avg((status = 'observed')::int)::double precision AS delivered_share,
       count(*) FILTER (WHERE skipped_stops > 0) AS partly,
       count(*) FILTER (WHERE cancelled) AS cancelled,
       avg(served_share) AS served_share,
       day_type, wayline_internal.period_at(schedule_trip_start, timezone, starts, periods) AS period,
       route_name(s.dataset, service_date, route_id),
       sum(not_run::int) AS not_run,
       CASE WHEN count(not_run) > 0 THEN count(*) FILTER (WHERE served_share >= 0.25) / count(*)::double precision END AS delivered_low,
       avg((NOT not_run)::int)::double precision AS delivered_high
FROM scheduled_trips s
JOIN day_divisions USING (dataset) JOIN day_types t ON (t.dataset, t.date) = (s.dataset, service_date)
WHERE in_coverage
GROUP BY s.dataset, service_date, route_id, direction_id, hour, day_type, period;

CALL wayline_internal.describe('service_delivered', 'Scheduled trips driven, where the feed could have seen them.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'hour: Local hour, 0 to 23.',
    'scheduled: Trips due out in the hour, within the feed''s coverage.',
    'observed: Those that were driven, at least in part.',
    'delivered_share: observed over scheduled.',
    'partly: Those of them that were seen to leave out stops.',
    'cancelled: Trips that the feed calls cancelled.',
    'served_share: Mean of scheduled_trips.served_share.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'route_name: The route''s short name, or else its long name.',
    'not_run: Trips that are known not to have run. See scheduled_trips.',
    'delivered_low: The share that were seen to serve a quarter of their stops or more.',
    'delivered_high: The share if all ran but those known not to have.');
