-- A session narrows it with SET wayline.first_date and wayline.last_date.
-- One fast driver does not set a link's free flow. A link that is jammed whenever it is seen has a floor from its class.
CREATE OR REPLACE VIEW wayline_internal.free_flow_speeds AS
WITH own AS (
    SELECT dataset, link_id, max(date) AS date, count(*) >= 5 AS is_known, count(DISTINCT object_id) AS objects,
           percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY speed_mps) AS speeds,
           (array_agg(top_mps ORDER BY top_mps DESC) FILTER (WHERE is_first))[2] AS second_mps
    FROM (SELECT dataset, link_id, date, object_id, speed_mps, max(speed_mps) OVER driver AS top_mps,
                 row_number() OVER driver = 1 AS is_first
          FROM street_passes
          WHERE speed_mps IS NOT NULL AND date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
          WINDOW driver AS (PARTITION BY dataset, link_id, object_id)) AS timed
    GROUP BY 1, 2
), ranked AS (
    SELECT own.*, version, road_class,
           row_number() OVER (peers ORDER BY speeds[1]) = (count(*) OVER peers + 1) / 2 AS is_usual
    FROM own, LATERAL (
        SELECT version, road_class FROM street_links l
        WHERE l.dataset = own.dataset AND l.link_id = own.link_id AND l.version = (
            SELECT v.version FROM day_versions v WHERE (v.dataset, v.date, v.layer) = (own.dataset, own.date, 'street_links'))
        OFFSET 0) AS link
    WINDOW peers AS (PARTITION BY dataset, road_class, is_known)
)
SELECT dataset, link_id, version,
       CASE WHEN is_known THEN round(greatest(
           least(speeds[2], second_mps),
           0.6 * max(speeds[1]) FILTER (WHERE is_usual) OVER (PARTITION BY dataset, road_class, is_known))::numeric, 2)::float8
       END AS free_flow_mps,
       objects
FROM ranked;

CALL wayline_internal.describe('wayline_internal.free_flow_speeds', 'The links that have timed passes, each with the latest map that has it.',
    'link_id: See street_links.',
    'free_flow_mps: See street_speeds.',
    'objects: The distinct objects behind it.');
