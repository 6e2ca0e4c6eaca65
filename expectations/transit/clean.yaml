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
  - type: expect_column_values_to_be_between
    meta: {name: feed_gaps}
    description: The most seconds of scheduled service for which a live feed sent no ping.
    kwargs: {column: longest_silence_s, max_value: 900}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: usual_edge_reject_share}
    description: The share of rows that the collector rejected, duplicates aside. See collected_rejects.
    kwargs: {column: edge_reject_share, max_value: 0.1}
    severity: warning
