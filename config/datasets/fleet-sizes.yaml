# The smallest fleet for the demo's synthetic taxi trips, beside two others. Run `./wayline demo` first.
name: fleet-sizes
kind: taxi
timezone: America/New_York
source: $WAYLINE_HOME/demo/trips
roads: $WAYLINE_HOME/demo/streets.osm.pbf
tiles: {h3: 9}
scenarios:
  - {name: least, taxis: {serve: 0.95}, max_wait_s: 300, batch_s: 30}
  - {name: fleets, taxis: [30, 60], batch_s: 30}
