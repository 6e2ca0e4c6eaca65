# Takes the demo's synthetic buses as a live feed. Run `./wayline demo` first.
name: live-buses
kind: transit
source: {live: true}
gtfs: $WAYLINE_HOME/demo/gtfs.zip
predictions: true
# schedule: 5m    # Refreshes the current day while the services are up.
