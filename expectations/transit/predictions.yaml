# Checks on the predictions of a dataset that has some, wayline's or the agency's.
meta: {gate: predict}
expectations:
  - type: expect_column_values_to_be_between
    meta: {name: predictions_in_order}
    description: wayline's times lie after their moment and within their interval, and rise along each trip.
    kwargs: {column: disordered_predictions, max_value: 0}
    severity: critical
  - type: expect_column_values_to_be_between
    meta:
      name: arrivals_predicted
      says: "Only {share} of the arrivals were predicted."
    description: The share of the timed arrivals for which wayline had a prediction.
    kwargs: {column: predicted_share, min_value: 0.7}
    severity: warning
  - type: expect_column_values_to_be_between
    meta:
      name: trip_updates_in_gtfs
      says: "Only {share} of the agency's trip updates name a trip and a stop of the GTFS."
    description: The share of the agency's trip updates that name a trip and a stop of the GTFS.
    kwargs: {column: known_update_share, min_value: 0.8}
    severity: warning
