# Checks on stays.
meta: {gate: gate_results}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: unique_stays}
    description: An object starts one stay at a time.
    kwargs: {column: repeated_stays, max_value: 0}
    severity: critical
