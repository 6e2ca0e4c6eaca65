"""Makes the timetable known to Airflow."""
