# Checks on each cleaned move, where the source gives moves.
meta: {gate: gate_clean, table: links}
expectations:
  - type: expect_column_pair_values_a_to_be_greater_than_b
    meta: {name: moves_end_after_start}
    kwargs: {column_A: arrival_time, column_B: departure_time, or_equal: true}
    severity: critical
  - type: expect_spans_to_not_overlap
    meta: {name: moves_apart}
    description: An object makes one move at a time.
    kwargs: {key: [object_id], start: departure_time, end: arrival_time}
    severity: critical
