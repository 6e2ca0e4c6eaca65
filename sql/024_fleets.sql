-- A fleet's size has a range, headlines count all the demand, and pooling is measured against a fleet without it.

ALTER TABLE scenario_results
    ADD COLUMN seeds_low integer,
    ADD COLUMN seeds_high integer,
    ADD COLUMN taxis_low integer,
    ADD COLUMN taxis_high integer,
    ADD COLUMN trips bigint,
    ADD COLUMN trips_served bigint,
    ADD COLUMN never_offered bigint,
    ADD COLUMN driven_error_km double precision,
    ADD COLUMN saved_error_km double precision,
    ADD COLUMN unpooled_taxis integer,
    ADD COLUMN unpooled_km double precision;
ALTER TABLE taxi_demand
    ADD COLUMN places_drawn bigint,
    ADD COLUMN times_drawn bigint,
    ADD COLUMN rounded_to_s integer,
    ADD COLUMN never_offered bigint,
    ADD COLUMN offered_time_share double precision,
    ADD COLUMN time_scale_low double precision,
    ADD COLUMN time_scale_high double precision;

CREATE TEMPORARY TABLE left_out ON COMMIT DROP AS
SELECT dataset, date, sum(rows) AS trips FROM row_counts
WHERE outcome = 'rejected' AND reason IN (
    'off_network', 'no_route', 'missing_position', 'impossible_position', 'unknown_zone', 'ends_before_start')
GROUP BY 1, 2;
UPDATE taxi_demand d
SET never_offered = coalesce((SELECT trips FROM left_out l WHERE (l.dataset, l.date) = (d.dataset, d.date)), 0)
WHERE trips IS NOT NULL;
UPDATE scenario_results s
SET never_offered = coalesce((SELECT trips FROM left_out l WHERE (l.dataset, l.date) = (s.dataset, s.date)), 0),
    (trips, trips_served) = (
        SELECT count(*), count(*) FILTER (WHERE is_served)
        FROM (SELECT bool_and(status = 'served') AS is_served FROM rides r
              WHERE (r.dataset, r.date, r.scenario) = (s.dataset, s.date, s.scenario)
              GROUP BY source_file_id, source_row) AS by_trip);
DROP TABLE left_out;

COMMENT ON COLUMN rides.request_time IS
    'The recorded request, or else the recorded pickup. One that was rounded is drawn within its bounds.';
COMMENT ON COLUMN rides.sampled IS
    'Whether a place was drawn from the roads of a zone, of which the trip gave the id or the centre.';
COMMENT ON COLUMN scenario_results.seeds_low IS 'For a fleet that was sized, the smallest answer with three seeds.';
COMMENT ON COLUMN scenario_results.seeds_high IS 'The largest. Null if no fleet was found with one of them.';
COMMENT ON COLUMN scenario_results.taxis_low IS
    'The smallest answer if travel times are also varied within their error.';
COMMENT ON COLUMN scenario_results.taxis_high IS
    'The largest, for which parties of unknown size are of the usual ones.';
COMMENT ON COLUMN scenario_results.trips IS 'Trips that were offered. A large party makes several requests.';
COMMENT ON COLUMN scenario_results.trips_served IS 'Those whose whole party was served.';
COMMENT ON COLUMN scenario_results.never_offered IS 'The other trips of the date. See taxi_demand.';
COMMENT ON COLUMN scenario_results.served_share IS 'Their share of the requests.';
COMMENT ON COLUMN scenario_results.driven_error_km IS 'The standard error of all that was driven.';
COMMENT ON COLUMN scenario_results.saved_error_km IS 'That of saved_km.';
COMMENT ON COLUMN scenario_results.unpooled_taxis IS 'The fleet of the simulation without pooling. A trial has none.';
COMMENT ON COLUMN scenario_results.unpooled_km IS 'What that fleet drives for the served requests, loaded and empty.';
COMMENT ON COLUMN scenario_results.saved_km IS
    'unpooled_km minus all that was driven. In a row without unpooled_km, direct_km stands for it.';
COMMENT ON COLUMN taxi_demand.places_drawn IS 'Those with an end that was drawn within a zone.';
COMMENT ON COLUMN taxi_demand.times_drawn IS 'Those whose request was rounded, and was drawn within its bounds.';
COMMENT ON COLUMN taxi_demand.rounded_to_s IS 'The step of that rounding.';
COMMENT ON COLUMN taxi_demand.never_offered IS
    'The other trips of the date, which lack a place on the roads, a route or times in order.';
COMMENT ON COLUMN taxi_demand.offered_time_share IS 'The offered trips'' share of the recorded time of all.';
COMMENT ON COLUMN taxi_demand.time_scale_low IS 'The least that driving may take, over what the factors give.';
COMMENT ON COLUMN taxi_demand.time_scale_high IS 'The most.';
