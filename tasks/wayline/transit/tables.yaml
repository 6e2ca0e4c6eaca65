# The tables of a transit dataset. wayline/tables/contract.py explains the keys.

pings:
  description: Cleaned vehicle positions, with their context.
  working: [near_route]
  key: [vehicle_id, time]
  ordered: [[arrival_time, departure_time]]
  columns:
    route_id:
      type: text
      description: >-
        The trip's route in the GTFS; for a trip that it lacks the feed's, or N/A; outside a trip the feed's, or null.
    trip_id:
      type: text
      description: >-
        The scheduled trip that the vehicle was driving; the feed's id if the GTFS lacks it; null outside a trip.
    vehicle_id: &vehicle {type: text, required: true, description: The vehicle.}
    time: {type: timestamptz, required: true, description: When the position was taken.}
    lon:
      type: double precision
      required: true
      unit: degrees
      min: -180
      max: 180
      description: Longitude in degrees, WGS 84.
    lat:
      type: double precision
      required: true
      unit: degrees
      min: -90
      max: 90
      description: Latitude in degrees, WGS 84.
    motion:
      type: text
      required: true
      values: [stop, move]
      description: >-
        move if farther than context.move_m from the previous ping, or with quicker pings in 5 s; otherwise stop. A trip
        begins with a stop.
    motion_class:
      type: text
      values: [stopover, passing, suspension, running]
      description: >-
        stopover or passing near one of the trip's stops, suspension or running elsewhere; null outside a scheduled
        trip.
    street_name:
      type: text
      description: The street that the route follows here, or "wrong street segment" outside the route's buffer.
    stop_id: {type: text, description: "The stop, for stopover and passing. See stops."}
    stop_sequence: {type: integer, description: GTFS stop_sequence of that stop in the trip.}
    direction: {type: text, description: outbound or return.}
    intersection_id:
      type: text
      description: The nearest intersection within context.intersection_radius_m. See intersections.
    arrival_time: {type: timestamptz, description: "For a stopover, the first stopover ping of this visit to the stop."}
    departure_time:
      type: timestamptz
      description: For a stopover, the last stopover ping of this visit to the stop.
    trip_index: {type: integer, description: "Number of the ping in its trip, from 1."}
    trip_role: {type: text, description: "origin for the trip's first ping, destination for its last."}
    trip_id_performed:
      type: text
      description: One id for each trip as one vehicle drove it, unique within the service date.
    shape_id: {type: text, description: "The trip's path. See route_shapes."}
    street_id: {type: text, description: The street of street_name. See streets.}
    along_m: {type: real, unit: m, description: "Metres along the trip's path; null far from it."}
    off_route_m: {type: real, unit: m, description: "Metres from the trip's path; null far from it."}
    speed_mps: {type: real, unit: m/s, description: "Speed as the feed reported it, in metres a second."}
    incomplete:
      type: boolean
      required: true
      description: Whether the trip lacks cleaning.max_missing_s or more of its reports.
    source_file_id: {type: bigint, required: true, description: The input file of the row. See day_inputs.}
    source_row: &source_row
      type: bigint
      required: true
      description: Line number in a text file, counting the header; otherwise the record number, from 1.
    extra: {type: jsonb, description: "The columns named in source.keep_columns, as text."}
    geom: &point {type: geometry, computed: true, description: "Geometry in EPSG:4326."}
    phase:
      type: text
      values: [in_trip, layover, dead_run, depot, unknown]
      description: in_trip, layover, dead_run or depot; unknown outside a trip if there is no GTFS.
    trip_source:
      type: text
      values: [feed, inferred]
      description: feed if the feed named this trip on the way, otherwise inferred; null outside a trip.
    feed_trip_id: {type: text, description: "The trip id that the ping carried, after source.trip_id_pattern."}

