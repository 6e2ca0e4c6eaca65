"""Starts and stops the embedded PostgreSQL, Spark and Airflow of one home."""
