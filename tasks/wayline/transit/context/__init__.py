"""Each ping's trip, stop, street and intersection."""
