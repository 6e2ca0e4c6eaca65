# The same cabs in ZIP code areas, by week and by kind of day, withholding flows of fewer than three cabs.
name: sf-cabs-zip
kind: trajectories
timezone: America/Los_Angeles
source: {path: ../../../shared/data/sf-cabs/points.parquet}
publish_points: false
cleaning: {max_speed_mps: 60}
stays: {radius_m: 200, min_minutes: 10}
tiles: {path: ../../../shared/data/sf-cabs/zip_codes.geojson, id_column: zip}
time_slots: {window: 1w}
categories:
  day: {of: weekday, spans: {weekend: [sat, sun], weekday: default}}
min_objects: 3
