# The tables of a taxi dataset. wayline/tables/contract.py explains the keys.

rides:
  description: What became of each request in each scenario, on the date of the request.
  key: [scenario, request_id]
  ordered: [[request_time, pickup_time], [pickup_time, dropoff_time]]
  columns:
    scenario: {type: text, required: true, description: Name of the scenario.}
    request_id:
      type: text
      required: true
      description: The trip's file id and row; for a split party, also the number of the part.
    status: {type: text, required: true, description: served or unserved.}
    taxi_id: {type: text, description: The simulated taxi.}
    passengers: {type: integer, required: true, min: 1, description: Seats taken.}
    request_time:
      type: timestamptz
      required: true
      description: The recorded request, or else the recorded pickup. One that was rounded is drawn within its bounds.
    pickup_time: {type: timestamptz, description: The simulated pickup.}
    dropoff_time: {type: timestamptz, description: The simulated drop-off.}
    pickup_lon:
      type: double precision
      required: true
      unit: degrees
      description: Longitude of the pickup, on the road.
    pickup_lat:
      type: double precision
      required: true
      unit: degrees
      description: Latitude of the pickup, on the road.
    dropoff_lon:
      type: double precision
      required: true
      unit: degrees
      description: Longitude of the drop-off, on the road.
    dropoff_lat:
      type: double precision
      required: true
      unit: degrees
      description: Latitude of the drop-off, on the road.
    direct_s:
      type: double precision
      required: true
      unit: s
      description: Time of the fastest route, with the travel time factor of the request's hour.
    direct_m: {type: double precision, required: true, unit: m, description: Length of that route.}
    wait_s: {type: double precision, unit: s, description: Pickup minus request.}
    delay_s: {type: double precision, unit: s, description: Drop-off minus request minus direct_s.}
    shared: {type: boolean, description: Whether another request was on board for part of the way.}
    split: {type: boolean, required: true, description: Whether the party was too large for one taxi.}
    sampled:
      type: boolean
      required: true
      description: Whether a place was drawn from the roads of a zone, of which the trip gave the id or the centre.
    source_file_id: {type: bigint, required: true, description: The input file of the row. See day_inputs.}
    source_row:
      type: bigint
      required: true
      description: Line number in a text file, counting the header; otherwise the record number, from 1.
    extra: {type: jsonb, description: "The columns named in source.keep_columns, as text."}
    geom: {type: geometry, computed: true, description: "Geometry in EPSG:4326."}

taxi_legs:
  description: Everything that the simulated taxis drove.
  key: [scenario, taxi_id, leg]
  ordered: [[start_time, end_time]]
  columns:
    scenario: {type: text, required: true, description: Name of the scenario.}
    taxi_id: {type: text, required: true, description: The simulated taxi.}
    leg: {type: integer, required: true, description: "Number of the leg in the taxi's day, from 1."}
    start_time: {type: timestamptz, required: true, description: When the taxi set off.}
    end_time: {type: timestamptz, required: true, description: "When it arrived, or was diverted."}
    purpose: {type: text, required: true, description: "Where it was heading: pickup, dropoff or rebalance."}
    passengers: {type: integer, required: true, min: 0, description: People on board.}
    diverted: {type: boolean, required: true, description: Whether a new plan cut the leg short.}
    distance_m: {type: double precision, required: true, unit: m, min: 0, description: Metres driven.}
    from_lon: {type: double precision, required: true, unit: degrees, description: Longitude of the start.}
    from_lat: {type: double precision, required: true, unit: degrees, description: Latitude of the start.}
    to_lon: {type: double precision, required: true, unit: degrees, description: Longitude of the end.}
    to_lat: {type: double precision, required: true, unit: degrees, description: Latitude of the end.}
    geom: {type: geometry, required: true, description: "Geometry in EPSG:4326."}

dispatch_batches:
  description: Each batch that had requests to decide.
  key: [scenario, batch_time]
  columns:
    scenario: {type: text, required: true, description: Name of the scenario.}
    batch_time: {type: timestamptz, required: true, description: Simulated time of the decision.}
    requests: {type: integer, required: true, description: "Requests considered, new and waiting."}
    assigned: {type: integer, required: true, description: Requests given a taxi.}
    compute_s:
      type: double precision
      required: true
      unit: s
      description: Real seconds that the decision took, routing included.

