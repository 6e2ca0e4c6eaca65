# Six days of commuter rail near San Francisco, without vehicle ids. Half of the rows repeat an old position.
name: caltrain
kind: transit
source:
  path: ../../../shared/data/caltrain/positions.csv.gz
gtfs: ../../../shared/data/caltrain/gtfs.zip
