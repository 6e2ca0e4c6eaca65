# Two Brooklyn buses, depot and dead runs included. The positions name neither route nor trip.
name: b63
kind: transit
source:
  path: ../../../shared/data/b63/positions.csv.gz
gtfs: ../../../shared/data/b63/gtfs.zip
