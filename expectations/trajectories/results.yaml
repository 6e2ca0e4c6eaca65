# Checks on stays.
meta: {gate: gate_results}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: unique_stays}
    description: An object starts one stay at a time.
    kwargs: {column: repeated_stays, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: possible_moves}
    description: Consecutive stays that are too far apart for the time between them. They make no move and no trip.
    kwargs: {column: impossible_moves, max_value: 0}
    severity: warning
