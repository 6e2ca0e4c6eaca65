# Checks on a transit feed against its schedule.
meta: {gate: gate_clean}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: trips_in_gtfs}
    description: The share of trips that the GTFS has.
    kwargs: {column: trips_in_gtfs_share, min_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: usual_trips_in_gtfs}
    description: The share of trips that the GTFS has.
    kwargs: {column: trips_in_gtfs_share, min_value: 0.95}
    severity: warning
