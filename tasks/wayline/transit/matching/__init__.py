"""Matches each vehicle's whole day to the schedule. docs/matching.md gives the method."""
