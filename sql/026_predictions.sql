-- Arrival predictions, how they fared, and what the collector needs for them.

CREATE TABLE predictions (
    dataset text NOT NULL,
    service_date date NOT NULL,
    run_id text NOT NULL,
    source text NOT NULL,
    made_at timestamptz NOT NULL,
    vehicle_id text,
    route_id text NOT NULL,
    trip_id text NOT NULL,
    stop_sequence bigint NOT NULL,
    stop_id text NOT NULL,
    predicted_time timestamptz NOT NULL,
    expected_time timestamptz,
    earliest_time timestamptz,
    latest_time timestamptz
) PARTITION BY LIST (dataset);
CALL wayline_internal.describe('predictions', 'The arrivals that were predicted at each moment, by wayline and by the agency.',
    'source: wayline, or agency for those of trip_updates.',
    'made_at: The moment as of which it was predicted.',
    'vehicle_id: The vehicle that was expected.',
    'route_id: GTFS route_id.',
    'trip_id: GTFS trip_id.',
    'stop_sequence: GTFS stop_sequence.',
    'stop_id: GTFS stop_id.',
    'predicted_time: The arrival that riders see. wayline''s leans early. At a first stop, all times are departures.',
    'expected_time: The median. Null for the agency.',
    'earliest_time: The start of the 80% interval. Null for the agency.',
    'latest_time: Its end.');

CREATE TABLE prediction_scores (
    dataset text NOT NULL,
    service_date date NOT NULL,
    run_id text NOT NULL,
    source text NOT NULL,
    route_id text NOT NULL,
    quarter_start timestamptz NOT NULL,
    horizon_s integer NOT NULL,
    arrivals integer NOT NULL,
    arrivals_predicted integer NOT NULL,
    too_uncertain integer NOT NULL,
    predictions integer NOT NULL,
    accurate integer NOT NULL,
    missed integer NOT NULL,
    error_s bigint NOT NULL,
    with_interval integer NOT NULL,
    within_interval integer NOT NULL,
    with_timetable integer NOT NULL,
    timetable_accurate integer NOT NULL,
    timetable_error_s bigint NOT NULL,
    delay_accurate integer NOT NULL,
    delay_error_s bigint NOT NULL,
    paired integer NOT NULL,
    paired_accurate integer NOT NULL,
    paired_error_s bigint NOT NULL,
    wayline_accurate integer NOT NULL,
    wayline_error_s bigint NOT NULL,
    PRIMARY KEY (dataset, service_date, source, route_id, quarter_start, horizon_s)
);
CALL wayline_internal.describe('prediction_scores', 'How predictions fared, in sums for each quarter of an hour. See prediction_accuracy.',
    'source: wayline, or agency for those of trip_updates.',
    'route_id: GTFS route_id.',
    'quarter_start: The quarter of an hour in which the vehicles arrived.',
    'horizon_s: They were predicted less than this before, and at least the previous horizon.',
    'arrivals: Timed arrivals, other than at a first stop.',
    'arrivals_predicted: Those with a prediction at this horizon.',
    'too_uncertain: Predictions left out because the arrival''s time is too uncertain.',
    'predictions: Predictions that were judged. The columns below are of these.',
    'accurate: Those for which the vehicle came within the horizon''s limits.',
    'missed: Those for which it came earlier than the limit.',
    'error_s: The sum of the errors of expected_time, or else of predicted_time.',
    'with_interval: Those that have an interval.',
    'within_interval: Those whose interval holds the arrival.',
    'with_timetable: Those of trips that have a timetable, and a clock that agrees with it.',
    'timetable_accurate: Of those, how often the timetable was accurate.',
    'timetable_error_s: The sum of its errors.',
    'delay_accurate: The same for the timetable plus the last known delay.',
    'delay_error_s: The sum of its errors.',
    'paired: The agency''s for which wayline has one of the same moment.',
    'paired_accurate: Of those, how often the agency was accurate.',
    'paired_error_s: The sum of its errors.',
    'wayline_accurate: The same for wayline.',
    'wayline_error_s: The sum of its errors.');

CALL wayline_internal.describe('stop_visits', 'Each stop of each trip that was performed on a path of the GTFS.',
    'missing_reason: Why there are no times: gap, detour, outside_trace, misplaced_stop, impossible, or called_off by the agency.');

ALTER TABLE collected_requests ADD windows timestamptz[];
CALL wayline_internal.describe('collected_requests', 'Each body of positions that was posted or polled.',
    'windows: With predictions, each window_start in which it has brought a ping.');

CREATE TABLE collected_trip_updates (
    dataset text NOT NULL,
    date date NOT NULL,
    made_at timestamptz NOT NULL,
    sha256 text NOT NULL,
    received_at timestamptz NOT NULL,
    rows integer NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (dataset, made_at, sha256)
);
ALTER TABLE collected_trip_updates ALTER content SET STORAGE EXTERNAL;
CALL wayline_internal.describe('collected_trip_updates', 'Each body of the agency''s trip updates that was posted or polled.',
    'date: Local calendar date of made_at.',
    'made_at: The time of its latest update, or of its arrival if it has none.',
    'sha256: Hash of the body, decompressed.',
    'received_at: When it arrived.',
    'rows: Its updates of single stops, and of whole trips.',
    'content: Those rows, as a Parquet file.');

-- What the collector last predicted, for the report pages. It is replaced every few seconds, and is no one's only copy.
CREATE UNLOGGED TABLE wayline_internal.latest_predictions (
    dataset text PRIMARY KEY,
    kind text NOT NULL,
    made_at timestamptz NOT NULL,
    written_at timestamptz NOT NULL,
    zone text NOT NULL,
    vehicles bytea NOT NULL,
    arrivals bytea NOT NULL,
    stops bytea,
    routes bytea
);
ALTER TABLE wayline_internal.latest_predictions ALTER vehicles SET STORAGE EXTERNAL, ALTER arrivals SET STORAGE EXTERNAL;
