"""Dataset files: their settings, their reading, and the list of those that have a DAG."""
