# Checks on stays, trips, legs and street passes.
meta: {gate: gate_results}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: unique_stays}
    description: An object starts one stay at a time.
    kwargs: {column: repeated_stays, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: one_thing_at_a_time}
    description: An object's stays and trips do not overlap, and neither do its legs or its street passes.
    kwargs: {column: overlaps, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: possible_legs}
    description: No leg is faster on average than its mode allows.
    kwargs: {column: fast_legs, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: legs_have_length}
    description: A leg gets somewhere.
    kwargs: {column: empty_legs, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: possible_moves
      says: "Some stays ({number}) are too far from the one before for the time between them, and make no trip."
    description: Consecutive stays that are too far apart for the time between them. They make no move and no trip.
    kwargs: {column: impossible_moves, max_value: 0}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: on_the_roads
      says: "Of the fixes of road travel, {share} are on no road of the map, and so in no street's speed."
    description: The share of the fixes of road travel that are off the network.
    kwargs: {column: off_network_share, max_value: 0.25}
    severity: warning
