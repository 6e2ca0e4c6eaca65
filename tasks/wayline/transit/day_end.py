"""When a service date is over."""

from datetime import UTC, datetime, timedelta

from wayline.gtfs.service_day import day_origin
from wayline.orchestration.dates import day_start
from wayline.pipeline.run import Run
from wayline.transit.reference import reference_of
from wayline.transit.settings import Settings


def service_end(run: Run[Settings]) -> datetime:
    """The end of the run's last date, or of its last trip if that is later, plus the schedule's delay."""
    assert run.period
    day, schedule = run.period[1], run.dataset.schedule
    end = day_start(day + timedelta(1), run.dataset.zone)
    if (feed := reference_of(run).schedule.feed_on(day)) and len(trips := feed.trips_on(day)):
        end = max(end, datetime.fromtimestamp(day_origin(day, feed.timezone) + int(trips["end_s"].max()), UTC))
    return end + timedelta(minutes=schedule.delay_minutes if schedule else 0)