scenario_results:
  description: Each scenario's figures for each date.
  key: [scenario]
  columns:
    scenario: {type: text, required: true, description: Name of the scenario.}
    policy: {type: text, required: true, description: Its dispatch policy.}
    taxis: {type: integer, required: true, description: Size of the fleet.}
    capacity: {type: integer, required: true, description: Seats in a taxi.}
    seeds_low: {type: integer, description: "For a fleet that was sized, the smallest answer with three seeds."}
    seeds_high: {type: integer, description: The largest. Null if no fleet was found with one of them.}
    taxis_low: {type: integer, description: The smallest answer if travel times are also varied within their error.}
    taxis_high: {type: integer, description: "The largest, for which parties of unknown size are of the usual ones."}
    trips: {type: bigint, description: Trips that were offered. A large party makes several requests.}
    trips_served: {type: bigint, description: Those whose whole party was served.}
    never_offered: {type: bigint, description: The other trips of the date. See taxi_demand.}
    requests: {type: bigint, required: true, description: Requests made.}
    served: {type: bigint, required: true, description: Requests served.}
    served_share: {type: double precision, min: 0, max: 1, description: Their share of the requests.}
    wait_mean_s: {type: double precision, unit: s, description: Mean of pickup minus request.}
    wait_median_s: {type: double precision, unit: s, description: Its median.}
    wait_p90_s: {type: double precision, unit: s, description: Its 90th percentile.}
    delay_mean_s: {type: double precision, unit: s, description: Mean of drop-off minus request minus direct time.}
    extra_in_car_mean_s:
      type: double precision
      unit: s
      description: Mean of drop-off minus pickup minus direct time.
    pooled_share:
      type: double precision
      min: 0
      max: 1
      description: The share of served requests that shared a taxi.
    occupancy: {type: double precision, description: "Passengers on board, averaged over the loaded distance."}
    loaded_km: {type: double precision, unit: km, description: Driven with someone on board.}
    empty_km: {type: double precision, unit: km, description: Driven empty.}
    direct_km: {type: double precision, unit: km, description: The direct routes of the served requests.}
    driven_error_km: {type: double precision, unit: km, description: The standard error of all that was driven.}
    saved_error_km: {type: double precision, unit: km, description: That of saved_km.}
    unpooled_taxis: {type: integer, description: The fleet of the simulation without pooling. A trial has none.}
    unpooled_km:
      type: double precision
      unit: km
      description: What that fleet drives for the served requests, loaded and empty.
    saved_km:
      type: double precision
      unit: km
      description: unpooled_km minus all that was driven. In a row without unpooled_km, direct_km stands for it.
    batch_s:
      type: double precision
      required: true
      unit: s
      description: Time between batches, and so the deadline of each.
    compute_p99_s: {type: double precision, unit: s, description: 99th percentile of dispatch_batches.compute_s.}
    matrix_error_mean_s:
      type: double precision
      unit: s
      description: Mean absolute error of the matrix that decisions used, against exact routes.
    matrix_error_p90_s: {type: double precision, unit: s, description: Its 90th percentile.}
    max_wait_s: {type: double precision, unit: s, description: The limit on the wait.}
    max_delay_s: {type: double precision, unit: s, description: The limit on the delay.}
    boarding_s: {type: double precision, unit: s, description: Time spent at each pickup.}
    seed: {type: bigint, description: The seed of the starting places.}
    worst_hour: {type: integer, description: The local hour whose requests were served least often.}
    worst_hour_share: {type: double precision, description: The share of them that was served.}
    sweep: {type: text, description: The item of the dataset file that the scenario comes from.}
    sizes:
      type: text
      description: For a trial of a fleet size, the name of the answer, which is one of the trials.
    serve: {type: double precision, description: "For a trial, the share of requests that the fleet was to serve."}
    every_hour: {type: boolean, description: "For a trial, whether it was to do so in every hour."}
    settings: {type: jsonb, description: All its settings.}
    outdated:
      type: boolean
      description: Whether it is not known to be made from the trips and roads that the date has now.
    trips_hash: {type: text, description: See taxi_demand.}
    roads_hash: {type: text, description: See taxi_demand.}
    inputs_hash:
      type: text
      description: Of its trips, roads, settings and code. While that stays the same, it is not simulated again.

