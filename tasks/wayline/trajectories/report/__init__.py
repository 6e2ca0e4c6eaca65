"""Trajectories in the reports on a date, a range of dates and a person."""
