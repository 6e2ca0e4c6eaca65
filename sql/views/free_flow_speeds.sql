-- A session narrows it with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE VIEW wayline_internal.free_flow_speeds AS
WITH own AS (
    SELECT dataset, link_id, max(date) AS date, count(*) AS passes,
           percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY speed_mps) AS speeds
    FROM street_passes
    WHERE speed_mps IS NOT NULL AND date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY 1, 2
), placed AS (
    SELECT dataset, link_id, way_id, street_name, road_class, length_m, geom, passes, speeds
    FROM own JOIN day_versions USING (dataset, date) JOIN street_links USING (dataset, version, link_id)
    WHERE layer = 'street_links'
), classes AS (
    SELECT dataset, road_class, percentile_cont(0.5) WITHIN GROUP (ORDER BY speeds[1]) AS usual_mps
    FROM placed WHERE passes >= 5 GROUP BY 1, 2
)
SELECT dataset, link_id, way_id, street_name, road_class, length_m, geom,
       CASE WHEN passes >= 5 THEN round(greatest(speeds[2], usual_mps)::numeric, 2)::float8 END AS free_flow_mps
FROM placed LEFT JOIN classes USING (dataset, road_class);

CALL wayline_internal.describe('wayline_internal.free_flow_speeds', 'The links that have timed passes, as the latest map has them.',
    'link_id: See street_links.',
    'way_id: The OpenStreetMap way.',
    'street_name: The way''s name, or else its ref.',
    'road_class: The way''s highway tag.',
    'length_m: The link''s length.',
    'free_flow_mps: See street_speeds.');
