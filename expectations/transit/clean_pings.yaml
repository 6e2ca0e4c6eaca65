# Checks on each cleaned ping.
meta: {gate: gate_clean, table: clean_pings}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: ping_longitudes}
    kwargs: {column: lon, min_value: -180, max_value: 180}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: ping_latitudes}
    kwargs: {column: lat, min_value: -90, max_value: 90}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: reported_speeds
      says: "Some speeds in the feed ({number}) are impossible. They may be in another unit."
    description: The speeds that the feed reports. Others are in another unit, or stand for an unknown speed.
    kwargs: {column: speed_mps, min_value: 0, max_value: 125}
    severity: warning
