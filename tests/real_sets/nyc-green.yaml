# A month of green cabs, with zone ids and no coordinates. Try it with --date 2025-11-05.
name: nyc-green
kind: taxi
timezone: America/New_York
source: {path: ../../../shared/data/nyc-taxi/green_tripdata_2025-11.parquet}
roads: ../../../shared/data/osm/manhattan.osm.pbf
tiles: {path: ../../../shared/data/nyc-taxi/taxi_zones.zip, id_column: LocationID}
quality: {checks: {on_network: {max_value: 0.95}}}  # Most green cabs leave Manhattan, whose roads these are.
scenarios:
  - {name: pooled, policy: optimal, taxis: 60}
