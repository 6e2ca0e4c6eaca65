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
  - type: expect_column_values_to_be_between
    meta: {name: schedule_usable}
    description: The share of the GTFS's stop times that had to be set aside.
    kwargs: {column: broken_schedule_share, max_value: 0.1}
    severity: critical
  - type: expect_column_values_to_be_between
    meta: {name: schedule_rows}
    description: The number of broken rows in the GTFS, which were set aside or used in part.
    kwargs: {column: broken_schedule_rows, max_value: 0}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: fresh_fixes}
    description: >-
      The share of moves that catch up with a frozen position. The feed probably gives the time of the poll and not of
      the fix, so stop times are less certain, and short dwells cannot be seen.
    kwargs: {column: frozen_fix_share, max_value: 0.01}
    severity: warning
