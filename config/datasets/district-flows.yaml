# Weekly flows of the demo's synthetic residents between districts, by day and night. Run `./wayline demo` first.
name: district-flows
kind: trajectories
timezone: America/New_York
source: $WAYLINE_HOME/demo/phones
stays: {method: robust, radius_m: 100, min_minutes: 20}
tiles: {path: $WAYLINE_HOME/demo/districts.geojson, id_column: id}
time_slots: {window: 1w}
categories:
  part: {of: time, spans: {night: {from: "22:00", to: "06:00"}, daytime: default}}
min_objects: 2
