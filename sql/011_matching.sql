-- Trips found by matching each vehicle's whole day, measures that count service, and checks that may not apply.
-- The new columns are null on dates that were published without them.

ALTER TABLE pings
    ALTER COLUMN route_id DROP NOT NULL,
    ALTER COLUMN trip_id DROP NOT NULL,
    ALTER COLUMN trip_index DROP NOT NULL,
    ALTER COLUMN trip_id_performed DROP NOT NULL,
    ADD COLUMN phase text,
    ADD COLUMN trip_source text,
    ADD COLUMN feed_trip_id text;
CALL wayline_internal.describe('pings', 'Cleaned vehicle positions, with their context.',
    'route_id: The trip''s route in the GTFS; for a trip that it lacks the feed''s, or N/A; outside a trip the feed''s, or null.',
    'trip_id: The scheduled trip that the vehicle was driving; the feed''s id if the GTFS lacks it; null outside a trip.',
    'motion: move if farther than context.move_m from the previous ping, otherwise stop. A trip begins with a stop.',
    'motion_class: stopover or passing near one of the trip''s stops, suspension or running elsewhere; null outside a scheduled trip.',
    'phase: in_trip, layover, dead_run or depot; unknown outside a trip if there is no GTFS.',
    'trip_source: feed if the feed named this trip on the way, otherwise inferred; null outside a trip.',
    'feed_trip_id: The trip id that the ping carried, after source.trip_id_pattern.');

ALTER TABLE trips_performed ADD COLUMN trip_source text;
CALL wayline_internal.describe('trips_performed', 'Each trip as one vehicle drove it.',
    'trip_id_performed: The trip id and the vehicle; for a frequency-based or added trip also the start time.',
    'schedule_trip_start: When the trip was due out; null if it has no timetable.',
    'schedule_relationship: Scheduled; Added if the feed says that it runs besides the timetable; Unscheduled if the GTFS lacks it.',
    'trip_source: feed if the feed named this trip on the way, otherwise inferred.');

ALTER TABLE stop_visits ADD COLUMN counted boolean;
CALL wayline_internal.describe('stop_visits', 'Each stop of each scheduled trip that was performed.',
    'schedule_arrival_time: When the vehicle was due in; null if the trip has no timetable.',
    'actual_arrival_time: When it came to a stand, or drove by; null where missing_reason is set, or if its trace begins here.',
    'actual_departure_time: When it moved on; null if its trace ends here. At the last stop, the arrival.',
    'schedule_relationship: Scheduled; Skipped if the vehicle was seen to go elsewhere; Missing where the feed cannot tell.',
    'delay_s: Seconds late at departure; at the last stop, and where it was not seen to leave, at arrival.',
    'missing_reason: Why there are no times: gap, detour, outside_trace or misplaced_stop.',
    'running_s: Arrival minus the departure from the previous stop; null for a second vehicle on one trip.',
    'spans_unseen: Whether a scheduled vehicle went unseen here between the two, so that the headway may really be two.',
    'counted: False for a second vehicle on one trip, a stop listed twice in a row, and a stop without passengers. The measures leave those out.');

ALTER TABLE scheduled_trips
    ADD COLUMN served_share double precision,
    ADD COLUMN skipped_stops integer,
    ADD COLUMN cancelled boolean;
CALL wayline_internal.describe('scheduled_trips', 'Each trip due on the date, and each repeat of a frequency-based one.',
    'status: observed if it was driven, at least in part; not_observed; or outside_coverage if unseen where the feed has nothing.',
    'served_share: The share of its passenger stops that lie on the part which was seen to be driven.',
    'skipped_stops: The passenger stops that its vehicle was seen to leave out.',
    'cancelled: Whether the feed calls it cancelled.');

ALTER TABLE collected_pings ADD COLUMN schedule_relationship text, ADD COLUMN block_id text;
COMMENT ON COLUMN collected_pings.schedule_relationship IS 'Whether the feed calls the trip scheduled, added or cancelled.';
COMMENT ON COLUMN collected_pings.block_id IS 'The feed''s block.';

CREATE TABLE schedule_faults (
    dataset text NOT NULL,
    version text NOT NULL,
    run_id text NOT NULL,
    file text NOT NULL,
    source_row bigint NOT NULL,
    fault text NOT NULL,
    set_aside boolean NOT NULL,
    PRIMARY KEY (dataset, version, file, source_row)
);
CALL wayline_internal.describe('schedule_faults', 'The broken rows of each GTFS version.',
    'file: The file within the GTFS.',
    'fault: The column, its value and what is wrong with it.',
    'set_aside: True if the row is not used; false if only that value is ignored.');

ALTER TABLE quality_results
    ALTER COLUMN success DROP NOT NULL,
    ADD COLUMN outcome text GENERATED ALWAYS AS (
        CASE success WHEN true THEN 'passed' WHEN false THEN 'failed' ELSE 'not applicable' END) STORED;
COMMENT ON COLUMN quality_results.success IS 'Whether the check passed; null if it had nothing to measure.';
COMMENT ON COLUMN quality_results.outcome IS 'passed, failed or not applicable.';

CREATE OR REPLACE VIEW on_time_performance AS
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
WHERE delay_s IS NOT NULL AND counted IS NOT false AND (timepoint OR NOT timepoints_only)
GROUP BY dataset, service_date, route_id, direction_id, hour;

CREATE OR REPLACE VIEW dwell_times AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, stop_id, count(*) AS visits,
       avg((dwell > 0)::int)::double precision AS stopped_share, avg(dwell)::double precision AS mean_dwell_s,
       percentile_cont(0.9) WITHIN GROUP (ORDER BY dwell) AS p90_dwell_s
FROM (SELECT *, max(trip_stop_sequence) OVER (PARTITION BY dataset, service_date, trip_id_performed) AS stops
      FROM stop_visits) AS v
WHERE dwell IS NOT NULL AND counted IS NOT false AND trip_stop_sequence NOT IN (1, stops)
GROUP BY dataset, service_date, route_id, direction_id, hour, stop_id;

CREATE OR REPLACE VIEW service_delivered AS
SELECT dataset, service_date, max(run_id) AS run_id, route_id, direction_id, hour, count(*) AS scheduled,
       count(*) FILTER (WHERE status = 'observed') AS observed,
       avg((status = 'observed')::int)::double precision AS delivered_share,
       count(*) FILTER (WHERE skipped_stops > 0) AS partly,
       count(*) FILTER (WHERE cancelled) AS cancelled,
       avg(served_share) AS served_share
FROM scheduled_trips WHERE in_coverage
GROUP BY dataset, service_date, route_id, direction_id, hour;
CALL wayline_internal.describe('service_delivered', 'Scheduled trips driven, where the feed could have seen them.',
    'observed: Those that were driven, at least in part.',
    'partly: Those of them that were seen to leave out stops.',
    'cancelled: Trips that the feed calls cancelled.',
    'served_share: Mean of scheduled_trips.served_share.');
