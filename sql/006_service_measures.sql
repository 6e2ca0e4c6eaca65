-- Service measures, by route, direction and hour. They count only what the feed shows.

CREATE TABLE scheduled_trips (
    dataset text NOT NULL,
    service_date date NOT NULL,
    run_id text NOT NULL,
    trip_id text NOT NULL,
    route_id text NOT NULL,
    direction_id smallint,
    schedule_trip_start timestamptz NOT NULL,
    schedule_trip_end timestamptz NOT NULL,
    hour smallint NOT NULL,
    status text NOT NULL,
    in_coverage boolean NOT NULL
);
CREATE INDEX ON scheduled_trips (dataset, service_date);
CALL wayline_internal.describe('scheduled_trips', 'Each trip due on the date, and each repeat of a frequency-based one.',
    'trip_id: GTFS trip_id.',
    'route_id: GTFS route_id.',
    'direction_id: GTFS direction_id.',
    'schedule_trip_start: When it was due out.',
    'schedule_trip_end: When it was due in.',
    'hour: Local hour in which it was due out.',
    'status: observed, not_observed, or outside_coverage if unseen where the feed has nothing.',
    'in_coverage: Whether the feed has the route on this date, and covers at least half of the trip''s time.');

CREATE TABLE segments (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    segment_id text NOT NULL,
    from_stop_id text NOT NULL,
    to_stop_id text NOT NULL,
    length_m double precision NOT NULL,
    geom geometry(LineString, 4326) NOT NULL,
    PRIMARY KEY (dataset, version, segment_id)
);
CREATE INDEX ON segments USING gist (geom);
CALL wayline_internal.describe('segments', 'The way from each stop to the next.',
    'segment_id: A hash of the two stops and the length.',
    'from_stop_id: The stop at its start.',
    'to_stop_id: The stop at its end.',
    'length_m: Metres along the path.');

CREATE TABLE stop_radius (
    dataset text NOT NULL,
    service_date date NOT NULL,
    run_id text NOT NULL,
    stands integer NOT NULL,
    median_m integer,
    suggested_radius_m integer,
    PRIMARY KEY (dataset, service_date)
);
CALL wayline_internal.describe('stop_radius', 'How far from their stops buses stand.',
    'stands: Stands near stops, beyond those that traffic would cause anywhere.',
    'median_m: The distance within which half of them lie; null with under 30 stands.',
    'suggested_radius_m: The distance within which 95% lie: a value for context.stop_radius_m.');

CREATE VIEW on_time_performance AS
SELECT dataset, service_date, max(v.run_id) AS run_id, route_id, direction_id, hour, count(*) AS visits,
       count(*) FILTER (WHERE delay_s < -early_s) AS early,
       count(*) FILTER (WHERE delay_s BETWEEN -early_s AND late_s) AS on_time,
       count(*) FILTER (WHERE delay_s > late_s) AS late,
       avg((delay_s BETWEEN -early_s AND late_s)::int)::double precision AS on_time_share,
       avg(delay_s)::double precision AS mean_delay_s
