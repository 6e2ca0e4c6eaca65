# Phone traces from Statistics Netherlands and Utrecht University, with the participants' own labels.
name: diaries
kind: trajectories
timezone: Europe/Amsterdam
source: {path: ../../../shared/data/diaries/*.csv.gz, keep_columns: [stop, mode]}
tiles: {h3: 8}
