-- Places and the measures over them are stored as the library finds them, and every stop visit says whether it counts.
-- From here on, each view is defined by its file in views/.

UPDATE stop_visits SET counted = true WHERE counted IS NULL;
ALTER TABLE stop_visits ALTER counted SET NOT NULL;

CREATE TABLE wayline_internal.found_places AS
SELECT dataset, p.run_id, object_id, place, role, lon, lat, stays, days, duration_s, night_s, frequency, rank
FROM places p JOIN visit_frequency USING (dataset, object_id, place) WITH NO DATA;
CREATE TABLE wayline_internal.found_visits AS
SELECT dataset, date, run_id, object_id, start_time, end_time, linked, place, role, lon, lat, jump_m, wait_s, places_so_far
FROM visits WITH NO DATA;
CREATE TABLE wayline_internal.found_measures AS
SELECT *, 0::double precision AS place_radius_m FROM mobility_measures WITH NO DATA;
CREATE TABLE wayline_internal.found_tours AS SELECT * FROM tours WITH NO DATA;

DO $$
DECLARE
    own record;
BEGIN
    FOR own IN SELECT dataset, coalesce((settings #>> '{places,radius_m}')::double precision, 100) AS radius_m
               FROM dataset_settings WHERE dataset IN (SELECT dataset FROM runs WHERE kind = 'trajectories') LOOP
        INSERT INTO wayline_internal.found_places
        SELECT dataset, p.run_id, object_id, place, role, lon, lat, stays, days, duration_s, night_s, frequency, rank
        FROM places p JOIN visit_frequency USING (dataset, object_id, place) WHERE dataset = own.dataset;
        INSERT INTO wayline_internal.found_visits
        SELECT dataset, date, run_id, object_id, start_time, end_time, linked, place, role, lon, lat, jump_m, wait_s,
               places_so_far
        FROM visits WHERE dataset = own.dataset;
        INSERT INTO wayline_internal.found_measures SELECT *, own.radius_m FROM mobility_measures WHERE dataset = own.dataset;
        INSERT INTO wayline_internal.found_tours SELECT * FROM tours WHERE dataset = own.dataset;
    END LOOP;
END $$;

ALTER TABLE wayline_internal.found_places ADD PRIMARY KEY (dataset, object_id, place);
ALTER TABLE wayline_internal.found_measures ADD PRIMARY KEY (dataset, object_id);
CREATE INDEX ON wayline_internal.found_visits (dataset, object_id, start_time);
CREATE INDEX ON wayline_internal.found_tours (dataset, object_id, start_time);
COMMENT ON TABLE wayline_internal.found_places IS 'Behind the views places and visit_frequency.';
COMMENT ON TABLE wayline_internal.found_visits IS 'Behind the view visits.';
COMMENT ON TABLE wayline_internal.found_measures IS 'Behind the view mobility_measures, with the radius of its places.';
COMMENT ON TABLE wayline_internal.found_tours IS 'Behind the view tours.';

CALL wayline_internal.describe('wayline_migrations', 'The migrations that this database has had, and its views.',
    'name: The file in sql/.');
