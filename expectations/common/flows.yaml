# Checks on tiles, flows and motifs, with which every kind of dataset ends.
meta: {gate: gate_results}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: flows_add_up}
    description: Outflows, inflows and motifs must each add up to the moves.
    kwargs: {column: moves_unaccounted, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: usual_outside_tiles
      says: "{share} of the stays or trips lie in no tile, and so are in no flow."
    description: The share of stays, or of trips, that lie in no tile.
    kwargs: {column: outside_tiles_share, max_value: 0.2}
    severity: warning
