"""The speed of each street, from a table of measured ones or from the durations of trips."""
