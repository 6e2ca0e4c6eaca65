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
    meta: {name: usual_near_route}
    description: The share of scheduled trips' pings that lie within the buffer of their route.
    kwargs: {column: near_route_share, min_value: 0.85}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: complete_trips}
    description: The share of trips that lack many of their reports.
    kwargs: {column: incomplete_trip_share, max_value: 0.25}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: times_in_order}
    description: Stop times never run backwards within a trip.
    kwargs: {column: backward_times, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: stops_timed}
    description: The share of stops between a trip's first and last ping that have times.
    kwargs: {column: timed_stop_share, min_value: 0.9}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: stops_in_tiles}
    description: The share of stop visits that lie in no tile.
    kwargs: {column: outside_tiles_share, max_value: 0.5}
    severity: critical
