-- What `wayline collect` has received for live transit datasets. Runs read it, and never write it.

CREATE TABLE collected_requests (
    request_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    dataset text NOT NULL,
    date date NOT NULL,
    received_at timestamptz NOT NULL,
    bytes integer NOT NULL,
    sha256 text NOT NULL,
    rows integer NOT NULL,
    notes jsonb NOT NULL
);
CREATE INDEX ON collected_requests (dataset, date);
CALL wayline_internal.describe('collected_requests', 'Each body of positions that was posted or polled.',
    'request_id: Id of the request.',
    'date: Local date of its arrival.',
    'received_at: When it arrived.',
    'bytes: Size of the body, decompressed.',
    'sha256: Hash of the body, decompressed.',
    'rows: Rows in the body.',
    'notes: The columns dropped, and counts of unreadable values.');

CREATE TABLE collected_pings (
    dataset text NOT NULL,
    date date NOT NULL,
    time timestamptz NOT NULL,
    window_start timestamptz GENERATED ALWAYS AS (date_bin('5 seconds', time, '2000-01-01 00:00+00')) STORED,
    lon double precision NOT NULL,
    lat double precision NOT NULL,
    vehicle_id text COLLATE "C" NOT NULL,
    trip_id text,
    route_id text,
    direction_id bigint,
    start_date date,
    start_time integer,
    speed_mps double precision,
    extra text,  -- Copies are compared on this text, which jsonb would rewrite.
    request_id bigint NOT NULL,
    source_row bigint NOT NULL,
    PRIMARY KEY (dataset, date, time, vehicle_id)
) PARTITION BY LIST (dataset);
CALL wayline_internal.describe('collected_pings', 'The positions received: one row for each vehicle and instant.',
    'date: Local calendar date of the ping. Runs work out its service date.',
    'time: When the position was taken.',
    'window_start: Start of the 5 s window that holds that time, whenever the ping arrived.',
    'vehicle_id: The vehicle.',
    'trip_id: The feed''s trip id, before source.trip_id_pattern.',
    'route_id: The feed''s route id.',
    'direction_id: The feed''s direction.',
    'start_date: The service date that the feed states.',
    'start_time: The trip''s start that the feed states, in seconds of the service day.',
    'speed_mps: Speed as the feed reported it, in metres a second.',
    'request_id: The request that brought this copy. See collected_requests.');

CREATE TABLE collected_rejects (
    dataset text NOT NULL,
    date date NOT NULL,
    request_id bigint NOT NULL,
    source_row bigint NOT NULL,
    reason text NOT NULL,
    vehicle_id text,
    time timestamptz,
    lon double precision,
    lat double precision
);
CREATE INDEX ON collected_rejects (dataset, date);
CALL wayline_internal.describe('collected_rejects', 'Rows rejected on arrival. Duplicates are only counted.',
    'date: Local calendar date of the row; of its arrival, where it has no usable time.',
    'request_id: The request that brought the row. See collected_requests.',
    'reason: The rule that the row broke.',
    'vehicle_id: The row''s vehicle, where it could be read.',
    'time: The row''s time, where it could be read.');

CREATE TABLE collected_counts (
    dataset text NOT NULL,
    date date NOT NULL,
    outcome text NOT NULL,
    rows bigint NOT NULL,
    expired boolean NOT NULL DEFAULT false,
    PRIMARY KEY (dataset, date, outcome)
);
CALL wayline_internal.describe('collected_counts', 'What became of every row received, up to this moment.',
    'date: Local calendar date of the rows; of their arrival, where they have no usable time.',
    'outcome: stored, duplicate, or the reason for rejecting.',
    'rows: Number of rows.',
    'expired: Whether source.keep_days has removed the date''s rows since.');

CREATE TABLE collected_hours (
    dataset text NOT NULL,
    hour timestamptz NOT NULL,
    changed_at timestamptz NOT NULL,
    PRIMARY KEY (dataset, hour)
);
CALL wayline_internal.describe('collected_hours', 'The hours that have pings. A run reads only those that changed.',
    'hour: Start of the hour, in UTC.',
    'changed_at: When a ping of this hour was last added or replaced.');

ALTER TABLE trips_performed ADD COLUMN under_way boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN trips_performed.under_way IS 'Whether it was still running when its date, not yet over, was published.';
