-- A session narrows it with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE VIEW route_performance AS
WITH timed AS (
    SELECT dataset, route_id, direction_id, day_type, period, max(run_id) AS run_id, max(service_date) AS latest,
           count(delay_s) FILTER (WHERE judged) AS visits,
           (avg((punctuality = 'on_time')::int) FILTER (WHERE judged))::double precision AS on_time_share,
           percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY delay_s) FILTER (WHERE judged) AS delays,
           sum(distance) FILTER (WHERE running_s > 0) / sum(running_s) FILTER (WHERE running_s > 0)::double precision AS speed_mps,
           count(actual) AS headways, (avg(bunched::int) FILTER (WHERE actual IS NOT NULL))::double precision AS bunched_share,
           sum(actual ^ 2) / nullif(2 * sum(actual), 0) - sum(due ^ 2) / nullif(2 * sum(due), 0) AS excess_wait_s
    FROM (SELECT *, CASE WHEN NOT spans_unseen AND bunched IS NOT NULL THEN headway_s::double precision END AS actual,
                 CASE WHEN NOT spans_unseen AND bunched IS NOT NULL THEN scheduled_headway_s::double precision END AS due
          FROM measured_visits WHERE service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()) AS v
    GROUP BY 1, 2, 3, 4, 5
), due AS (
    SELECT dataset, route_id, direction_id, day_type, period, max(run_id) AS run_id, max(service_date) AS latest,
           sum(scheduled)::bigint AS scheduled, (sum(observed) / sum(scheduled))::double precision AS delivered_share
    FROM service_delivered WHERE service_date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY 1, 2, 3, 4, 5
)
SELECT dataset, max(run_id) AS run_id, route_id, route_name(dataset, max(latest), route_id), direction_id, day_type, period,
       max(scheduled) AS scheduled, max(delivered_share) AS delivered_share, max(visits) AS visits,
       max(on_time_share) AS on_time_share, max(delays[1]) AS p50_delay_s, max(delays[2]) AS p85_delay_s,
       max(speed_mps) AS speed_mps, max(headways) AS headways, max(bunched_share) AS bunched_share,
       max(excess_wait_s) AS excess_wait_s
FROM (SELECT *, NULL::bigint AS scheduled, NULL::double precision AS delivered_share FROM timed
      UNION ALL
      SELECT dataset, route_id, direction_id, day_type, period, run_id, latest, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
             scheduled, delivered_share FROM due) AS both_sides
GROUP BY dataset, route_id, direction_id, day_type, period;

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
    'speed_mps: Speed between stops, without the stands at them.',
    'headways: Headways measured.',
    'bunched_share: The share that are bunched.',
    'excess_wait_s: How much longer than scheduled a rider waits who comes at random.');
