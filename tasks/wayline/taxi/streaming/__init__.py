"""Dispatch from two live streams: collector, queue in PostgreSQL, state in Spark, dispatcher, PostGIS."""
