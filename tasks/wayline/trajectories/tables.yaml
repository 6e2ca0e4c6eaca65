# The tables of a trajectories dataset. wayline/tables/contract.py explains the keys.

points:
  description: The cleaned fixes, unless publish_points is false.
  key: [object_id, time]
  columns:
    object_id: &object {type: text, required: true, description: The person or vehicle.}
    time: {type: timestamptz, required: true, description: When the fix was taken.}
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
    accuracy_m: {type: real, unit: m, description: "Accuracy as the source reported it, in metres."}
    invented:
      type: text
      values: [visit, activity, path]
      description: "Null for a recorded fix. From a Timeline: visit, activity, or path for a point whose time is estimated."
    source_file_id: {type: bigint, required: true, description: The input file of the row. See day_inputs.}
    source_row:
      type: bigint
      required: true
      description: Line number in a text file, counting the header; otherwise the record number, from 1.
    extra: {type: jsonb, description: "The columns named in source.keep_columns, as text."}
    geom: {type: geometry, computed: true, description: "Geometry in EPSG:4326."}

object_days:
  description: How well each object was tracked on each date, and how far it went.
  key: [object_id]
  columns:
    object_id: *object
    points: {type: bigint, required: true, description: Cleaned fixes.}
    first_time: {type: timestamptz, required: true, description: The first fix of the date.}
    last_time: {type: timestamptz, required: true, description: The last fix of the date.}
    coverage:
      type: double precision
      required: true
      min: 0
      max: 1
      description: The share of the date's hours that have a fix.
    longest_gap_s:
      type: double precision
      required: true
      unit: s
      description: The longest time without a fix, counting from and to midnight.
    distance_m:
      type: double precision
      unit: m
      description: The length of the trips that start on the date.
    radius_of_gyration_m:
      type: double precision
      required: true
      unit: m
      description: Root mean square distance of the date's fixes from their centre, without stray ones.
    x_m:
      type: double precision
      required: true
      unit: m
      description: That centre, in metres from the centre of the Earth towards longitude 0.
    y_m: {type: double precision, required: true, unit: m, description: "The same, towards longitude 90 east."}
    z_m: {type: double precision, required: true, unit: m, description: "The same, towards the north pole."}
    trips: {type: bigint, description: The trips that start on the date.}

trips:
  description: Travel between stays, or to or from where the trace is lost, on the date when it starts.
  key: [object_id, start_time]
  ordered: [[start_time, end_time]]
  working: [settled]
  columns:
    object_id: *object
    start_time: {type: timestamptz, required: true, description: Start of the trip.}
    end_time: {type: timestamptz, required: true, description: "End of the trip, on whatever date."}
    mode: {type: text, values: &modes [walk, bike, motor, air, unknown], description: The mode of most of its distance.}
    distance_m: &length {type: double precision, required: true, unit: m, min: 0, description: Length of the path.}
    gap_s:
      type: double precision
      required: true
      unit: s
      min: 0
      description: Seconds of silence, which the path crosses in a straight line.
    points: {type: bigint, required: true, description: "Fixes in the trip, with those at its ends."}
    from_stay: {type: boolean, required: true, description: "Whether it starts at a stay, and not where the trace is taken up."}
    to_stay: {type: boolean, required: true, description: "Whether it ends at a stay, and not where the trace is lost."}
    origin_lon: {type: double precision, required: true, unit: degrees, description: Longitude of its start.}
    origin_lat: {type: double precision, required: true, unit: degrees, description: Latitude of its start.}
    destination_lon: {type: double precision, required: true, unit: degrees, description: Longitude of its end.}
    destination_lat: {type: double precision, required: true, unit: degrees, description: Latitude of its end.}
    geom: &path {type: geometry, required: true, description: "Geometry in EPSG:4326."}
    basis: &basis
      type: text
      values: [observed, inferred]
      description: inferred if most of its time lies in silences, and otherwise observed.
    start_error_s:
      type: double precision
      unit: s
      min: 0
      description: For a trip somewhere within a silence, how much earlier or later it may have started; otherwise 0.
    road_distance_m:
      type: double precision
      unit: m
      min: 0
      description: The length of its street passes. Null without roads, or without road travel.
    unmatched_m:
      type: double precision
      unit: m
      min: 0
      description: The straight length of the road travel that is in no pass, because it is off the network or unrecorded.
    road_points: {type: bigint, min: 0, description: The fixes of its road travel.}
    off_network_points: {type: bigint, min: 0, description: Those of them that are on no road of the map.}

