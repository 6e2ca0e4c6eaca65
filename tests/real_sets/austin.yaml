# Austin's buses on four days, with a ping every 2 or 10 minutes. The clocks changed on 2015-03-08.
name: austin
kind: transit
source:
  path: ../../../shared/data/austin/positions
gtfs: ../../../shared/data/austin/gtfs.zip
