-- Given moves do not tell when their objects were tracked, so every published date is taken to have all of them.
CREATE OR REPLACE VIEW wayline_internal.matrix_of_moves AS
SELECT dataset, own.* FROM wayline_internal.matrix_clock c JOIN dataset_settings s USING (dataset), LATERAL (
    WITH dates AS (
        SELECT jsonb_object_agg(day_type, dates) AS dates
        FROM (SELECT day_types[date - first_date + 1] AS day_type, count(*) AS dates FROM published_days p
              WHERE p.dataset = c.dataset AND date BETWEEN first_date AND last_date GROUP BY 1) AS counted
    ), sample AS (
        SELECT object_id, weight, weight / sum(weight) OVER () AS share, count(*) OVER () AS persons,
               sum(weight ^ 2) OVER () / sum(weight) OVER () ^ 2 AS squares
        FROM matrix_weights w WHERE w.dataset = c.dataset AND weight > 0
    ), made AS (
        SELECT object_id, day_types[date - first_date + 1] AS day_type, origin, destination, count(*) AS trips,
               periods[width_bucket(floor(date_part('epoch', (departure_time AT TIME ZONE c.timezone)::time))::int, starts_s)]
                   AS period
        FROM moves m WHERE m.dataset = c.dataset AND date BETWEEN first_date AND last_date GROUP BY 1, 2, 3, 4, 6
    ), expanded AS MATERIALIZED (
        SELECT day_type, period, 'unknown' AS purpose, 'unknown' AS mode, origin, destination, object_id,
               weight * trips / ((SELECT dates FROM dates) -> day_type)::float8 AS trips, share, persons, squares
        FROM made FULL JOIN sample USING (object_id)
    )
    SELECT * FROM expanded WHERE trips > 0
) AS own
WHERE settings #>> '{source,view}' = 'moves';

CALL wayline_internal.describe('wayline_internal.matrix_of_moves', 'What each object with given moves adds to each cell of od_matrix.',
    'day_type: See od_matrix.',
    'period: See od_matrix.',
    'purpose: See od_matrix.',
    'mode: See od_matrix.',
    'origin: See od_matrix.',
    'destination: See od_matrix.',
    'object_id: The person or vehicle.',
    'trips: Its expanded trips on a mean day.',
    'share: Its share of the weight that was tracked on the day type.',
    'persons: The objects that were tracked on the day type.',
    'squares: The sum of the squares of their shares.');
