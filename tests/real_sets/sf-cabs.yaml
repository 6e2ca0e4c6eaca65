# 67 San Francisco cabs over 25 days (Cabspotting), in H3 cells.
name: sf-cabs
kind: trajectories
timezone: America/Los_Angeles
source: {path: ../../../shared/data/sf-cabs/points.parquet}
cleaning: {max_speed_mps: 60}
stays: {radius_m: 200, min_minutes: 10}
tiles: {h3: 8}
time_slots: {window: 1h}
