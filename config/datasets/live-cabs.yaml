# Dispatches live requests on the streets of the demo's synthetic city. Run `./wayline demo` first.
name: live-cabs
kind: taxi
timezone: America/New_York
source: {live: true}
roads: $WAYLINE_HOME/demo/streets.osm.pbf
travel_time_factor: 1.5
scenarios:
  - {name: pooled, taxis: 800}
