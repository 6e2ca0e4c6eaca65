-- Each join of objects is a FULL one, which cannot be a nested loop: the planner knows nothing of the sizes within a LATERAL.
CREATE OR REPLACE VIEW wayline_internal.matrix_of_stays AS
SELECT dataset, own.* FROM wayline_internal.matrix_clock c JOIN dataset_settings s USING (dataset), LATERAL (
    WITH parts AS MATERIALIZED (
        SELECT period, int4range(start_s, end_s) AS part, sum(end_s - start_s) OVER (PARTITION BY period)::float8 AS period_s
        FROM unnest(starts_s, ends_s, periods) AS own (start_s, end_s, period)
    ), tracked AS (  -- Most dates are tracked whole, and so need no cutting into periods.
        SELECT object_id, day_types[date - first_date + 1] AS day_type, sum(until_s - from_s) / 86400::float8 AS days,
               count(*) FILTER (WHERE until_s - from_s = 86400) AS whole_days,
               array_agg(int4range(from_s, until_s)) FILTER (WHERE until_s - from_s < 86400) AS spans
        FROM wayline_internal.found_tracking t WHERE t.dataset = c.dataset AND date BETWEEN first_date AND last_date
        GROUP BY 1, 2
    ), weighted AS MATERIALIZED (
        SELECT * FROM tracked FULL JOIN (SELECT object_id, weight FROM matrix_weights w WHERE w.dataset = c.dataset) AS w
        USING (object_id)
    ), everybody AS (  -- Weights stand for a population, whichever dates are chosen. Without them, it is who was tracked.
        SELECT sum(weight) AS total, avg(weight) AS mean
        FROM (SELECT DISTINCT object_id, weight FROM weighted
              WHERE weight > 0 AND (days > 0 OR coalesce(settings #>> '{matrix,weights}',
                                                         settings #>> '{matrix,population}') IS NOT NULL)) AS once
    ), seen AS (  -- The weight that was tracked in each period. A person counts once at most.
        SELECT day_type, period, weight
        FROM (SELECT day_type, sum(weight) AS weight FROM weighted WHERE whole_days > 0 GROUP BY 1) AS whole,
             (SELECT DISTINCT period FROM parts) AS each_period
        UNION ALL
        SELECT day_type, period, weight * least(days, 1) FROM (SELECT day_type, weight, spans FROM weighted WHERE whole_days = 0) AS w,
        LATERAL (SELECT period, sum((upper(span * part) - lower(span * part)) / period_s) AS days
                 FROM unnest(spans) AS span JOIN parts ON span && part GROUP BY 1) AS partly
    ), scales AS (  -- Who was not tracked is taken to travel as the others do. Less than one mean person is not scaled up.
        SELECT jsonb_object_agg(day_type || '/' || period, total / greatest(weight, mean)) AS scales
        FROM (SELECT day_type, period, sum(weight) AS weight FROM seen GROUP BY 1, 2) AS sums, everybody
    ), sample AS (
        SELECT *, count(*) OVER alike AS persons, sum(share ^ 2) OVER alike AS squares
        FROM (SELECT *, weight * least(days, 1) / sum(weight * least(days, 1)) OVER (PARTITION BY day_type) AS share
              FROM weighted WHERE weight > 0 AND days > 0) AS shares
        WINDOW alike AS (PARTITION BY day_type)
    ), made AS (
        SELECT object_id, day_types[date - first_date + 1] AS day_type, periods[part] AS period, purpose, mode, origin,
               destination, sum(per_s * (least(until_s, ends_s[part]) - greatest(from_s, starts_s[part]))) AS trips
        FROM (SELECT *, generate_series(width_bucket(from_s, starts_s), width_bucket(until_s - 1, starts_s)) AS part
              FROM wayline_internal.found_trips t
              WHERE t.dataset = c.dataset AND date BETWEEN first_date AND last_date) AS pieces
        GROUP BY 1, 2, 3, 4, 5, 6, 7
    ), expanded AS MATERIALIZED (
        SELECT day_type, period, purpose, mode, origin, destination, object_id,
               weight * trips * ((SELECT scales FROM scales) -> (day_type || '/' || period))::float8
               / greatest(1, whole_days + CASE WHEN spans IS NULL THEN 0 ELSE (
                   SELECT coalesce(sum((upper(span * part) - lower(span * part)) / period_s), 0)
                   FROM unnest(spans) AS span JOIN parts p ON span && part WHERE p.period = made.period) END) AS trips,
               share, persons, squares
        FROM made FULL JOIN sample USING (object_id, day_type)
    )
    SELECT * FROM expanded WHERE trips > 0
) AS own;

CALL wayline_internal.describe('wayline_internal.matrix_of_stays', 'What each object with stays adds to each cell of od_matrix.',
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