stop_visits:
  description: Each stop of each trip that was performed on a path of the GTFS.
  key: [trip_id_performed, trip_stop_sequence]
  ordered: [[actual_arrival_time, actual_departure_time]]
  columns:
    trip_id_performed: {type: text, required: true, description: The trip as one vehicle drove it. See trips_performed.}
    trip_stop_sequence: {type: integer, required: true, description: "Number of the visit in its trip, from 1."}
    scheduled_stop_sequence: {type: integer, description: GTFS stop_sequence.}
    pattern_id: &null_text {type: text, empty: true, description: "Part of TIDES, and left null."}
    vehicle_id: {type: text, description: The vehicle.}
    dwell:
      type: integer
      unit: s
      description: Departure minus arrival, in seconds; 0 where the bus drove by; null where the pings cannot show it.
    stop_id: {type: text, description: GTFS stop_id.}
    timepoint: {type: boolean, description: Whether the GTFS gives exact times for the stop.}
    schedule_arrival_time:
      type: timestamptz
      description: When the vehicle was due in; null if the trip has no timetable.
    schedule_departure_time: {type: timestamptz, description: When it was due out.}
    actual_arrival_time:
      type: timestamptz
      description: >-
        When it came to a stand, or drove by; null where missing_reason is set, if its trace begins here, or if it came
        in on its trip before.
    actual_departure_time:
      type: timestamptz
      description: When it moved on; null if its trace ends here. At the last stop, the arrival.
    distance:
      type: integer
      unit: m
      description: Metres along the path from the previous stop; null unless it passed both.
    boarding_1: &null_integer {type: integer, empty: true, description: "Part of TIDES, and left null."}
    alighting_1: *null_integer
    boarding_2: *null_integer
    alighting_2: *null_integer
    departure_load: *null_integer
    door_open: &null_time {type: timestamptz, empty: true, description: "Part of TIDES, and left null."}
    door_close: *null_time
    door_status: *null_text
    ramp_deployed_time: &null_number {type: double precision, empty: true, description: "Part of TIDES, and left null."}
    ramp_failure: &null_flag {type: boolean, empty: true, description: "Part of TIDES, and left null."}
    kneel_deployed_time: *null_number
    lift_deployed_time: *null_number
    bike_rack_deployed: *null_flag
    bike_load: *null_integer
    revenue: *null_number
    number_of_transactions: *null_integer
    schedule_relationship:
      type: text
      values: [Scheduled, Skipped, Missing]
      description: Scheduled; Skipped if the vehicle was seen to go elsewhere; Missing where the feed cannot tell.
    trip_id_scheduled: {type: text, description: GTFS trip_id; null if the GTFS lacks the trip.}
    route_id: &route {type: text, required: true, description: GTFS route_id.}
    direction_id: {type: smallint, description: GTFS direction_id.}
    method:
      type: text
      values: [observed, inferred]
      description: observed if a ping shows the bus standing at the stop, otherwise inferred.
    uncertainty_s: {type: integer, unit: s, min: 0, description: Half the width of a 90% interval around both times.}
    delay_s:
      type: integer
      unit: s
      description: >-
        Seconds late at departure; at the last stop, and where it was not seen to leave, at arrival. Null if the trip
        has a clock_offset_s.
    missing_reason:
      type: text
      values: [gap, detour, outside_trace, misplaced_stop, impossible, called_off]
      description: >-
        Why there are no times: gap, detour, outside_trace, misplaced_stop, impossible, or called_off by the agency.
    hour:
      type: smallint
      required: true
      min: 0
      max: 23
      description: Local hour of the departure; of the scheduled one where there is none.
    along_m: {type: double precision, required: true, unit: m, description: "Metres along the trip's path."}
    segment_id: {type: text, description: The way from the previous stop. See segments.}
    running_s:
      type: integer
      unit: s
      description: >-
        Arrival minus the departure from the previous stop; null for a second vehicle on one trip, and where the pings
        cannot show it.
    headway_s:
      type: integer
      unit: s
      min: 0
      description: Seconds since the previous bus of the route and direction left the stop.
    scheduled_headway_s:
      type: integer
      unit: s
      description: The same, for the departure that has its place in the timetable's order.
    spans_unseen:
      type: boolean
      required: true
      description: Whether a scheduled vehicle went unseen here between the two, so that the headway may really be two.
    lon: &lon {type: double precision, required: true, unit: degrees, description: "Longitude in degrees, WGS 84."}
    lat: &lat {type: double precision, required: true, unit: degrees, description: "Latitude in degrees, WGS 84."}
    geom: *point
    counted:
      type: boolean
      required: true
      description: >-
        False for a second vehicle on one trip, a stop listed twice in a row, and a stop without passengers. The
        measures leave those out.
    rival_delay_s:
      type: integer
      unit: s
      description: Where the trip was inferred and is in doubt, the delay on the next likeliest one.
    unseen_trips:
      type: integer
      description: The scheduled trips within the headway that were never seen, and may have run or not.
    untimed_trips:
      type: integer
      description: Those that were seen but have no time here, or that the feed could not have seen.
    scheduled_gap_s: {type: integer, unit: s, description: The sum of the scheduled headways that this one spans.}
    scheduled_wait_s:
      type: integer
      unit: s
      description: The mean wait that they promise a rider who comes at random.
    pickup_type: {type: smallint, description: GTFS pickup_type.}
    drop_off_type: {type: smallint, description: GTFS drop_off_type.}

