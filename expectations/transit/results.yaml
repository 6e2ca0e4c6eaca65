# Checks on contextualized pings.
meta: {gate: gate_results}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: no_ping_lost}
    description: Every cleaned ping must come out with its context.
    kwargs: {column: pings_lost, min_value: 0, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: unique_pings}
    description: A vehicle has one ping for each instant.
    kwargs: {column: repeated_pings, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: near_route}
    description: The share of scheduled trips' pings that lie within the buffer of their route.
    kwargs: {column: near_route_share, min_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: usual_near_route
      says: "Only {share} of the positions lie near the route of their trip."
    description: The share of scheduled trips' pings that lie within the buffer of their route.
    kwargs: {column: near_route_share, min_value: 0.85}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: complete_trips
      says: "{share} of the trips lack many of their reports."
    description: The share of trips that lack many of their reports.
    kwargs: {column: incomplete_trip_share, max_value: 0.25}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: times_in_order}
    description: Stop times never run backwards within a trip.
    kwargs: {column: backward_times, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: stops_timed
      says: "Only {share} of the stops that vehicles passed could be given a time."
    description: The share of stops between a trip's first and last ping that have times.
    kwargs: {column: timed_stop_share, min_value: 0.9}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: stops_in_tiles}
    description: The share of stop visits that lie in no tile.
    kwargs: {column: outside_tiles_share, max_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: trips_found
      says: "Only {share} of the driving belongs to a trip. The timetable may lack routes, or be for another period."
    description: >-
      The share of moves that belong to a trip. If it is low, the GTFS may lack routes that these vehicles run, or be
      for another period.
    kwargs: {column: in_trip_share, min_value: 0.5}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: trip_ends_timed
      says: "Only {share} of the trips have a time at their last stop."
    description: >-
      The share of finished trips with a time at their last stop. If it is low, the feed probably drops a vehicle
      before the terminal, or the GTFS has that stop in another place.
    kwargs: {column: timed_end_share, min_value: 0.6}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: early_departures
      says: >-
        {share} of the trips left their first stop over 5 minutes early, so the timetable may not be the one in force.
    description: >-
      The share of trips that leave their first stop over 5 minutes early. Such departures are often moves to a
      layover spot, or show that the GTFS is not the timetable in force.
    kwargs: {column: early_start_share, max_value: 0.05}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: possible_speeds
      says: "{share} of the stop times are withheld, since no vehicle could have made them."
    description: >-
      The share of stop times that are withheld, since the vehicle would have been too fast or on two trips at once. The
      likely causes are positions with wrong times, and stops or shapes in the wrong place.
    kwargs: {column: impossible_speed_share, max_value: 0.02}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: fleet_clock
      says: >-
        Most trips are {minutes} minutes off the timetable, which points to a wrong clock, so their delays are
        withheld.
    description: The delay, in seconds, that three quarters of all trips have. Beyond these limits it is withheld.
    kwargs: {column: clock_offset_s, min_value: -300, max_value: 1500}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: shapes_fit_stops
      says: "Some shapes in the GTFS ({number}) do not follow their stops, and were turned round or replaced."
    description: >-
      The number of shapes that do not follow their trips' stops. Each was turned round, or else replaced by a
      corridor through the stops.
    kwargs: {column: unfit_shapes, max_value: 0}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: inferred_trips
      says: "{share} of the trips were told by position and time alone, so some may be taken for others."
    description: The share of trips that were told by position and time alone.
    kwargs: {column: inferred_trip_share, max_value: 0.2}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: trips_due
      says: >-
        {share} of the trips are not in the timetable for their date. Its calendar may have run out, or lack a
        holiday.
    description: >-
      The share of trips that the GTFS does not schedule on this date. If it is high, its calendar has probably run
      out, or lacks a holiday.
    kwargs: {column: not_due_share, max_value: 0.1}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: other_clocks
      says: >-
        The delays of some trips ({number}) are withheld, since their route or vehicle is off the timetable all day.
    description: The trips whose delays are withheld, since their route or vehicle is off the timetable all day.
    kwargs: {column: off_clock_trips, max_value: 0}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: routes_near_route
      says: "On one route, only {share} of the positions lie near its path."
    description: On the worst route, the share of pings that lie within its buffer.
    kwargs: {column: route_near_route_share, min_value: 0.5}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: routes_timed
      says: "On one route, only {share} of the stops that vehicles passed could be given a time."
    description: On the worst route, the share of stops between a trip's first and last ping that have times.
    kwargs: {column: route_timed_stop_share, min_value: 0.6}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: routes_possible_speeds
      says: "On one route, {share} of the stop times are withheld as impossible."
    description: On the worst route, the share of stop times that are withheld as impossible.
    kwargs: {column: route_impossible_speed_share, max_value: 0.1}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: routes_early_departures
      says: "On one route, {share} of the trips left their first stop over 5 minutes early."
    description: On the worst route, the share of trips that leave their first stop over 5 minutes early.
    kwargs: {column: route_early_start_share, max_value: 0.5}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: no_run_too_fast}
    description: No published way from stop to stop is driven faster than the vehicle can go.
    kwargs: {column: too_fast_runs, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: times_from_own_pings}
    description: No trip has its times from the pings of another lap.
    kwargs: {column: borrowed_times, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: cancelled_or_delivered}
    description: No trip is both cancelled and delivered.
    kwargs: {column: cancelled_and_delivered, max_value: 0}
    severity: critical
