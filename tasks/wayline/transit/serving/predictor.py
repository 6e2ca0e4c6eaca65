"""Predicts beside the collector. It knows only the database and the GTFS, so it can start at any time."""

import logging
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.transit.gtfs_realtime_pb2 import FeedMessage

from wayline import keys
from wayline.database.connection import Connection
from wayline.datasets.downloads import Fetching
from wayline.datasets.files import load_dataset
from wayline.errors import WaylineError
from wayline.gtfs.service_day import service_span
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.transit.live.edge import local_date
from wayline.transit.matching.sightings import SILENCE_S, STALE_AFTER_S
from wayline.transit.prediction import history
from wayline.transit.prediction.following import LONGEST_SILENCE_S
from wayline.transit.prediction.runs import LONGEST_WAIT_S
from wayline.transit.reference.loading import Reference, read_reference
from wayline.transit.serving import board, messages
from wayline.transit.serving.arriving import PINGS, Arriving
from wayline.transit.serving.dates import LiveDate, Outlook
from wayline.transit.serving.encoding import to_json, to_protobuf
from wayline.transit.settings import Settings
from wayline.transit.trip_updates.ingest import with_dates
from wayline.transit.trip_updates.store import latest_updates, rows_of

BOARD_EVERY_S, HISTORY_EVERY_S, GTFS_EVERY_S = 5, 60, 6 * 3600
AGENCY_WORD = timedelta(minutes=10)
"""For so long the agency's latest message holds."""
MOST_VEHICLES = 100_000
log = logging.getLogger(__name__)


