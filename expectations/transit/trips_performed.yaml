# Checks on the trips of each vehicle.
meta: {gate: gate_results, table: trips_performed}
expectations:
  - type: expect_spans_to_not_overlap
    meta: {name: one_trip_at_a_time}
    description: A vehicle's times rise through its whole day, from each trip's last to the next one's first.
    kwargs: {key: vehicle_id, start: first_time, end: last_time}
    severity: critical
