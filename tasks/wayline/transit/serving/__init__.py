"""Predictions made live from the collector's store, and served as GTFS-Realtime."""
