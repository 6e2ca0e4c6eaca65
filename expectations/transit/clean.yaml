# Checks on a transit feed against its schedule.
meta: {gate: gate_clean}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: trips_in_gtfs}
    description: The share of trips that the GTFS has.
    kwargs: {column: trips_in_gtfs_share, min_value: 0.5}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: usual_trips_in_gtfs
      says: "The timetable has only {share} of the trips that the feed names."
    description: The share of trips that the GTFS has.
    kwargs: {column: trips_in_gtfs_share, min_value: 0.95}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: feed_gaps
      says: "The feed was silent for {minutes} minutes of scheduled service."
    description: The most seconds of scheduled service for which a live feed sent no ping.
    kwargs: {column: longest_silence_s, max_value: 900}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: usual_edge_reject_share
      says: "The collector rejected {share} of the rows that it received."
    description: The share of rows that the collector rejected, duplicates aside. See collected_rejects.
    kwargs: {column: edge_reject_share, max_value: 0.1}
    severity: warning
  - type: expect_column_values_to_be_between
    meta: {name: schedule_usable}
    description: The share of the GTFS's stop times that had to be set aside.
    kwargs: {column: broken_schedule_share, max_value: 0.1}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: schedule_rows
      says: "The GTFS has broken rows ({number}), which were set aside or used in part."
    description: The number of broken rows in the GTFS, which were set aside or used in part.
    kwargs: {column: broken_schedule_rows, max_value: 0}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: fresh_fixes
      says: >-
        In {share} of moves the position had frozen, so stop times are less certain and short dwells cannot be seen.
    description: >-
      The share of moves that catch up with a frozen position. The feed probably gives the time of the poll and not of
      the fix, so stop times are less certain, and short dwells cannot be seen.
    kwargs: {column: frozen_fix_share, max_value: 0.01}
    severity: warning
