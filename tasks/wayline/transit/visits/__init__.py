"""Arrival and departure at every stop. docs/stop-visits.md gives the method."""
