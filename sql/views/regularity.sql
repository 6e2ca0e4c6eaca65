CREATE OR REPLACE VIEW regularity AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour,
       count(*) FILTER (WHERE NOT spans_unseen) AS headways, count(*) FILTER (WHERE spans_unseen) AS left_out,
       avg(actual) AS mean_headway_s, avg(due) AS scheduled_headway_s,
       (avg(bunched::int) FILTER (WHERE NOT spans_unseen))::double precision AS bunched_share,
       sum(actual ^ 2) / nullif(2 * sum(actual), 0) - sum(due ^ 2) / nullif(2 * sum(due), 0) AS excess_wait_s,
       day_type, period, route_name(dataset, service_date, route_id)
FROM (SELECT *, CASE WHEN NOT spans_unseen THEN headway_s::double precision END AS actual,
             CASE WHEN NOT spans_unseen THEN scheduled_headway_s::double precision END AS due
      FROM measured_visits WHERE headway_s IS NOT NULL AND scheduled_headway_s IS NOT NULL) AS h
GROUP BY dataset, service_date, route_id, direction_id, hour, day_type, period;

CALL wayline_internal.describe('regularity', 'Headways, bunching and excess wait.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'hour: Local hour, 0 to 23.',
    'headways: Headways measured.',
    'left_out: Headways left out because they span an unseen trip.',
    'mean_headway_s: Their mean.',
    'scheduled_headway_s: The mean of the scheduled ones.',
    'bunched_share: The share that are bunched.',
    'excess_wait_s: How much longer than scheduled a rider waits who comes at random.',
    'day_type: See day_types.',
    'period: The period of the day, from the setting periods.',
    'route_name: The route''s short name, or else its long name.');
