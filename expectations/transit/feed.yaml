# Checks on a live feed, for the service dates that are still open. They come first, since a silent feed has no rows.
meta: {gate: ingest}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: feed_alive}
    description: The seconds of scheduled service since the last ping.
    kwargs: {column: silent_s, max_value: 900}
    severity: critical
