"""GTFS schedules. DAG parsing imports `files` from here, so this module imports nothing."""
