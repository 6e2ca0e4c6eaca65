-- Without the security barrier, a reader's own condition could be tried on the rows that are withheld.
-- A session narrows it with SET wayline.first_date and wayline.last_date.
CREATE OR REPLACE VIEW od_matrix WITH (security_barrier) AS
SELECT dataset, (SELECT max(run_id) FROM published_days p WHERE p.dataset = s.dataset
                   AND date BETWEEN wayline_internal.first_date() AND wayline_internal.last_date()) AS run_id, cells.*
FROM dataset_settings s, LATERAL (
    -- Each step pools what is left in cells of too few objects: 1 modes, 2 purposes, 3 periods, 4 to 7 parent cells, 8 zones.
    -- H3 ids all start alike, so their hash makes the sorts quicker.
    WITH RECURSIVE pooled AS (
        SELECT 0 AS step, day_type, period, purpose, mode, origin, destination, object_id, trips, share, persons, squares,
               CASE WHEN min_objects = 1 THEN 1
                    ELSE count(*) OVER (PARTITION BY hashtext(origin || destination), origin, destination, period, purpose, mode, day_type) END AS objects
        FROM (SELECT * FROM wayline_internal.matrix_of_stays m WHERE m.dataset = s.dataset
              UNION ALL SELECT * FROM wayline_internal.matrix_of_moves m WHERE m.dataset = s.dataset) AS own
        UNION ALL
        SELECT step, day_type, period, purpose, mode, origin, destination, object_id, sum(trips), min(share), min(persons),
               min(squares), count(*) OVER (PARTITION BY hashtext(origin || destination), origin, destination, period, purpose, mode, day_type, step)
        FROM (SELECT next AS step, day_type, CASE WHEN next < 3 THEN period ELSE 'pooled' END AS period,
                     CASE WHEN next < 2 THEN purpose ELSE 'pooled' END AS purpose, 'pooled' AS mode,
                     CASE WHEN next < 4 THEN origin WHEN next < 8 THEN wayline_internal.parent_cell(origin)
                          ELSE 'pooled' END AS origin,
                     CASE WHEN next < 4 THEN destination WHEN next < 8 THEN wayline_internal.parent_cell(destination)
                          ELSE 'pooled' END AS destination,
                     object_id, trips, share, persons, squares
              FROM pooled, LATERAL (SELECT CASE WHEN step = 3 AND settings #>> '{tiles,h3}' IS NULL THEN 8
                                                ELSE step + 1 END AS next) AS steps
              WHERE objects < min_objects AND step < 8) AS coarser
        GROUP BY origin, destination, period, purpose, mode, day_type, step, object_id
    )
    SELECT day_type, period, purpose, mode, origin, destination, round(sum(trips)::numeric, 9)::float8 AS trips,
           -- From the squares of each object's trips less its share of the cell, also of those who made none.
           round(coalesce(sqrt(min(persons)::float8 / nullif(min(persons) - 1, 0)
                               * abs(sum(trips ^ 2) - 2 * sum(trips) * sum(trips * share) + sum(trips) ^ 2 * min(squares))),
                          sum(trips))::numeric, 6)::float8 AS standard_error,
           count(*) AS objects
    FROM pooled WHERE objects >= min_objects GROUP BY origin, destination, period, purpose, mode, day_type, step
) AS cells;

CALL wayline_internal.describe('od_matrix',
    'Trips between tiles on a mean day of the chosen dates. Cells of fewer than min_objects objects are pooled, and only then withheld. Rows do not overlap.',
    'run_id: The latest run that contributed.',
    'day_type: See day_types.',
    'period: The period of departure, or its hour from 00 to 23, or pooled.',
    'purpose: home_work or home_other, in either direction; not_home; unknown for an object without a home; or pooled.',
    'mode: The mode of most of the distance, unknown, or pooled.',
    'origin: Tile of departure, or outside. Where cells are pooled, a coarser H3 cell, or pooled.',
    'destination: Tile of arrival, likewise.',
    'trips: Trips on a mean day, allowing for the time that each object was tracked, and expanded by its weight.',
    'standard_error: That of trips, with the objects as a random sample.',
    'objects: Distinct objects that made them.');
