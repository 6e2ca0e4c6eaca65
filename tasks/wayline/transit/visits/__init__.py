"""Arrival and departure at every stop. docs/reference/transit.md gives the method."""
