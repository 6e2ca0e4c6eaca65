CREATE OR REPLACE VIEW on_time_performance AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, count(delay_s) AS visits,
       count(*) FILTER (WHERE punctuality = 'early') AS early,
       count(*) FILTER (WHERE punctuality = 'on_time') AS on_time,
       count(*) FILTER (WHERE punctuality = 'late') AS late,
       avg((punctuality = 'on_time')::int)::double precision AS on_time_share,
       avg(delay_s)::double precision AS mean_delay_s,
       day_type, period, route_name(dataset, service_date, route_id),
       CASE WHEN bool_and(has_bounds) THEN count(*) - count(delay_s) END AS unseen,
       CASE WHEN bool_and(has_bounds) THEN (count(*) FILTER (WHERE punctuality = 'on_time')
            - wayline_internal.misjudged(count(*) FILTER (WHERE near_edge AND punctuality = 'on_time'), count(*) FILTER (WHERE near_edge)))
            / count(*) END AS on_time_low,
       CASE WHEN bool_and(has_bounds) THEN (count(*) FILTER (WHERE punctuality = 'on_time' OR delay_s IS NULL)
            + wayline_internal.misjudged(count(*) FILTER (WHERE near_edge AND punctuality <> 'on_time'), count(*) FILTER (WHERE near_edge)))
            / count(*) END AS on_time_high
FROM (SELECT dataset, service_date, route_id, direction_id, hour, day_type, period,
             run_id, delay_s, punctuality, has_bounds, near_edge
      FROM measured_visits WHERE judged AND delay_s IS NOT NULL
      UNION ALL
      SELECT dataset, service_date, route_id, direction_id, hour, day_type, period, NULL, NULL, NULL, true, false
      FROM wayline_internal.open_visits WHERE judged) AS due
GROUP BY dataset, service_date, route_id, direction_id, hour, day_type, period HAVING count(delay_s) > 0;

CALL wayline_internal.describe('on_time_performance', 'Stop visits against the window in on_time.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'hour: Local hour, 0 to 23.',
    'visits: Timed visits; by default at timepoints only.',
    'early: More than on_time.early_s early.',
    'on_time: Within the window.',
    'late: More than on_time.late_s late.',
    'on_time_share: on_time over visits.',
    'mean_delay_s: Mean of stop_visits.delay_s.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'route_name: The route''s short name, or else its long name.',
    'unseen: Visits that were due in the hour and have no delay. See unseen_visits.',
    'on_time_low: The share on time if no unseen visit was, and the uncertain times err for the better.',
    'on_time_high: The share if every unseen visit was, and they err for the worse.');
