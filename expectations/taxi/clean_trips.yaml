# Checks on each cleaned trip.
meta: {gate: gate_clean, table: clean_trips}
expectations:
  - type: expect_column_values_to_not_be_null
    meta: {name: request_times}
    kwargs: {column: request_time}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: party_sizes}
    kwargs: {column: passengers, min_value: 1, max_value: 100}
    severity: critical
  - type: expect_column_pair_values_a_to_be_greater_than_b
    meta: {name: trips_end_after_start}
    kwargs: {column_A: dropoff_time, column_B: time, or_equal: true, ignore_row_if: either_value_is_missing}
    severity: critical
