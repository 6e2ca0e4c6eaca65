# Checks on routing and on the simulated scenarios.
meta: {gate: gate_results}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: outside_tiles}
    description: The share of trips with an end in no tile.
    kwargs: {column: outside_tiles_share, max_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: on_network}
    description: The share of trips that no scenario is offered, for lack of a place on the roads or of a route.
    kwargs: {column: unroutable_share, max_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: usual_on_network
      says: "{share} of the trips have no place or no route on the roads, so no scenario was offered them."
    description: The share of trips that no scenario is offered, for lack of a place on the roads or of a route.
    kwargs: {column: unroutable_share, max_value: 0.1}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: travel_time_error
      says: "The simulated travel times are typically {number}% off the recorded ones."
    description: The median error of travel times, in percent, on trips left out of the fit.
    kwargs: {column: travel_time_error_pct, max_value: 35}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: seats}
    description: No taxi carries more people than it has seats.
    kwargs: {column: over_seats, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: one_place}
    description: No taxi is in two places at once.
    kwargs: {column: two_places, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: road_speed}
    description: No taxi is faster than the roads allow.
    kwargs: {column: too_fast, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: limits}
    description: No rider waits or is delayed past the limits.
    kwargs: {column: broken_limits, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: no_request_lost}
    description: Every request is served or marked unserved.
    kwargs: {column: lost_requests, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: no_request_twice}
    description: No request is served twice.
    kwargs: {column: repeated_requests, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: no_foresight}
    description: No taxi sets off for a request that has not been made.
    kwargs: {column: foreseen, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: fleet_found
      says: "No fleet that was tried served the share that was asked for. Allow a longer wait, or ask for less."
    description: Searches in which no fleet served the share that was asked for. Allow a longer wait, or ask for less.
    kwargs: {column: fleets_not_found, max_value: 0}
    severity: warning
