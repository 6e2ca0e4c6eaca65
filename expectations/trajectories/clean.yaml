# Checks on cleaned points, stays or moves.
meta: {gate: gate_clean}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: in_tiles}
    description: The share of positions that lie in one of the tiles.
    kwargs: {column: in_tiles_share, min_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: tracking_coverage
      says: "People have a fix in only {share} of the hours, so most of their day is unknown."
    description: The share of the date's hours in which an object has a fix, on average.
    kwargs: {column: coverage, min_value: 0.1}
    severity: warning