trips_performed:
  description: Each trip as one vehicle drove it.
  key: [trip_id_performed]
  working: [first_time, last_time]  # Of all its stop visits.
  ordered: [[actual_trip_start, actual_trip_end], [first_ping_time, last_ping_time]]
  columns:
    trip_id_performed:
      type: text
      required: true
      description: The trip id and the vehicle; for a frequency-based or added trip also the start time.
    vehicle_id: *vehicle
    trip_id_scheduled: {type: text, description: GTFS trip_id; null if the GTFS lacks the trip.}
    route_id: {type: text, description: The route.}
    route_type: {type: text, description: "GTFS route_type, in words."}
    ntd_mode: *null_text
    route_type_agency: *null_text
    shape_id: {type: text, description: The path. See route_shapes.}
    pattern_id: *null_text
    direction_id: {type: integer, description: GTFS direction_id.}
    operator_id: *null_text
    block_id: {type: text, description: GTFS block_id.}
    trip_start_stop_id: {type: text, description: The first stop.}
    trip_end_stop_id: {type: text, description: The last stop.}
    schedule_trip_start: {type: timestamptz, description: When the trip was due out; null if it has no timetable.}
    schedule_trip_end: {type: timestamptz, description: When it was due in.}
    actual_trip_start: {type: timestamptz, description: "Departure from the first stop, if that was seen."}
    actual_trip_end: {type: timestamptz, description: "Arrival at the last stop, if that was seen."}
    trip_type: {type: text, description: Always In service.}
    schedule_relationship:
      type: text
      values: [Scheduled, Added, Unscheduled, Duplicated]
      description: >-
        Scheduled; Added or Duplicated if the feed says so; Unscheduled if it only keeps a headway, or if the GTFS lacks
        it.
    first_ping_time: {type: timestamptz, required: true, description: "The trip's first ping."}
    last_ping_time: {type: timestamptz, required: true, description: Its last.}
    pings: {type: integer, required: true, description: How many it has.}
    incomplete:
      type: boolean
      required: true
      description: Whether it lacks cleaning.max_missing_s or more of its reports.
    under_way:
      type: boolean
      required: true
      description: Whether it was still running when its date, not yet over, was published.
    trip_source:
      type: text
      values: [feed, inferred]
      description: feed if the feed named this trip on the way, otherwise inferred.
    clock_offset_s:
      type: integer
      unit: s
      description: How late its clock seems, if that of its fleet, route or vehicle disagrees with the timetable.

