# A third of Manhattan's yellow-cab demand on a Friday morning, under both policies.
name: nyc
kind: taxi
timezone: America/New_York
source: {path: ../../../shared/data/nyc-taxi/2013-03-01_morning.csv.gz}
roads: ../../../shared/data/osm/manhattan.osm.pbf
travel_time_factor: auto
scenarios:
  - {name: pooled, policy: optimal, taxis: 1000, capacity: 4, max_wait_s: 420, max_delay_s: 840}
  - {name: baseline, policy: greedy, taxis: 1000, capacity: 4, max_wait_s: 420, max_delay_s: 840, candidates: 10}