FROM stop_visits v
JOIN (SELECT dataset, (settings #>> '{on_time,early_s}')::numeric AS early_s, (settings #>> '{on_time,late_s}')::numeric AS late_s,
             (settings #>> '{on_time,timepoints_only}')::boolean AS timepoints_only
      FROM dataset_settings) AS s USING (dataset)
WHERE delay_s IS NOT NULL AND (timepoint OR NOT timepoints_only)
GROUP BY dataset, service_date, route_id, direction_id, hour;

CREATE VIEW headways AS
SELECT dataset, service_date, v.run_id, route_id, direction_id, hour, stop_id, actual_departure_time, trip_id_performed,
       headway_s, scheduled_headway_s, spans_unseen,
       headway_s < (settings ->> 'bunching_share')::numeric * scheduled_headway_s AS bunched
FROM stop_visits v JOIN dataset_settings USING (dataset)
WHERE headway_s IS NOT NULL;

CREATE VIEW regularity AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour,
       count(*) FILTER (WHERE NOT spans_unseen) AS headways, count(*) FILTER (WHERE spans_unseen) AS left_out,
       avg(actual) AS mean_headway_s, avg(due) AS scheduled_headway_s,
       (avg(bunched::int) FILTER (WHERE NOT spans_unseen))::double precision AS bunched_share,
       sum(actual ^ 2) / nullif(2 * sum(actual), 0) - sum(due ^ 2) / nullif(2 * sum(due), 0) AS excess_wait_s
FROM (SELECT *, CASE WHEN NOT spans_unseen THEN headway_s::double precision END AS actual,
             CASE WHEN NOT spans_unseen THEN scheduled_headway_s::double precision END AS due
      FROM headways WHERE scheduled_headway_s IS NOT NULL) AS h
GROUP BY dataset, service_date, route_id, direction_id, hour;

CREATE VIEW segment_speeds AS
SELECT t.dataset, t.service_date, t.run_id, route_id, direction_id, hour, t.segment_id, from_stop_id, to_stop_id, length_m,
       trips, running_s, median_running_s, length_m / nullif(running_s, 0) AS speed_mps, geom
FROM (SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, segment_id, count(*) AS trips,
             avg(running_s)::double precision AS running_s,
             percentile_cont(0.5) WITHIN GROUP (ORDER BY running_s) AS median_running_s
      FROM stop_visits WHERE running_s IS NOT NULL
      GROUP BY dataset, service_date, route_id, direction_id, hour, segment_id) AS t
JOIN day_versions v ON (v.dataset, v.date, v.layer) = (t.dataset, t.service_date, 'segments')
JOIN segments s ON (s.dataset, s.version, s.segment_id) = (t.dataset, v.version, t.segment_id);

CREATE VIEW dwell_times AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, stop_id, count(*) AS visits,
       avg((dwell > 0)::int)::double precision AS stopped_share, avg(dwell)::double precision AS mean_dwell_s,
       percentile_cont(0.9) WITHIN GROUP (ORDER BY dwell) AS p90_dwell_s
FROM (SELECT *, max(trip_stop_sequence) OVER (PARTITION BY dataset, service_date, trip_id_performed) AS stops
      FROM stop_visits) AS v
WHERE dwell IS NOT NULL AND trip_stop_sequence NOT IN (1, stops)
GROUP BY dataset, service_date, route_id, direction_id, hour, stop_id;

CREATE VIEW service_delivered AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, count(*) AS scheduled,
       count(*) FILTER (WHERE status = 'observed') AS observed,
       avg((status = 'observed')::int)::double precision AS delivered_share
FROM scheduled_trips WHERE in_coverage
GROUP BY dataset, service_date, route_id, direction_id, hour;

DO $$
DECLARE
    line text[] := ARRAY['route_id: GTFS route_id.', 'direction_id: GTFS direction_id.', 'hour: Local hour, 0 to 23.'];
BEGIN
    CALL wayline_internal.describe('on_time_performance', 'Stop visits against the window in on_time.', VARIADIC line || ARRAY[
        'visits: Timed visits; by default at timepoints only.',
        'early: More than on_time.early_s early.',
        'on_time: Within the window.',
        'late: More than on_time.late_s late.',
        'on_time_share: on_time over visits.',
        'mean_delay_s: Mean of stop_visits.delay_s.']);
    CALL wayline_internal.describe('headways', 'Each departure that follows another at a stop.', VARIADIC line || ARRAY[
        'stop_id: GTFS stop_id.',
        'actual_departure_time: When the bus left.',
        'trip_id_performed: Its trip.',
        'headway_s: Seconds since the previous bus left.',
        'scheduled_headway_s: The same, by the schedule.',
        'spans_unseen: Whether a scheduled bus went unseen between the two.',
        'bunched: Whether the headway is under bunching_share of the scheduled one.']);
    CALL wayline_internal.describe('regularity', 'Headways, bunching and excess wait.', VARIADIC line || ARRAY[
        'headways: Headways measured.',
        'left_out: Headways left out because they span an unseen trip.',
        'mean_headway_s: Their mean.',
        'scheduled_headway_s: The mean of the scheduled ones.',
        'bunched_share: The share that are bunched.',
        'excess_wait_s: How much longer than scheduled a rider waits who comes at random.']);
    CALL wayline_internal.describe('segment_speeds', 'Running time and speed from stop to stop.', VARIADIC line || ARRAY[
        'segment_id: See segments.',
        'from_stop_id: The stop at its start.',
        'to_stop_id: The stop at its end.',
        'length_m: Metres along the path.',
        'trips: Trips timed at both stops.',
        'running_s: Mean time from departure to arrival.',
        'median_running_s: Its median.',
        'speed_mps: length_m over running_s.']);
    CALL wayline_internal.describe('dwell_times', 'Dwell at each stop, terminals aside.', VARIADIC line || ARRAY[
        'stop_id: GTFS stop_id.',
        'visits: Timed visits.',
        'stopped_share: The share at which the bus stood.',
        'mean_dwell_s: Mean dwell, counting 0 for driving by.',
        'p90_dwell_s: Its 90th percentile.']);
    CALL wayline_internal.describe('service_delivered', 'Scheduled trips seen, where the feed could have seen them.',
        VARIADIC line || ARRAY[
        'scheduled: Trips due out in the hour, within the feed''s coverage.',
        'observed: Those with pings.',
        'delivered_share: observed over scheduled.']);
END $$;