scheduled_trips:
  description: Each trip due on the date, and each repeat of a frequency-based one.
  columns:
    trip_id: {type: text, required: true, description: GTFS trip_id.}
    route_id: *route
    direction_id: {type: smallint, description: GTFS direction_id.}
    schedule_trip_start: {type: timestamptz, required: true, description: When it was due out.}
    schedule_trip_end: {type: timestamptz, required: true, description: When it was due in.}
    hour: {type: smallint, required: true, description: Local hour in which it was due out.}
    status:
      type: text
      required: true
      values: [observed, not_observed, outside_coverage]
      description: >-
        observed if it was driven, at least in part; not_observed; or outside_coverage if unseen where the feed has
        nothing.
    in_coverage:
      type: boolean
      required: true
      description: Whether the feed has the route on this date, and covers at least half of the trip's time.
    served_share:
      type: double precision
      min: 0
      max: 1
      description: The share of its passenger stops that lie on the part which was seen to be driven.
    skipped_stops: {type: integer, description: The passenger stops that its vehicle was seen to leave out.}
    cancelled: {type: boolean, description: "Whether the feed calls it cancelled, and no vehicle drove it as a trip that runs."}
    not_run:
      type: boolean
      description: Whether it was cancelled, or its block's vehicle was seen to have no time for it.

unseen_visits:
  description: The calls that were due while the feed ran, may have been made, and have no delay.
  headline: false
  columns:
    trip_id: {type: text, required: true, description: GTFS trip_id.}
    route_id: *route
    direction_id: {type: smallint, description: GTFS direction_id.}
    stop_id: {type: text, required: true, description: GTFS stop_id.}
    timepoint: {type: boolean, required: true, description: Whether the GTFS gives exact times for the stop.}
    schedule_departure_time: {type: timestamptz, required: true, description: When it was due out.}
    hour: {type: smallint, required: true, description: Local hour in which it was due out.}

