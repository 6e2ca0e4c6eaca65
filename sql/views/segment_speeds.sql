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

CALL wayline_internal.describe('segment_speeds', 'Running time and speed from stop to stop.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'hour: Local hour, 0 to 23.',
    'segment_id: See segments.',
    'from_stop_id: The stop at its start.',
    'to_stop_id: The stop at its end.',
    'length_m: Metres along the path.',
    'trips: Trips timed at both stops.',
    'running_s: Mean time from departure to arrival.',
    'median_running_s: Its median.',
    'speed_mps: length_m over running_s.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'route_name: The route''s short name, or else its long name.',
    'from_stop_name: The name of the stop at its start.',
    'to_stop_name: The name of the stop at its end.');
