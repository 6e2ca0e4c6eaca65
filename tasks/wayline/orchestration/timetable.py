"""When a dataset's DAG runs by itself, and how a backfill divides into runs."""

from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from wayline.orchestration.dates import date_meant, day_start

CATCH_UP = timedelta(days=7)
"""Dates missed while Airflow was down get a run each. After a longer stop, the next run takes them all."""
# A refresh at midnight sharp would take the logical date that a backfill of that day needs.
REFRESH_OFFSET_S = 1


@dataclass
class LocalDays(Timetable):
    """A backfill has one run for each local date, also where nothing is scheduled."""

    zone: str
    daily: bool = False
    delay_minutes: float = 0
    refresh_minutes: int | None = None

    @property
    def summary(self) -> str:
        if self.refresh_minutes:
            return f"Every {self.refresh_minutes} min"
        return f"Daily, {self.zone}" if self.daily else "On request"

    def serialize(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(**data)

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        last = last_automated_data_interval and last_automated_data_interval.start
        if restriction.catchup and restriction.earliest and restriction.latest:
            day = self._date(last) + timedelta(1) if last else date_meant(restriction.earliest, self.zone)
            return self._run_for(day) if day <= date_meant(restriction.latest, self.zone) else None
        return self.next_run(last, datetime.now(UTC))

    def next_run(self, last: datetime | None, now: datetime) -> DagRunInfo | None:
        """The run that the schedule has next, after the one with the logical date `last`."""
        if self.refresh_minutes:
            step = self.refresh_minutes * 60
            tick = max(now.timestamp() // step, last.timestamp() // step + 1 if last else 0)
            return DagRunInfo.exact(pendulum.from_timestamp(tick * step + REFRESH_OFFSET_S))
        if not self.daily:
            return None
        ended = self._date(now - timedelta(minutes=self.delay_minutes)) - timedelta(1)
        if last and self._date(last) >= ended - CATCH_UP:
            return self._run_for(self._date(last) + timedelta(1))
        return self._run_for(ended)

    def _date(self, instant: datetime) -> date:
        return instant.astimezone(ZoneInfo(self.zone)).date()

    def _run_for(self, day: date) -> DagRunInfo:
        """The start is the run's logical date. Airflow shows that in the browser's zone, which is local or else UTC."""
        start = pendulum.instance(max(day_start(day, self.zone), day_start(day, "UTC")))
        end = pendulum.instance(day_start(day + timedelta(1), self.zone))
        return DagRunInfo(end + timedelta(minutes=self.delay_minutes), DataInterval(start, end))
