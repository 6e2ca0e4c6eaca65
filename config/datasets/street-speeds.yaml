# Speeds by street, from the demo's synthetic buses taken as any fleet. Run `./wayline demo` first.
name: street-speeds
kind: trajectories
timezone: America/New_York
source: $WAYLINE_HOME/demo/positions
roads: $WAYLINE_HOME/demo/streets.osm.pbf
fleet: true
