"""When a service date is over."""

from datetime import UTC, datetime, timedelta

from wayline.runs.run import Run
from wayline.transit.open_days import ServiceHours
from wayline.transit.reference import reference_of
from wayline.transit.settings import Settings


def service_end(run: Run[Settings]) -> datetime:
    """The end of the run's last date, or of its last trip if that is later, plus the schedule's delay."""
    assert run.period
    schedule, hours = run.dataset.schedule, ServiceHours.of(reference_of(run).schedule, run.dataset.zone, run.period[1])
    return datetime.fromtimestamp(hours.end_s, UTC) + timedelta(minutes=schedule.delay_minutes if schedule else 0)
