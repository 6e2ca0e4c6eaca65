-- What a feed leaves open, so that measures can carry bounds, and what an observed GTFS passes on.
-- The new columns are null on dates that were published without them.

CALL wayline_internal.describe('pings', 'Cleaned vehicle positions, with their context.',
    'motion: move if farther than context.move_m from the previous ping, or with quicker pings in 5 s; otherwise stop. A trip begins with a stop.');

ALTER TABLE stop_visits
    ALTER trip_id_scheduled DROP NOT NULL,
    ADD rival_delay_s integer,
    ADD unseen_trips integer,
    ADD untimed_trips integer,
    ADD scheduled_gap_s integer,
    ADD scheduled_wait_s integer,
    ADD pickup_type smallint,
    ADD drop_off_type smallint;
CALL wayline_internal.describe('stop_visits', 'Each stop of each trip that was performed on a path of the GTFS.',
    'dwell: Departure minus arrival, in seconds; 0 where the bus drove by; null where the pings cannot show it.',
    'actual_arrival_time: When it came to a stand, or drove by; null where missing_reason is set, if its trace begins here, or if it came in on its trip before.',
    'distance: Metres along the path from the previous stop; null unless it passed both.',
    'trip_id_scheduled: GTFS trip_id; null if the GTFS lacks the trip.',
    'delay_s: Seconds late at departure; at the last stop, and where it was not seen to leave, at arrival. Null if the trip has a clock_offset_s.',
    'missing_reason: Why there are no times: gap, detour, outside_trace, misplaced_stop or impossible.',
    'running_s: Arrival minus the departure from the previous stop; null for a second vehicle on one trip, and where the pings cannot show it.',
    'scheduled_headway_s: The same, for the departure that has its place in the timetable''s order.',
    'rival_delay_s: Where the trip was inferred and is in doubt, the delay on the next likeliest one.',
    'unseen_trips: The scheduled trips within the headway that were never seen, and may have run or not.',
    'untimed_trips: Those that were seen but have no time here, or that the feed could not have seen.',
    'scheduled_gap_s: The sum of the scheduled headways that this one spans.',
    'scheduled_wait_s: The mean wait that they promise a rider who comes at random.',
    'pickup_type: GTFS pickup_type.',
    'drop_off_type: GTFS drop_off_type.');

ALTER TABLE trips_performed
    ADD clock_offset_s integer;
CALL wayline_internal.describe('trips_performed', 'Each trip as one vehicle drove it.',
    'schedule_relationship: Scheduled; Added or Duplicated if the feed says so; Unscheduled if it only keeps a headway, or if the GTFS lacks it.',
    'clock_offset_s: How late its clock seems, if that of its fleet, route or vehicle disagrees with the timetable.');

ALTER TABLE scheduled_trips
    ADD not_run boolean;
CALL wayline_internal.describe('scheduled_trips', 'Each trip due on the date, and each repeat of a frequency-based one.',
    'cancelled: Whether the feed calls it cancelled, and no vehicle drove it as a trip that runs.',
    'not_run: Whether it was cancelled, or its block''s vehicle was seen to have no time for it.');

CREATE TABLE unseen_visits (
    dataset text NOT NULL,
    service_date date NOT NULL,
    run_id text NOT NULL,
    trip_id text NOT NULL,
    route_id text NOT NULL,
    direction_id smallint,
    stop_id text NOT NULL,
    timepoint boolean NOT NULL,
    schedule_departure_time timestamptz NOT NULL,
    hour smallint NOT NULL
);
CREATE INDEX ON unseen_visits (dataset, service_date);
CALL wayline_internal.describe('unseen_visits', 'The calls that were due while the feed ran, may have been made, and have no delay.',
    'trip_id: GTFS trip_id.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'stop_id: GTFS stop_id.',
    'timepoint: Whether the GTFS gives exact times for the stop.',
    'schedule_departure_time: When it was due out.',
    'hour: Local hour in which it was due out.');

CREATE TABLE feed_coverage (
    dataset text NOT NULL,
    service_date date NOT NULL,
    run_id text NOT NULL,
    interval_s double precision,
    vehicles integer NOT NULL,
    trips_due integer NOT NULL,
    trips_covered integer NOT NULL,
    routes integer NOT NULL,
    routes_unseen integer NOT NULL,
    blocks integer NOT NULL,
    blocks_unseen integer NOT NULL
);
CREATE INDEX ON feed_coverage (dataset, service_date);
CALL wayline_internal.describe('feed_coverage', 'How much of a date''s service the feed shows.',
    'interval_s: The usual time between a vehicle''s pings.',
    'vehicles: The vehicles that drove a trip.',
    'trips_due: The trips in the date''s timetable.',
    'trips_covered: Those that the feed could have seen.',
    'routes: The routes with trips due while the feed was heard.',
    'routes_unseen: Those of which it has nothing.',
    'blocks: The blocks with trips due then. A block is one vehicle''s work.',
    'blocks_unseen: Those of which no trip was seen.');

ALTER TABLE stops
    ADD location_type smallint,
    ADD parent_station text,
    ADD wheelchair_boarding smallint;
CALL wayline_internal.describe('stops', 'The stops of each GTFS version.',
    'location_type: GTFS location_type.',
    'parent_station: GTFS parent_station.',
    'wheelchair_boarding: GTFS wheelchair_boarding.');

CREATE TABLE transfers (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    from_stop_id text,
    to_stop_id text,
    from_route_id text,
    to_route_id text,
    from_trip_id text,
    to_trip_id text,
    transfer_type smallint NOT NULL,
    min_transfer_time integer
);
CREATE INDEX ON transfers (dataset, version);
CALL wayline_internal.describe('transfers', 'The rules for changing vehicles of each GTFS version.',
    'from_stop_id: GTFS from_stop_id.',
    'to_stop_id: GTFS to_stop_id.',
    'from_route_id: GTFS from_route_id.',
    'to_route_id: GTFS to_route_id.',
    'from_trip_id: GTFS from_trip_id.',
    'to_trip_id: GTFS to_trip_id.',
    'transfer_type: GTFS transfer_type.',
    'min_transfer_time: GTFS min_transfer_time, in seconds.');

-- Of the visits near an edge of the on-time window, the most that may lie on the wrong side among those on one side.
CREATE FUNCTION wayline_internal.misjudged(one_side bigint, both_sides bigint) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN greatest(one_side / 2::float8, least(one_side, both_sides / 4::float8));
