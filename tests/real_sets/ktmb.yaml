# Fifteen days of Malaysia's national railway. Its GTFS has no shapes, and a few broken rows.
name: ktmb
kind: transit
source:
  path: ../../../shared/data/ktmb/positions
gtfs: ../../../shared/data/ktmb/gtfs.zip
