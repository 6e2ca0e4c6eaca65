# Checks on each cleaned stay, where the source gives stays.
meta: {gate: gate_clean, table: given_stays}
expectations:
  - type: expect_column_pair_values_a_to_be_greater_than_b
    meta: {name: stays_end_after_start}
    kwargs: {column_A: end_time, column_B: time, or_equal: true}
    severity: critical
  - type: expect_spans_to_not_overlap
    meta: {name: stays_apart}
    description: An object is in one place at a time.
    kwargs: {key: [object_id], start: time, end: end_time}
    severity: critical
