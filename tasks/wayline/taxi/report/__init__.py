"""Taxis in the reports on a date and on a range of dates."""
