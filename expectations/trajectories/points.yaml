# Checks on each cleaned fix.
meta: {gate: gate_clean, table: points}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: fix_longitudes}
    kwargs: {column: lon, min_value: -180, max_value: 180}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: fix_latitudes}
    kwargs: {column: lat, min_value: -90, max_value: 90}
    severity: critical