feed_coverage:
  description: How much of a date's service the feed shows.
  headline: false
  columns:
    interval_s: {type: double precision, unit: s, description: The usual time between a vehicle's pings.}
    vehicles: {type: integer, required: true, description: The vehicles that drove a trip.}
    trips_due: {type: integer, required: true, description: The trips in the date's timetable.}
    trips_covered: {type: integer, required: true, description: Those that the feed could have seen.}
    routes: {type: integer, required: true, description: The routes with trips due while the feed was heard.}
    routes_unseen: {type: integer, required: true, description: Those of which it has nothing.}
    blocks: {type: integer, required: true, description: The blocks with trips due then. A block is one vehicle's work.}
    blocks_unseen: {type: integer, required: true, description: Those of which no trip was seen.}

predictions:
  description: The arrivals that were predicted at each moment, by wayline and by the agency.
  working: [due_s]
  columns:
    source: &source {type: text, required: true, description: "wayline, or agency for those of trip_updates."}
    made_at: {type: timestamptz, required: true, description: The moment as of which it was predicted.}
    vehicle_id: {type: text, description: The vehicle that was expected.}
    route_id: *route
    trip_id: {type: text, required: true, description: GTFS trip_id.}
    stop_sequence: {type: bigint, required: true, description: GTFS stop_sequence.}
    stop_id: {type: text, required: true, description: GTFS stop_id.}
    predicted_time:
      type: timestamptz
      required: true
      description: The arrival that riders see. wayline's leans early. At a first stop, all times are departures.
    expected_time: {type: timestamptz, description: The median. Null for the agency.}
    earliest_time: {type: timestamptz, description: The start of the 80% interval. Null for the agency.}
    latest_time: {type: timestamptz, description: Its end.}

prediction_scores:
  description: How predictions fared, in sums for each quarter of an hour. See prediction_accuracy.
  headline: false
  key: [source, route_id, quarter_start, horizon_s]
  columns:
    source: *source
    route_id: *route
    quarter_start: {type: timestamptz, required: true, description: The quarter of an hour in which the vehicles arrived.}
    horizon_s:
      type: integer
      required: true
      unit: s
      description: They were predicted less than this before, and at least the previous horizon.
    arrivals: {type: integer, required: true, description: "Timed arrivals, other than at a first stop."}
    arrivals_predicted: {type: integer, required: true, description: Those with a prediction at this horizon.}
    too_uncertain: {type: integer, required: true, description: Predictions left out because the arrival's time is too uncertain.}
    predictions: {type: integer, required: true, description: Predictions that were judged. The columns below are of these.}
    accurate: {type: integer, required: true, description: Those for which the vehicle came within the horizon's limits.}
    missed: {type: integer, required: true, description: Those for which it came earlier than the limit.}
    error_s: {type: bigint, required: true, unit: s, description: "The sum of the errors of expected_time, or else of predicted_time."}
    with_interval: {type: integer, required: true, description: Those that have an interval.}
    within_interval: {type: integer, required: true, description: Those whose interval holds the arrival.}
    with_timetable: {type: integer, required: true, description: "Those of trips that have a timetable, and a clock that agrees with it."}
    timetable_accurate: {type: integer, required: true, description: "Of those, how often the timetable was accurate."}
    timetable_error_s: {type: bigint, required: true, unit: s, description: The sum of its errors.}
    delay_accurate: {type: integer, required: true, description: The same for the timetable plus the last known delay.}
    delay_error_s: {type: bigint, required: true, unit: s, description: The sum of its errors.}
    paired: {type: integer, required: true, description: The agency's for which wayline has one of the same moment.}
    paired_accurate: {type: integer, required: true, description: "Of those, how often the agency was accurate."}
    paired_error_s: {type: bigint, required: true, unit: s, description: The sum of its errors.}
    wayline_accurate: {type: integer, required: true, description: The same for wayline.}
    wayline_error_s: {type: bigint, required: true, unit: s, description: The sum of its errors.}

stop_radius:
  description: How far from their stops buses stand.
  headline: false
  columns:
    stands:
      type: integer
      required: true
      description: Stands near stops, beyond those that traffic would cause anywhere.
    median_m:
      type: integer
      unit: m
      description: The distance within which half of them lie; null with under 30 stands.
    suggested_radius_m:
      type: integer
      unit: m
      description: 'The distance within which 95% lie: a value for context.stop_radius_m.'

stops:
  description: The stops of each GTFS version.
  stored: layer
  key: [stop_id]
  columns:
    stop_id: {type: text, required: true, description: GTFS stop_id.}
    stop_name: {type: text, description: GTFS stop_name.}
    lon: *lon
    lat: *lat
    geom: *point
    location_type: {type: smallint, description: GTFS location_type.}
    parent_station: {type: text, description: GTFS parent_station.}
    wheelchair_boarding: {type: smallint, description: GTFS wheelchair_boarding.}

transfers:
  description: The rules for changing vehicles of each GTFS version.
  stored: layer
  columns:
    from_stop_id: {type: text, description: GTFS from_stop_id.}
    to_stop_id: {type: text, description: GTFS to_stop_id.}
    from_route_id: {type: text, description: GTFS from_route_id.}
    to_route_id: {type: text, description: GTFS to_route_id.}
    from_trip_id: {type: text, description: GTFS from_trip_id.}
    to_trip_id: {type: text, description: GTFS to_trip_id.}
    transfer_type: {type: smallint, required: true, description: GTFS transfer_type.}
    min_transfer_time: {type: integer, unit: s, description: "GTFS min_transfer_time, in seconds."}

route_shapes:
  description: The paths that each route takes, for each GTFS version.
  stored: layer
  key: [route_id, shape_id]
  columns:
    shape_id:
      type: text
      required: true
      description: GTFS shape_id, or stops- and a hash where the GTFS has no shape.
    route_id: *route
    route_name: {type: text, description: "The route's short name, or else its long name."}
    from_stops:
      type: boolean
      required: true
      description: True where the path is straight lines between stops, for lack of a shape.
    length_m: {type: double precision, required: true, unit: m, description: Length of the path in metres.}
    geom: &line {type: geometry, required: true, description: "Geometry in EPSG:4326."}

segments:
  description: The way from each stop to the next.
  stored: layer
  key: [segment_id]
  columns:
    segment_id: {type: text, required: true, description: A hash of the two stops and the length.}
    from_stop_id: {type: text, required: true, description: The stop at its start.}
    to_stop_id: {type: text, required: true, description: The stop at its end.}
    length_m: {type: double precision, required: true, unit: m, description: Metres along the path.}
    geom: *line

intersections:
  description: Places where three or more arms of streets meet.
  stored: layer
  key: [intersection_id]
  columns:
    intersection_id: {type: text, required: true, description: A hash of the position.}
    street_names: {type: text, description: "The streets that meet, joined by \" & \"."}
    lon: *lon
    lat: *lat
    geom: *point

schedule_faults:
  description: The broken rows of each GTFS version.
  stored: layer
  key: [file, source_row]
  columns:
    file: {type: text, required: true, description: The file within the GTFS.}
    source_row: *source_row
    fault: {type: text, required: true, description: "The column, its value and what is wrong with it."}
    set_aside:
      type: boolean
      required: true
      description: True if the row is not used; false if only that value is ignored.

# The tables between the steps. `trip`, `run` and `pattern` are rows of the date's Network, or -1.

clean_pings: &cleaned
  description: The pings that cleaning keeps, with what the feed says of them.
  key: [vehicle_id, time]
  stored: lake
  columns:
    <<: &position
      vehicle_id: *vehicle
      time: {type: timestamptz, required: true, description: When it reported.}
      lon: {type: double precision, required: true, unit: degrees, description: Its longitude.}
      lat: {type: double precision, required: true, unit: degrees, description: Its latitude.}
      speed_mps: {type: double precision, unit: m/s, description: The speed that it reported.}
      direction_id: {type: bigint, description: The direction that it reported.}
      source_file_id: &file {type: bigint, required: true, description: The input file.}
      source_row: {type: bigint, required: true, description: The line or record in it.}
    feed_trip_id: &feed_trip {type: text, description: The trip that the feed names.}
    feed_route_id: &feed_route {type: text, description: The route that the feed names.}
    block_id: {type: text, description: The block that the feed names.}
    start_time: {type: bigint, unit: s, description: The start of the trip that the feed names.}
    schedule_relationship: {type: text, description: Whether the feed calls the trip added or cancelled.}
    extra: {type: jsonb, description: The columns named in source.keep_columns.}

adjacent_pings:
  <<: *cleaned
  description: Pings of neighbouring dates or of dropped trips, which show where the date's own trips begin and end.

moved_rows:
  description: Rows of a night that cleaning gave to another service date than ingest had.
  stored: lake
  columns:
    source_file_id: *file
    rows: {type: bigint, required: true, description: "1 for a row that the date gains, and -1 for one that it loses."}

named_trips:
  description: The trips that each vehicle names.
  stored: lake
  columns:
    trip_id: *feed_trip
    trip: &trip {type: bigint, required: true, description: The trip.}

cancelled_trips:
  description: The trips that the feed calls cancelled.
  stored: lake
  columns:
    trip: *trip
    start_s: {type: bigint, required: true, unit: s, description: "The start that the feed gives, or -1."}

skipped_calls:
  description: The stops that the agency's trip updates call skipped.
  stored: lake
  columns:
    run: {type: bigint, required: true, description: Row of the network's runs.}
    place: {type: bigint, required: true, description: "Number of the stop in its trip, from 0."}

update_counts:
  description: What became of the rows of the agency's trip updates.
  stored: lake
  columns:
    outcome: {type: text, required: true, description: "kept, or why they were not."}
    rows: {type: bigint, required: true, description: Their number.}

prediction_counts:
  description: What the checks need to know of wayline's predictions.
  stored: lake
  columns:
    arrivals: {type: bigint, required: true, description: The timed arrivals.}
    predicted: {type: bigint, required: true, description: Those that had a prediction.}
    disordered: {type: bigint, required: true, description: The predictions whose times are out of order.}

fixes:
  description: Which run each ping showed its vehicle on, from what was known by then.
  stored: lake
  columns:
    vehicle_id: {type: text, required: true, description: The vehicle.}
    time_s: {type: double precision, required: true, unit: s, description: Seconds of the service date.}
  working: [state, run, following, rival, other_rival, named, repeats, along_m, away_m, start_s, interval_s, heard_for_s,
            lead, other_lead]

ping_gaps:
  description: How often each gap occurs between a vehicle's pings.
  stored: lake
  columns:
    gap_s: {type: double precision, required: true, unit: s, description: The gap.}
    count: &count {type: bigint, required: true, description: Their number.}

freezes:
  description: Each partition's moves, those that end repeats of a position, and those that catch up with a frozen fix.
  stored: lake
  columns: {moves: *count, repeats: *count, catch_ups: *count}

ping_drives:
  description: The drive of each row of clean_pings, in the same files and the same order.
  stored: lake
  columns: &of_drive
    drive: &drive {type: integer, required: true, description: "The number of the vehicle's drive, or -1."}
    phase: {type: smallint, required: true, description: "The ping's phase, should it be in no trip."}
    step_m: {type: real, required: true, unit: m, description: The distance by which a move is told.}
    named: {type: integer, required: true, description: The trip that the ping names.}

ping_copies:
  description: Copies of pings, for drives other than their own whose ends they tell about.
  stored: lake
  columns: {<<: [*position, *of_drive]}

drives:
  description: The stretches of each vehicle's day that may be trips.
  stored: lake
  columns:
    vehicle_id: *vehicle
    drive: *drive
    from_s: {type: double precision, required: true, unit: s, description: "When it left, in the timetable's time."}
    to_s: {type: double precision, required: true, unit: s, description: When it arrived.}
    date_from_s: {type: double precision, required: true, unit: s, description: When this date takes its vehicle over.}
    date_to_s: {type: double precision, required: true, unit: s, description: When it hands the vehicle on.}
    goes_on: {type: boolean, required: true, description: Whether it is the drive before under another trip id.}
    unknown: {type: boolean, required: true, description: Whether it follows no pattern.}
    own_id: {type: boolean, required: true, description: Whether it names a trip that the GTFS lacks.}
    relationship: {type: bigint, required: true, description: "What the feed mostly calls it, as a number."}
    trip: {type: bigint, required: true, description: The trip that it mostly names.}
    first_named: {type: bigint, required: true, description: The trip that its first ping names.}
    free_from_s:
      type: double precision
      required: true
      unit: s
      description: The time in which the vehicle may have driven before it.
    free_to_s: {type: double precision, required: true, unit: s, description: "The same, up to its end."}
    under_way: &under_way {type: boolean, required: true, description: Whether it has not ended yet.}
    block: {type: bigint, required: true, description: "The block that it mostly names, as a number."}
    route: {type: bigint, required: true, description: "The route that it mostly names, as a number."}
    feed_trip_id: *feed_trip
    feed_route_id: *feed_route

drive_fits:
  description: The patterns of stops that fit each drive.
  stored: lake
  # The drive's time and its distance along the pattern: at its ends, and in seven samples.
  working: [
    came_s, from_s, second_s, second_m, penultimate_s, penultimate_m, to_s,
    seconds_0, seconds_1, seconds_2, seconds_3, seconds_4, seconds_5, seconds_6,
    along_0, along_1, along_2, along_3, along_4, along_5, along_6]
  columns:
    vehicle_id: *vehicle
    drive: *drive
    pattern: {type: bigint, required: true, description: The pattern.}
    explained_m: {type: double precision, unit: m, description: How much of the drive it explains.}
    from_m: {type: double precision, unit: m, description: Where on the pattern the drive starts.}
    to_m: {type: double precision, unit: m, description: Where it ends.}
    followed_m: {type: double precision, unit: m, description: The part between in which it was never seen elsewhere.}
    missed_start_m: {type: double precision, unit: m, description: "What it left out at the start, while in sight."}
    missed_end_m: {type: double precision, unit: m, description: The same at the end.}
    named_trip: {type: bigint, required: true, description: The trip of the pattern that the feed mostly names.}
    named_start_s: {type: bigint, required: true, unit: s, description: "Its start, if it is frequency-based."}
    named_share: {type: double precision, required: true, description: The share of the drive that names it.}

matches:
  description: The drives that are trips.
  stored: lake
  columns:
    vehicle_id: *vehicle
    drive: *drive
    trip: *trip
    run: &run {type: bigint, required: true, description: The scheduled departure.}
    party: &party {type: bigint, required: true, description: The same for drives that are one trip to its riders.}
    trip_id_performed: {type: text, required: true, description: See trips_performed.}
    trip_id: {type: text, description: "The scheduled trip, or else the feed's id."}
    trip_id_scheduled: {type: text, description: The scheduled trip.}
    replaces: {type: bigint, required: true, description: The trip that it stands in for on another path.}
    not_before_s: {type: double precision, unit: s, description: When it takes over its vehicle.}
    not_after_s: {type: double precision, unit: s, description: When it hands it on.}
    since_s: {type: double precision, unit: s, description: The time of the first ping that it may use.}
    until_s: {type: double precision, unit: s, description: That of the last.}
    clock_s: {type: double precision, unit: s, description: "The offset of a clock that is not believed, or NaN."}
    rival_s:
      type: double precision
      unit: s
      description: How much later it would be on the next likeliest run, or NaN.
    route_id: {type: text, required: true, description: Its route.}
    trip_source: {type: text, required: true, description: feed or inferred.}
    relationship: {type: text, required: true, description: See trips_performed.}
    under_way: *under_way
    joins_late: {type: boolean, required: true, description: Whether the vehicle was seen not to drive the start.}
    cut_short: {type: boolean, required: true, description: Whether it was seen not to drive the end.}

runs_not_run:
  description: The departures that their block's vehicle had no time for.
  stored: lake
  columns: {run: *run}

open_calls:
  description: The calls of trips performed that may have been made, and have no delay.
  stored: lake
  columns:
    run: *run
    place: {type: bigint, required: true, description: "The call's place in its trip, from 0."}

driven_runs:
  description: The stops of each departure that was driven, and those of them that were served and skipped.
  stored: lake
  columns: {run: *run, party: *party, stops: *count, served: *count, skipped: *count}

ping_minutes:
  description: The minutes in which the feed was heard.
  stored: lake
  columns:
    minute: {type: bigint, required: true, description: Counted from 1970.}
    vehicles: *count

stand_distances:
  description: The stands that begin at each distance from the nearest stop.
  stored: lake
  columns:
    metres: {type: bigint, required: true, unit: m, description: The distance.}
    stands: *count

off_trip:
  description: The moves outside all trips, by the trip that they name. Those inside trips are counted under -2.
  stored: lake
  columns: {named: *trip, moves: *count}

symptoms:
  description: Each route's stop visits, trips and pings, counted as wayline.transit.visits.symptoms explains.
  stored: lake
  columns: {
    route_id: *route, passed: *count, timed: *count, impossible: *count, backwards: *count, too_fast: *count,
    starts: *count, early: *count, trips: *count, inferred: *count, not_due: *count, borrowed: *count,
    off_clock: *count, pings: *count, near_pings: *count}

ping_counts:
  description: Each partition's pings and trips, as the last gate counts them.
  stored: lake
  columns: {
    pings: *count, repeated_pings: *count, scheduled_pings: *count, near_route_pings: *count, trips: *count,
    incomplete_trips: *count}
