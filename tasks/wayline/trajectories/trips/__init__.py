"""The travel between stays: trips, legs and modes."""
