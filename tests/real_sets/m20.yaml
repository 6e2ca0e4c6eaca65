# One trip of Manhattan's M20, in local times, with streets from OpenStreetMap.
name: m20
kind: transit
source:
  path: ../../../shared/data/m20/positions.csv
gtfs: ../../../shared/data/m20/gtfs.zip
streets: ../../../shared/data/osm/manhattan.osm.pbf
