"""Service dates that have not ended, and the instant as of which a run judges them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from time import time

import numpy as np
from pydantic import TypeAdapter

from wayline.datasets.settings import fingerprint
from wayline.geodesy import Flags, Ints
from wayline.gtfs.schedule import Schedule
from wayline.gtfs.service_day import day_origin
from wayline.runs.run import Note, Run
from wayline.transit.reference.loading import reference_of
from wayline.transit.settings import Settings

DAY_S = 86_400
LATE_RUNNING_S = 1800
"""A date stays open this long after its end."""
AS_OF = Note("as_of", TypeAdapter(int))
OPEN_DAYS = Note("open_days", TypeAdapter(list[date]))


@dataclass(frozen=True)
class ServiceHours:
    """When a date's trips are due out and due in, each sorted, in epoch seconds. There are none without a GTFS."""

    out_s: Ints
    in_s: Ints
    end_s: int
    """Midnight, or the end of the last trip if that is later."""

    @classmethod
    def of(cls, schedule: Schedule, zone: str, day: date) -> "ServiceHours":
        feed = schedule.feed_on(day)
        origin_s = day_origin(day, feed.timezone if feed else zone)
        spans = feed.trips_on(day)[["start_s", "end_s"]].to_numpy(np.int64) if feed else np.empty((0, 2), np.int64)
        out_s, in_s = np.sort(spans, axis=0).T + origin_s
        return cls(out_s, in_s, int(in_s.max(initial=origin_s + DAY_S)))

    def in_service(self, seconds: Ints) -> Flags:
        return np.searchsorted(self.out_s, seconds, "right") > np.searchsorted(self.in_s, seconds, "right")

    def start_after(self, second: int) -> bool:
        return bool(len(self.out_s) and self.out_s[0] > second)


def note_present(run: Run[Settings]) -> None:
    """Before the source is read. The run's later tasks all go by this instant."""
    run.save(AS_OF, int(time()))


def as_of_s(run: Run[Settings]) -> int:
    return run.load(AS_OF)


def open_among(run: Run[Settings], schedule: Schedule, days: Iterable[date]) -> dict[date, ServiceHours]:
    if not run.dataset.is_followed:
        return {}
    now_s, zone = as_of_s(run), run.dataset.zone
    hours = {day: ServiceHours.of(schedule, zone, day) for day in days if day_origin(day, zone) > now_s - 7 * DAY_S}
    return {day: own for day, own in hours.items() if now_s < own.end_s + LATE_RUNNING_S}


def awaits_service(run: Run[Settings], schedule: Schedule, day: date) -> bool:
    """Whether the date is open and its first trip is not yet due."""
    return any(hours.start_after(as_of_s(run)) for hours in open_among(run, schedule, [day]).values())


def mark_open(run: Run[Settings], schedule: Schedule) -> None:
    """Make the instant an input of each open date, so that scheduled runs take it up until one finds it ended."""
    in_run = [day for (day,) in run.database.execute("SELECT date FROM run_days WHERE run_id = %s", [run.id])]
    days, now_s = open_among(run, schedule, in_run), as_of_s(run)
    instant = datetime.fromtimestamp(now_s, UTC).isoformat()
    row = {"role": "as_of", "source_file": instant, "path": "", "sha256": fingerprint(instant)}
    run.add_days(days, [row["sha256"]] * len(days))
    for day in days.keys() & set(run.days()):
        run.write("day_inputs", day, [row | {"source_file_id": None, "rows": None, "notes": None}], part=2)
    run.save(OPEN_DAYS, list(days))


def open_days(run: Run[Settings]) -> dict[date, int]:
    """For each of the run's open dates, the epoch second as of which it is judged."""
    return dict.fromkeys(run.load(OPEN_DAYS), as_of_s(run))


def service_end(run: Run[Settings]) -> datetime:
    """The end of the run's last date, or of its last trip if that is later, plus the schedule's delay."""
    assert run.period
    schedule, hours = run.dataset.schedule, ServiceHours.of(reference_of(run).schedule, run.dataset.zone, run.period[1])
    return datetime.fromtimestamp(hours.end_s, UTC) + timedelta(minutes=schedule.delay_minutes if schedule else 0)
