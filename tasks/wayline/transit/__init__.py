"""Transit datasets: vehicle positions set against a GTFS schedule."""