taxi_demand:
  description: What the scenarios of each date are made from.
  headline: false
  columns:
    trips:
      type: bigint
      description: Trips that can be driven on the roads. Null if the run had no scenarios.
    parties_assumed: {type: bigint, description: "Those whose party size was missing or implausible, and was taken as 1."}
    places_drawn: {type: bigint, description: Those with an end that was drawn within a zone.}
    times_drawn: {type: bigint, description: "Those whose request was rounded, and was drawn within its bounds."}
    rounded_to_s: {type: integer, unit: s, description: The step of that rounding.}
    never_offered:
      type: bigint
      description: The other trips of the date, which lack a place on the roads, a route or times in order.
    offered_time_share: {type: double precision, description: The offered trips' share of the recorded time of all.}
    time_scale_low: {type: double precision, description: "The least that driving may take, over what the factors give."}
    time_scale_high: {type: double precision, description: The most.}
    minimum_fleet:
      type: integer
      description: The fewest taxis that serve every trip alone and without a wait, if all are known ahead.
    trips_hash: {type: text, description: A hash of the cleaned trips.}
    roads_hash: {type: text, description: "A hash of the roads, the routed trips and the travel time factors."}

travel_time_factors:
  description: How much longer trips take than OSRM's free-flow time.
  key: [hour]
  headline: false
  columns:
    hour: {type: integer, required: true, description: "Local hour, 0 to 23."}
    factor: {type: double precision, required: true, description: Real time over free-flow time.}
    trips_fitted:
      type: bigint
      required: true
      description: Trips of this hour in the fit. An hour with few borrows from the others.
    trips_held_out:
      type: bigint
      required: true
      description: Trips left out of the fit, on which the errors are measured.
    mae_s: {type: double precision, unit: s, description: Mean absolute error of the calibrated time.}
    median_abs_pct_error:
      type: double precision
      description: Median absolute error, as a percentage of the real time.
    free_flow_mae_s: {type: double precision, unit: s, description: "Mean absolute error of OSRM's own time."}

driving_speeds:
  description: The speeds that the date's scenarios drive at. A date without rows has OSRM's own.
  key: [link_id]
  headline: false
  columns:
    link_id:
      type: text
      required: true
      description: The OpenStreetMap ids of the way, of the link's first node and of its last, joined by colons.
    speed_mps:
      type: double precision
      required: true
      unit: m/s
      min: 0
      description: The speed between signals and turns. Divide it by the hour's factor in travel_time_factors.

clean_trips:
  description: The trips that cleaning keeps.
  stored: lake
  columns:
    object_id: {type: text, required: true, description: "The trip's id, made of its file and row."}
    time: {type: timestamptz, required: true, description: "The pickup, or else the request."}
    pickup_zone: {type: text, description: The zone of a pickup without a position.}
    dropoff_zone: {type: text, description: The zone of a drop-off without a position.}
    pickup_time: {type: timestamptz, description: When the real trip began.}
    dropoff_time: {type: timestamptz, description: When it ended.}
    <<: &trip
      request_time: {type: timestamptz, description: When the taxi was asked for.}
      duration_s: {type: double precision, unit: s, description: "How long it took: as stated, and once routed as known."}
      party_assumed: {type: boolean, required: true, description: Whether the source gave no usable party.}
      pickup_lon: {type: double precision, unit: degrees, description: Longitude of the pickup.}
      pickup_lat: {type: double precision, unit: degrees, description: Latitude of the pickup.}
      dropoff_lon: {type: double precision, unit: degrees, description: Longitude of the drop-off.}
      dropoff_lat: {type: double precision, unit: degrees, description: Latitude of the drop-off.}
      passengers: {type: bigint, required: true, description: The party.}
      source_file_id: {type: bigint, required: true, description: The input file.}
      source_row: {type: bigint, required: true, description: The line or record in it.}
      extra: {type: jsonb, description: The columns named in source.keep_columns.}

routed_trips:
  description: The trips that can be driven, with their ends on the roads.
  stored: lake
  columns:
    <<: *trip
    trip_id: {type: text, required: true, description: The object_id in clean_trips.}
    sampled: {type: boolean, required: true, description: Whether an end was drawn within its zone.}
    earliest_s: {type: double precision, required: true, unit: s, description: "The earliest request time, since 1970."}
    latest_s: {type: double precision, required: true, unit: s, description: The latest. They differ if it was rounded.}
    free_flow_s: {type: double precision, required: true, unit: s, description: OSRM's time for the direct route.}
    direct_m: {type: double precision, required: true, unit: m, description: The length of that route.}
