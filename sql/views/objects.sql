CREATE OR REPLACE VIEW objects AS
SELECT dataset, max(run_id) AS run_id, object_id, count(*) AS days, sum(points)::bigint AS points,
       min(first_time) AS first_time, max(last_time) AS last_time, round(avg(coverage::numeric), 4)::double precision AS coverage,
       round(sqrt(sum(points * (radius_of_gyration_m ^ 2 + (x_m - x) ^ 2 + (y_m - y) ^ 2 + (z_m - z) ^ 2))
                  / sum(points))::numeric, 2)::double precision AS radius_of_gyration_m
FROM (SELECT *, sum(points * x_m) OVER own / sum(points) OVER own AS x, sum(points * y_m) OVER own / sum(points) OVER own AS y,
             sum(points * z_m) OVER own / sum(points) OVER own AS z
      FROM object_days WINDOW own AS (PARTITION BY dataset, object_id)) AS d
GROUP BY dataset, object_id;

CALL wayline_internal.describe('objects', 'Each object over all published dates.',
    'object_id: The person or vehicle.',
    'days: Dates with fixes.',
    'points: Cleaned fixes.',
    'first_time: The first fix.',
    'last_time: The last fix.',
    'coverage: The mean of object_days.coverage over those dates.',
    'radius_of_gyration_m: Root mean square distance of all fixes from their centre.');
