-- Scenarios accumulate, so each records its settings and what it was made from.

ALTER TABLE scenario_results
    ADD COLUMN max_wait_s double precision,
    ADD COLUMN max_delay_s double precision,
    ADD COLUMN boarding_s double precision,
    ADD COLUMN seed bigint,
    ADD COLUMN worst_hour integer,
    ADD COLUMN worst_hour_share double precision,
    ADD COLUMN sweep text,
    ADD COLUMN sizes text,
    ADD COLUMN serve double precision,
    ADD COLUMN every_hour boolean,
    ADD COLUMN settings jsonb,
    ADD COLUMN outdated boolean,
    ADD COLUMN trips_hash text,
    ADD COLUMN roads_hash text,
    ADD COLUMN inputs_hash text;
UPDATE scenario_results SET sweep = scenario, outdated = false;
COMMENT ON COLUMN scenario_results.max_wait_s IS 'The limit on the wait.';
COMMENT ON COLUMN scenario_results.max_delay_s IS 'The limit on the delay.';
COMMENT ON COLUMN scenario_results.boarding_s IS 'Time spent at each pickup.';
COMMENT ON COLUMN scenario_results.seed IS 'The seed of the starting places.';
COMMENT ON COLUMN scenario_results.worst_hour IS 'The local hour whose requests were served least often.';
COMMENT ON COLUMN scenario_results.worst_hour_share IS 'The share of them that was served.';
COMMENT ON COLUMN scenario_results.sweep IS 'The item of the dataset file that the scenario comes from.';
COMMENT ON COLUMN scenario_results.sizes IS 'For a trial of a fleet size, the name of the answer, which is one of the trials.';
COMMENT ON COLUMN scenario_results.serve IS 'For a trial, the share of requests that the fleet was to serve.';
COMMENT ON COLUMN scenario_results.every_hour IS 'For a trial, whether it was to do so in every hour.';
COMMENT ON COLUMN scenario_results.settings IS 'All its settings.';
COMMENT ON COLUMN scenario_results.outdated IS 'Whether it is not known to be made from the trips and roads that the date has now.';
COMMENT ON COLUMN scenario_results.trips_hash IS 'See taxi_demand.';
COMMENT ON COLUMN scenario_results.roads_hash IS 'See taxi_demand.';
COMMENT ON COLUMN scenario_results.inputs_hash IS 'Of its trips, roads, settings and code. While that stays the same, it is not simulated again.';

CREATE TABLE taxi_demand (
    dataset text NOT NULL,
    date date NOT NULL,
    run_id text NOT NULL,
    trips bigint,
    parties_assumed bigint,
    minimum_fleet integer,
    trips_hash text,
    roads_hash text,
    PRIMARY KEY (dataset, date)
);
CALL wayline_internal.describe('taxi_demand', 'What the scenarios of each date are made from.',
    'trips: Trips that can be driven on the roads. Null if the run had no scenarios.',
    'parties_assumed: Those whose party size was missing or implausible, and was taken as 1.',
    'minimum_fleet: The fewest taxis that serve every trip alone and without a wait, if all are known ahead.',
    'trips_hash: A hash of the cleaned trips.',
    'roads_hash: A hash of the roads, the routed trips and the travel time factors.');
