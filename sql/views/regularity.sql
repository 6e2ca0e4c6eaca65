CREATE OR REPLACE VIEW regularity AS
SELECT dataset, service_date, run_id, route_id, direction_id, hour, headways, left_out, mean_headway_s, scheduled_headway_s,
       bunched_share, excess_wait_s, day_type, period, route_name(dataset, service_date, route_id),
       CASE WHEN has_bounds THEN least(low_s, excess_wait_s) END AS excess_wait_low_s,
       CASE WHEN has_bounds THEN greatest(high_s, excess_wait_s) END AS excess_wait_high_s
FROM (
    SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, day_type, period,
           count(actual) AS headways, count(*) - count(actual) AS left_out, bool_and(has_bounds) AS has_bounds,
           avg(actual) AS mean_headway_s, avg(scheduled_headway_s::double precision) FILTER (WHERE NOT left_out) AS scheduled_headway_s,
           (avg(bunched::int) FILTER (WHERE NOT left_out))::double precision AS bunched_share,
           sum(actual ^ 2) / nullif(2 * sum(actual), 0)
               - sum(due_s * due_wait_s) FILTER (WHERE actual IS NOT NULL) / nullif(sum(due_s) FILTER (WHERE actual IS NOT NULL), 0) AS excess_wait_s,
           sum(waited_low_s2) / nullif(sum(headway_s), 0) - sum(due_s * due_wait_s) / nullif(sum(due_s), 0) AS low_s,
           sum(waited_high_s2) / nullif(sum(headway_s), 0) - sum(due_s * due_wait_s) / nullif(sum(due_s), 0) AS high_s
    FROM (SELECT *, CASE WHEN NOT left_out THEN headway_s::double precision END AS actual
          FROM measured_visits WHERE headway_s IS NOT NULL AND scheduled_headway_s IS NOT NULL) AS h
    GROUP BY dataset, service_date, route_id, direction_id, hour, day_type, period) AS sums;

CALL wayline_internal.describe('regularity', 'Headways, bunching and excess wait.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'hour: Local hour, 0 to 23.',
    'headways: Headways measured, whether or not they span an unseen trip.',
    'left_out: Headways left out because a vehicle came between that has no time, or that the feed could not have seen.',
    'mean_headway_s: Their mean.',
    'scheduled_headway_s: The mean of the scheduled ones.',
    'bunched_share: The share that are bunched.',
    'excess_wait_s: How much longer than scheduled a rider waits who comes at random.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'route_name: The route''s short name, or else its long name.',
    'excess_wait_low_s: The same if the unseen trips ran, evenly spaced, and the times err for the worse.',
    'excess_wait_high_s: The same if they did not run, and the times err for the better.');