street_links:
  description: The directed links of the roads, each from one junction of an OpenStreetMap way to the next.
  stored: layer
  key: [link_id]
  working: [nodes, banned, is_closed, has_signal, rails_m, tram_stop_m]
  columns:
    link_id: &link
      type: text
      required: true
      description: The OpenStreetMap ids of the way, of the link's first node and of its last, joined by colons.
    way_id: &way {type: text, required: true, description: The OpenStreetMap way.}
    street_name: {type: text, description: "The way's name, or else its ref."}
    road_class: {type: text, required: true, description: The way's highway tag.}
    limit_mps: {type: double precision, unit: m/s, description: "The speed limit, if the way states one."}
    length_m: {type: double precision, required: true, unit: m, min: 0, description: Its length.}
    geom: *path

street_passes:
  description: Each link that a trip took, on the date when it entered the link.
  key: [object_id, enter_time]
  ordered: [[enter_time, exit_time]]
  working: [settled]
  columns:
    object_id: *object
    link_id: *link
    way_id: *way
    enter_time: {type: timestamptz, required: true, description: When it entered the link.}
    exit_time: {type: timestamptz, required: true, description: When it left the link.}
    distance_m:
      type: double precision
      required: true
      unit: m
      min: 0
      description: The length of the link, or of the part at which a match begins or ends.
    speed_mps:
      type: double precision
      unit: m/s
      min: 0
      max: 60
      description: Null unless the pass is timed, and so counts in street_speeds.
    at_stand: {type: boolean, required: true, description: "Whether its time holds a part of a stand, as for a passenger."}
    step_s: {type: double precision, required: true, unit: s, description: The longest time between the fixes around it.}
    confidence:
      type: double precision
      required: true
      min: 0
      max: 1
      description: The chance that the link was taken, as calibrated on synthetic drives.
    mode: {type: text, required: true, values: [bike, motor, unknown], description: "motor, bike or unknown."}
    trip_start_time: {type: timestamptz, required: true, description: The start_time of its trip.}
    geom: *path

legs:
  description: The parts of trips that are made in one mode, on the date of their trip.
  key: [object_id, start_time]
  ordered: [[start_time, end_time]]
  working: [settled]
  columns:
    object_id: *object
    start_time: {type: timestamptz, required: true, description: Start of the leg.}
    end_time: {type: timestamptz, required: true, description: End of the leg.}
    mode:
      type: text
      required: true
      values: *modes
      description: walk, bike, motor, air, or unknown where the fixes cannot show it.
    submode:
      type: text
      values: [run, bus, tram, metro, train, ferry]
      description: run; or with modes.ways, bus, tram, metro, train or ferry. Null where nothing shows one.
    confidence:
      type: double precision
      required: true
      min: 0
      max: 1
      description: The chance that the mode is right, as calibrated on labelled travel; 0 for unknown.
    distance_m: *length
    top_speed_mps:
      type: double precision
      unit: m/s
      description: The speed that is exceeded for a tenth of the time above walking pace; null unless it was seen to ride or run.
    trip_start_time: {type: timestamptz, required: true, description: The start_time of its trip.}
    geom: *path
    basis: *basis

given_stays:
  description: The cleaned rows of a source whose view is stays.
  key: [object_id, time]
  stored: lake
  columns:
    object_id: {type: text, required: true, description: Whose stay it is.}
    time: {type: timestamptz, required: true, description: When it began.}
    end_time: {type: timestamptz, required: true, description: When it ended.}
    lon: {type: double precision, unit: degrees, description: Its longitude.}
    lat: {type: double precision, unit: degrees, description: Its latitude.}
    tile_id: {type: text, description: "Its tile, if the source gives one."}

carry:
  description: Each object's state at the end of the date, from which the scan of the next date goes on.
  stored: lake
  # The state is that of the kernels in wayline.trajectories.stays, and the lists are the fixes that are yet to be judged.
  working: [
    start, last, count, x, y, z, dx, dy, dz, left, left_lon, left_lat, left_tile, unseen, lons, lats, times, accuracy_ms,
    strode, best, stated, spare_before, gap, gap_start, gap_end, pace, spare, sifted,
    ghost_x, ghost_y, ghost_z, ghost_time, trusted_from, step_x, step_y, step_z, step_us, jitter,
  ]
  columns:
    object_id: *object
    since: {type: double precision, description: The microsecond at which a journey that is under way began.}
    end: {type: double precision, description: Part of the robust method's state.}
    until: {type: double precision, description: Part of the robust method's state.}
    seen: {type: double precision, description: Part of the robust method's state.}
    weight: {type: double precision, description: Part of the robust method's state.}
