# The demo's synthetic buses, matched to their trips by position and time alone. Run `./wayline demo` first.
name: without-trip-ids
kind: transit
source: $WAYLINE_HOME/demo/positions
gtfs: $WAYLINE_HOME/demo/gtfs.zip
streets: $WAYLINE_HOME/demo/streets.osm.pbf
matching: {use_trip_ids: false}
