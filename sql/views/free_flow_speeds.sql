-- A session narrows it with SET wayline.first_date and wayline.last_date.
-- A link that is jammed whenever it is seen shows no free flow, so its class gives it a floor.
CREATE OR REPLACE VIEW wayline_internal.free_flow_speeds AS
WITH own AS (
    SELECT dataset, link_id, max(date) AS date, count(*) >= 5 AS is_known,
           percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY speed_mps) AS speeds
    FROM street_passes
    WHERE speed_mps IS NOT NULL AND date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()
    GROUP BY 1, 2
), ranked AS (
    SELECT own.*, version, road_class,
           row_number() OVER (peers ORDER BY speeds[1]) = (count(*) OVER peers + 1) / 2 AS is_usual
    FROM own, LATERAL (
        SELECT version, road_class FROM day_versions v JOIN street_links l USING (dataset, version)
        WHERE (dataset, v.date, layer, l.link_id) = (own.dataset, own.date, 'street_links', own.link_id) OFFSET 0) AS link
    WINDOW peers AS (PARTITION BY dataset, road_class, is_known)
)
SELECT dataset, link_id, version,
       CASE WHEN is_known THEN round(greatest(speeds[2], 0.6 * max(speeds[1]) FILTER (WHERE is_usual)
                                                    OVER (PARTITION BY dataset, road_class, is_known))::numeric, 2)::float8
       END AS free_flow_mps
FROM ranked;

CALL wayline_internal.describe('wayline_internal.free_flow_speeds', 'The links that have timed passes, each with the latest map that has it.',
    'link_id: See street_links.',
    'free_flow_mps: See street_speeds.');
