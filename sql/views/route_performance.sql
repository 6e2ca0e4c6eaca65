-- A session narrows it with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE VIEW route_performance AS
-- A new GTFS may give an id to another route, so a route is its id and its name.
WITH timed AS (
    SELECT dataset, route_id, route_name, direction_id, day_type, period, max(run_id) AS run_id,
           count(delay_s) FILTER (WHERE judged) AS visits, bool_and(has_bounds) AS has_bounds,
           (avg((punctuality = 'on_time')::int) FILTER (WHERE judged))::double precision AS on_time_share,
           count(*) FILTER (WHERE judged AND punctuality = 'on_time') AS on_time, count(*) FILTER (WHERE judged AND near_edge) AS near,
           count(*) FILTER (WHERE judged AND near_edge AND punctuality = 'on_time') AS just,
           percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY delay_s) FILTER (WHERE judged) AS delays,
           CASE WHEN 2 * count(running_s) >= count(distance) FILTER (WHERE has_bounds AND counted)
                THEN sum(distance) FILTER (WHERE running_s > 0) END AS metres,
           (sum(running_s) FILTER (WHERE running_s > 0))::double precision AS running_s, coalesce(sum(guessed_s), 0) AS guessed_s,
           count(actual) AS headways, (avg(bunched::int) FILTER (WHERE actual IS NOT NULL))::double precision AS bunched_share,
           sum(actual ^ 2) / nullif(2 * sum(actual), 0)
               - sum(due_s * due_wait_s) FILTER (WHERE actual IS NOT NULL) / nullif(sum(due_s) FILTER (WHERE actual IS NOT NULL), 0) AS excess_wait_s,
           sum(waited_low_s2) FILTER (WHERE is_gap) / nullif(sum(headway_s) FILTER (WHERE is_gap), 0) AS low_s,
           sum(waited_high_s2) FILTER (WHERE is_gap) / nullif(sum(headway_s) FILTER (WHERE is_gap), 0) AS high_s,
           sum(due_s * due_wait_s) FILTER (WHERE is_gap) / nullif(sum(due_s) FILTER (WHERE is_gap), 0) AS due_wait_s
    FROM (SELECT *, headway_s IS NOT NULL AND scheduled_headway_s IS NOT NULL AS is_gap,
                 CASE WHEN NOT left_out AND scheduled_headway_s IS NOT NULL THEN headway_s::double precision END AS actual
          FROM measured_visits WHERE service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()) AS v
    GROUP BY 1, 2, 3, 4, 5, 6
), unseen AS (
    SELECT dataset, route_id, route_name, direction_id, day_type, period, count(*) AS unseen
    FROM wayline_internal.open_visits
    WHERE judged AND service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY 1, 2, 3, 4, 5, 6
), due AS (
    SELECT dataset, route_id, route_name, direction_id, day_type, period, max(run_id) AS run_id,
           sum(scheduled)::bigint AS scheduled, (sum(observed) / sum(scheduled))::double precision AS delivered_share,
           CASE WHEN count(not_run) = count(*) THEN sum(delivered_low * scheduled) / sum(scheduled) END AS delivered_low,
           CASE WHEN count(not_run) = count(*) THEN (1 - sum(not_run) / sum(scheduled))::double precision END AS delivered_high
    FROM service_delivered WHERE service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY 1, 2, 3, 4, 5, 6
)
SELECT dataset, greatest(t.run_id, d.run_id) AS run_id, route_id, route_name,
       nullif(way, -1)::smallint AS direction_id, day_type, period, scheduled, delivered_share, visits, on_time_share,
       delays[1] AS p50_delay_s, delays[2] AS p85_delay_s, metres / running_s AS speed_mps, headways, bunched_share, excess_wait_s,
       CASE WHEN has_bounds AND visits > 0
            THEN (on_time - wayline_internal.misjudged(just, near)) / (visits + coalesce(unseen, 0))::double precision END AS on_time_low,
       CASE WHEN has_bounds AND visits > 0
            THEN (on_time + wayline_internal.misjudged(near - just, near) + coalesce(unseen, 0))
                 / (visits + coalesce(unseen, 0))::double precision END AS on_time_high,
       CASE WHEN has_bounds THEN least(low_s - due_wait_s, excess_wait_s) END AS excess_wait_low_s,
       CASE WHEN has_bounds THEN greatest(high_s - due_wait_s, excess_wait_s) END AS excess_wait_high_s,
       delivered_low, delivered_high,
       CASE WHEN has_bounds THEN metres / (running_s + guessed_s) END AS speed_low_mps,
       CASE WHEN has_bounds THEN metres / (running_s - guessed_s) END AS speed_high_mps
FROM (SELECT *, coalesce(direction_id, -1) AS way FROM timed) AS t
FULL JOIN (SELECT *, coalesce(direction_id, -1) AS way FROM due) AS d USING (dataset, route_id, route_name, way, day_type, period)
FULL JOIN (SELECT *, coalesce(direction_id, -1) AS way FROM unseen) AS u USING (dataset, route_id, route_name, way, day_type, period)
WHERE coalesce(t.run_id, d.run_id) IS NOT NULL;

CALL wayline_internal.describe('route_performance', 'Each route by day type and period, over all the chosen dates.',
    'route_id: GTFS route_id.',
    'route_name: The route''s short name, or else its long name.',
    'direction_id: GTFS direction_id.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'scheduled: Trips due out, within the feed''s coverage.',
    'delivered_share: The share of them that were driven, at least in part.',
    'visits: Timed visits; by default at timepoints only.',
    'on_time_share: The share of them within the window in on_time.',
    'p50_delay_s: Their median delay.',
    'p85_delay_s: The 85th percentile of their delays.',
    'speed_mps: Speed between stops, without the stands at them; null where the pings show under half of the ways.',
    'headways: Headways measured.',
    'bunched_share: The share that are bunched.',
    'excess_wait_s: How much longer than scheduled a rider waits who comes at random.',
    'on_time_low: The share on time if no unseen visit was, and the uncertain times err for the better.',
    'on_time_high: The share if every unseen visit was, and they err for the worse.',
    'excess_wait_low_s: The same if the unseen trips ran, evenly spaced, and the times err for the worse.',
    'excess_wait_high_s: The same if they did not run, and the times err for the better.',
    'delivered_low: The share that were seen to serve a quarter of their stops or more.',
    'delivered_high: The share if all ran but those known not to have.',
    'speed_low_mps: The least that the speed may be, since driving is hard to tell from standing.',
    'speed_high_mps: The most.');
