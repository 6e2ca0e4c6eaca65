"""Makes the timetable known to Airflow."""

from airflow.plugins_manager import AirflowPlugin

from wayline.orchestration.timetable import LocalDays


class Timetables(AirflowPlugin):
    name = "wayline_timetable"
    timetables = [LocalDays]  # noqa: RUF012
