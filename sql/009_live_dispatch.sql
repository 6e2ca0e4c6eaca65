-- Streaming dispatch. A trial's rows have the dataset's name followed by ':trial'.

CREATE TABLE wayline_internal.dispatch_queues (
    dataset text PRIMARY KEY,
    last_number bigint NOT NULL
);
COMMENT ON TABLE wayline_internal.dispatch_queues IS
    'Numbers the messages. A writer holds the row until it commits, so messages become visible in order.';

CREATE TABLE wayline_internal.dispatch_messages (
    dataset text NOT NULL,
    number bigint NOT NULL,
    stream text NOT NULL CHECK (stream IN ('requests', 'taxis')),
    received_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    rows integer NOT NULL,
    records bytea NOT NULL,
    PRIMARY KEY (dataset, number)
);
ALTER TABLE wayline_internal.dispatch_messages ALTER records SET STORAGE EXTERNAL;
COMMENT ON TABLE wayline_internal.dispatch_messages IS
    'The sound records of each posted body, as an Arrow stream, until Spark''s checkpoint holds them.';

CREATE TABLE wayline_internal.dispatch_jobs (
    dataset text PRIMARY KEY,
    job_id text NOT NULL,
    checkpoint text NOT NULL,
    buckets integer NOT NULL
);
COMMENT ON TABLE wayline_internal.dispatch_jobs IS 'The job that may write for each dataset, and its checkpoint.';

CREATE TABLE live_requests (
    dataset text NOT NULL,
    request_id text NOT NULL,
    part integer NOT NULL,
    status text NOT NULL CHECK (status IN ('waiting', 'assigned', 'unserved')),
    reason text,
    passengers integer,
    request_time timestamptz NOT NULL,
    pickup_lon double precision,
    pickup_lat double precision,
    dropoff_lon double precision,
    dropoff_lat double precision,
    direct_s double precision,
    geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_SetSRID(ST_MakePoint(pickup_lon, pickup_lat), 4326)) STORED,
    PRIMARY KEY (dataset, request_id, part)
);
CREATE INDEX ON live_requests USING gist (geom);
CREATE INDEX ON live_requests (dataset, request_time);
CREATE INDEX ON live_requests (dataset) WHERE status = 'waiting';
CALL wayline_internal.describe('live_requests', 'What became of each request of the live stream.',
    'request_id: The sender''s id.',
    'part: 1, or the number of the part of a party that is too large for one taxi.',
    'status: waiting, assigned or unserved.',
    'reason: Why it is unserved: incomplete, off_network, no_route or no_taxi.',
    'passengers: Seats wanted.',
    'request_time: The earliest time among its records.',
    'pickup_lon: Longitude of the pickup, on the road if it has a route.',
    'pickup_lat: Latitude of the pickup.',
    'dropoff_lon: Longitude of the drop-off, on the road if it has a route.',
    'dropoff_lat: Latitude of the drop-off.',
    'direct_s: Time of the fastest route, with the travel time factor of the request''s hour.',
    'geom: The pickup, in EPSG:4326.');

CREATE TABLE live_assignments (
    dataset text NOT NULL,
    request_id text NOT NULL,
    part integer NOT NULL,
    taxi_id text NOT NULL,
    assigned_time timestamptz NOT NULL,
    pickup_time timestamptz NOT NULL,
    dropoff_time timestamptz NOT NULL,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, request_id, part),
    FOREIGN KEY (dataset, request_id, part) REFERENCES live_requests ON DELETE CASCADE
);
CREATE INDEX ON live_assignments USING gist (geom);
CALL wayline_internal.describe('live_assignments', 'The taxi that each live request was given. A row never changes.',
    'request_id: See live_requests.',
    'part: See live_requests.',
    'taxi_id: The taxi''s own id.',
    'assigned_time: When it was decided.',
    'pickup_time: The pickup as planned then.',
    'dropoff_time: The drop-off as planned then.',
    'geom: Straight lines from the start of the taxi''s plan to the pickup and the drop-off, in EPSG:4326.');

CREATE SEQUENCE wayline_internal.plan_revisions;
CREATE TABLE live_plans (
    dataset text NOT NULL,
    taxi_id text NOT NULL,
    revision bigint NOT NULL DEFAULT nextval('wayline_internal.plan_revisions'),
    passengers integer NOT NULL,
    end_time timestamptz NOT NULL,
    stops json NOT NULL,
    geom geometry(LineStringM, 4326) NOT NULL,
    PRIMARY KEY (dataset, taxi_id)
);
ALTER TABLE live_plans ALTER geom SET STORAGE EXTERNAL;
CREATE INDEX ON live_plans USING gist (geom);
CREATE INDEX ON live_plans (dataset, revision);
CALL wayline_internal.describe('live_plans', 'The latest plan that each live taxi was given.',
    'taxi_id: The taxi''s own id.',
    'revision: Rises with every plan that the dataset''s taxis are given.',
    'passengers: People on board at the start.',
    'end_time: When the taxi leaves the last stop.',
    'stops: The stops in order, with their times and requests.',
    'geom: The route, in EPSG:4326. M is the time at each point, in seconds since 1970.');

CREATE TABLE live_batches (
    dataset text NOT NULL,
    job_id text NOT NULL,
    batch bigint NOT NULL,
    scenario text NOT NULL,
    strategy text NOT NULL,
    batch_time timestamptz NOT NULL,
    taxis integer NOT NULL,
    new_requests integer NOT NULL,
    requests integer NOT NULL,
    assigned integer NOT NULL,
    compute_s double precision NOT NULL,
    total_s double precision,
    PRIMARY KEY (dataset, job_id, batch)
);
CALL wayline_internal.describe('live_batches', 'Each micro-batch of streaming dispatch that had taxis or requests.',
    'job_id: One start of the streaming job.',
    'batch: Spark''s number of the batch. One that a failure interrupted comes again in the next job.',
    'scenario: Name of the scenario.',
    'strategy: Its way to find the nearest taxis.',
    'batch_time: When the decision began.',
    'taxis: Taxis that could be given riders.',
    'new_requests: Requests that arrived.',
    'requests: Requests considered, new and waiting.',
    'assigned: Requests given a taxi.',
    'compute_s: Seconds that the decision took, with the search for taxis and routing.',
    'total_s: Seconds of the whole micro-batch, from reading offsets to the checkpoint. Null if the job was killed first.');
