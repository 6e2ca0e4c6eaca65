-- A session narrows it with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE VIEW street_speeds WITH (security_barrier) AS
WITH clock AS MATERIALIZED (
    SELECT dataset, d.timezone, starts, periods, min_objects,
           coalesce(nullif(current_setting('wayline.divisions', true), '')::jsonb #>> '{speeds,by}',
                    settings #>> '{speeds,by}') = 'hour' AS is_hourly
    FROM day_divisions d JOIN dataset_settings USING (dataset)
), cells AS (
    SELECT dataset, link_id, max(p.run_id) AS run_id, day_type,
           CASE WHEN is_hourly THEN to_char(enter_time AT TIME ZONE timezone, 'HH24')
                ELSE wayline_internal.period_at(enter_time, timezone, starts, periods) END AS period,
           count(*) AS passes, count(DISTINCT object_id) AS objects, round(avg(step_s::numeric), 1)::float8 AS step_s,
           percentile_cont(ARRAY[0.15, 0.5, 0.85]) WITHIN GROUP (ORDER BY speed_mps) AS speeds,
           NULL::text AS own_version, NULL::float8 AS own_mps
    FROM street_passes p JOIN day_types USING (dataset, date) JOIN clock USING (dataset)
    WHERE speed_mps IS NOT NULL AND date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY dataset, link_id, day_type, 5, min_objects HAVING count(DISTINCT object_id) >= min_objects
    UNION ALL  -- In place of a join, which the planner may take for a small one and repeat for every link.
    SELECT dataset, link_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL, version, free_flow_mps
    FROM wayline_internal.free_flow_speeds
), whole AS (
    SELECT *, max(own_version) OVER link AS version, max(own_mps) OVER link AS free_flow_mps
    FROM cells WINDOW link AS (PARTITION BY dataset, link_id)
)
SELECT dataset, run_id, link_id, way_id, street_name, road_class, day_type, period, passes, objects,
       speeds[2] AS speed_mps,
       CASE WHEN passes >= 5 THEN speeds[1] END AS p15_mps, CASE WHEN passes >= 5 THEN speeds[3] END AS p85_mps,
       free_flow_mps, length_m / least(speeds[2], free_flow_mps) - length_m / free_flow_mps AS delay_s,
       step_s, length_m, geom
FROM whole w, LATERAL (
    SELECT way_id, street_name, road_class, length_m, geom FROM street_links l
    WHERE (l.dataset, l.version, l.link_id) = (w.dataset, w.version, w.link_id) OFFSET 0) AS link
WHERE passes IS NOT NULL;

CALL wayline_internal.describe('street_speeds',
    'Speeds on each directed link, over all the chosen dates. Rows of fewer than min_objects objects are withheld.',
    'run_id: The latest run that contributed.',
    'link_id: See street_links.',
    'way_id: The OpenStreetMap way.',
    'street_name: The way''s name, or else its ref.',
    'road_class: The way''s highway tag.',
    'day_type: See day_types.',
    'period: The period of the day in which the link was entered, or with speeds.by the hour, 00 to 23.',
    'passes: The timed passes.',
    'objects: The distinct vehicles or people that made them.',
    'speed_mps: Their median speed.',
    'p15_mps: The 15th percentile. Null with under 5 passes.',
    'p85_mps: The 85th percentile. Null with under 5 passes.',
    'free_flow_mps: The 85th percentile at all times, if a second object has reached it, and at least 60% of the speed on a usual link of its class. Null with under 5 passes at all times.',
    'delay_s: How much longer the link takes at speed_mps than in free flow.',
    'step_s: The mean time between the fixes around a pass. A speed is an average over about that time.',
    'length_m: The link''s length.');
