"""Road graphs and routing, on OSRM."""
