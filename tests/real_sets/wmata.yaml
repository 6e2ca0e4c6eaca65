# Five hours of three Metrobus routes in Washington, DC, as flattened GTFS-Realtime.
name: wmata
kind: transit
source:
  path: ../../../shared/data/wmata/positions.csv.gz
gtfs: ../../../shared/data/wmata/gtfs.zip
streets: {path: ../../../shared/data/wmata/streets.zip, name_column: FULLNAME}
