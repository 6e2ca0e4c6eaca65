CREATE OR REPLACE VIEW dwell_times AS
SELECT v.dataset, service_date, max(v.run_id) AS run_id, route_id, direction_id, hour, stop_id, count(*) AS visits,
       avg((dwell > 0)::int)::double precision AS stopped_share, avg(dwell)::double precision AS mean_dwell_s,
       percentile_cont(0.9) WITHIN GROUP (ORDER BY dwell) AS p90_dwell_s,
       day_type, wayline_internal.period_at(actual_departure_time, timezone, starts, periods) AS period,
       route_name(v.dataset, service_date, route_id), stop_name(v.dataset, service_date, stop_id)
FROM (SELECT *, max(trip_stop_sequence) OVER (PARTITION BY dataset, service_date, trip_id_performed) AS stops
      FROM stop_visits) AS v
JOIN day_divisions USING (dataset) JOIN day_types t ON (t.dataset, t.date) = (v.dataset, service_date)
WHERE dwell IS NOT NULL AND counted AND trip_stop_sequence NOT IN (1, stops)
GROUP BY v.dataset, service_date, route_id, direction_id, hour, stop_id, day_type, period;

CALL wayline_internal.describe('dwell_times', 'Dwell at each stop, terminals aside.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'hour: Local hour, 0 to 23.',
    'stop_id: GTFS stop_id.',
    'visits: Visits whose dwell the pings show.',
    'stopped_share: The share at which the bus stood.',
    'mean_dwell_s: Mean dwell, counting 0 for driving by.',
    'p90_dwell_s: Its 90th percentile.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'route_name: The route''s short name, or else its long name.',
    'stop_name: GTFS stop_name.');
