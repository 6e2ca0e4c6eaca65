"""Simulations of a date's demand."""
