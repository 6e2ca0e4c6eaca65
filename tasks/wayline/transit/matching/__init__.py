"""Matches each vehicle's whole day to the schedule. docs/reference/transit.md gives the method."""
