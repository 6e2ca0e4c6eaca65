"""The link with Airflow: building DAGs, and running them from the command line."""