class Predictor:
    def __init__(self, dataset: Settings) -> None:
        self._dataset, self._dates, self._latest = dataset, dict[date, LiveDate](), PINGS.empty_table()
        self._arriving: Arriving | None = None
        self._reference: Reference | None = None
        self._done_s, self._heard = dict[str, float](), object()
        self._made_s, self._outlooks, self._reporting = -1, list[Outlook](), self._latest
        self._answers: dict[tuple[str, bool], bytes] = {}
        self._board = board.Board(dataset)

    def tick(self, database: Connection) -> None:
        self._catch_up(database)
        if self._is_due("board", BOARD_EVERY_S):
            self._look_ahead()
            self._board.write(database, self._outlooks, self._reporting, self._made_s)

    def answer(self, database: Connection, name: str, as_json: bool) -> bytes:
        """What is served changes once a second at most, and always with its timestamp."""
        self._catch_up(database)
        self._look_ahead()
        if (name, as_json) not in self._answers:
            if name == "trip-updates":
                message = messages.trip_updates(self._outlooks, self._made_s)
            else:
                message = messages.vehicle_positions(self._outlooks, self._reporting, self._made_s)
            self._answers[name, as_json] = (to_json if as_json else to_protobuf)(message, FeedMessage.DESCRIPTOR)
        return self._answers[name, as_json]

    def _catch_up(self, database: Connection) -> None:
        if not self._arriving:
            self._arriving = Arriving(self._dataset, self._gtfs(database).schedule, database)
        arriving, has_more = self._arriving, True
        while has_more:
            pings, has_more = arriving.take(database)
            self._note_latest(pings)
            for own in self._dates.values():
                own.take(self._known(own, pings))
        if self._is_due("history", HISTORY_EVERY_S):
            visits = history.published_visits(database, self._dataset.name)
            is_current = {
                day: own.teachers == history.teachers(self._dataset, day, visits) for day, own in self._dates.items()
            }
            self._dates = {day: own for day, own in self._dates.items() if is_current[day]}
        self._dates = {day: self._dates.get(day) or self._resume(database, day) for day in self._in_service(database)}
        if self._dataset.trip_updates and self._dataset.trip_updates.live:
            self._hear_agency(database)

    def _in_service(self, database: Connection) -> list[date]:
        """The dates whose trips may be under way or waited for."""
        assert self._arriving
        schedule, now_s, found = self._gtfs(database).schedule, self._arriving.now_s, []
        today = local_date(self._dataset, datetime.fromtimestamp(now_s, UTC))
        for day in (today + timedelta(days) for days in range(-2, 2)):
            if span := service_span(schedule, day):
                found += [day] * (span[0] - LONGEST_WAIT_S <= now_s <= span[1] + STALE_AFTER_S)
            elif day == today and schedule.feed_on(day):
                found.append(day)
            elif day == today and self._is_due(f"warning {day}", np.inf):
                log.warning("No GTFS version covers %s, so nothing is predicted. Add one to `gtfs`.", day)
        return found

    def _gtfs(self, database: Connection) -> Reference:
        """It is looked for again every few hours. A date keeps the version with which it began."""
        if self._is_due("gtfs", GTFS_EVERY_S) or not self._reference:
            try:
                given = load_dataset(self._dataset.file, Fetching.ALWAYS) if self._reference else self._dataset
                assert isinstance(given, Settings)
                # Streets are of no use here, and joining them would need Spark.
                settings = given.model_copy(update={"streets": None, "name": self._dataset.name})
                self._reference = read_reference(settings, Lake(addresses.lake_uri(), settings.name), database)
            except WaylineError as error:
                if not self._reference:
                    raise
                log.warning("The GTFS stays as it was: %s", error)
        return self._reference

    def _resume(self, database: Connection, day: date) -> LiveDate:
        assert self._arriving
        own = LiveDate(self._gtfs(database), day, database)
        pings, self._heard = self._arriving.stored(database, own.first_s, self._arriving.now_s), object()
        self._note_latest(pings)
        own.take(self._known(own, pings))
        return own

    def _known(self, own: LiveDate, pings: pa.Table) -> pa.Table:
        """Each vehicle takes memory until its date ends, and some feeds give every ping a new id."""
        ids = own.forecaster.fleet.ids
        if len(ids) < MOST_VEHICLES:
            return pings
        if self._is_due(f"fleet {own.date}", np.inf):
            log.warning("%s has had over %d vehicle ids. Further ones are not predicted.", own.date, MOST_VEHICLES)
        return pings.filter(pc.is_in(pings["vehicle_id"], ids))

    def _note_latest(self, pings: pa.Table) -> None:
        if len(pings):
            assert self._arriving
            pings = pa.concat_tables([self._latest, pings])
            vehicle, micros = keys.ranks(pings["vehicle_id"])[0], keys.integers(pings["time"])
            order = keys.order_by(vehicle, micros)
            newest = order[keys.bounds(vehicle[order])[1:] - 1]
            self._latest = pings.take(
                newest[micros[newest] / keys.MICROSECONDS > self._arriving.now_s - LONGEST_SILENCE_S]
            )

    def _hear_agency(self, database: Connection) -> None:
        assert self._arriving
        now = datetime.fromtimestamp(self._arriving.now_s, UTC)
        sha256 = latest_updates(database, self._dataset.name, now - AGENCY_WORD, now)
        if sha256 != self._heard:
            rows = rows_of(database, self._dataset.name, now - AGENCY_WORD, sha256)
            rows = with_dates(self._dataset, self._gtfs(database).schedule, rows)
            for day, own in self._dates.items():
                own.hear(keys.with_columns(rows, stray=np.zeros(len(rows), bool)).filter(pc.field("date") == day))
            self._heard = sha256

    def _look_ahead(self) -> None:
        assert self._arriving
        if (now_s := self._arriving.now_s) == self._made_s:
            return
        self._made_s, self._outlooks, self._answers, claimed = now_s, [], {}, pa.array([], pa.string())
        heard_for_s = np.full(len(self._latest), SILENCE_S)
        for own in self._dates.values():
            self._outlooks.append(outlook := own.outlook(now_s, claimed))
            claimed = pa.concat_arrays([claimed, outlook.vehicle_ids(outlook.next_stops)])
            vehicle = keys.integers(pc.index_in(self._latest["vehicle_id"], own.forecaster.fleet.ids))
            heard_for_s = np.maximum(heard_for_s, np.r_[outlook.progress["fix"]["heard_for_s"], 0][vehicle])
        self._reporting = self._latest.filter(
            keys.integers(self._latest["time"]) / keys.MICROSECONDS + heard_for_s > now_s
        )

    def _is_due(self, chore: str, every_s: float) -> bool:
        if is_due := chore not in self._done_s or time.monotonic() >= self._done_s[chore] + every_s:
            self._done_s[chore] = time.monotonic()
        return is_due
