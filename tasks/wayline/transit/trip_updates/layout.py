"""The fields of a trip update, and what tables call them. A row is of one stop, or of a whole trip."""

from collections.abc import Mapping

from wayline.datasets.source import Source
from wayline.errors import InputError
from wayline.reading.fields import Field, Kind
from wayline.transit.live.standard import PREFIX
from wayline.transit.settings import Settings


def _field(name: str, kind: Kind, path: str, names: str = "", surer: str = "") -> Field:
    """`path` is its place in a TripUpdate, from which a table may have been flattened at any level.

    The `surer` names come before its own, which a join with the timetable would also give to a column.
    """
    parts = f"entity.trip_update.{path}".split(".")
    flattened = (".".join(parts[first:]) for first in range(len(parts) - 1))
    return Field(name, kind, (PREFIX + name, *surer.split(), name, *flattened, *names.split()))


_STOP = "stop_time_update"
FIELDS = (
    Field(
        "made_at",
        Kind.INSTANT,
        (
            *(PREFIX + "made_at", "header.timestamp", "feed_timestamp", "feed_ts", "snapshot_ts", "snapshot_time"),
            *("polled_at", "fetched_at", "collected_at", "recorded_at", "trip_update.timestamp", "timestamp", "ts"),
        ),
        required=True,
    ),
    _field("trip_id", Kind.ID, "trip.trip_id", "gtfs_trip_id trip"),
    _field("route_id", Kind.ID, "trip.route_id", "route"),
    _field("direction_id", Kind.INTEGER, "trip.direction_id"),
    _field("start_date", Kind.DATE, "trip.start_date", "service_date"),
    _field("start_time", Kind.CLOCK, "trip.start_time"),
    _field("vehicle_id", Kind.ID, "vehicle.id", "vehicle"),
    _field("trip_relationship", Kind.ID, "trip.schedule_relationship"),
    _field("trip_delay_s", Kind.NUMBER, "delay", "trip_delay"),
    _field("stop_id", Kind.ID, f"{_STOP}.stop_id", "stop"),
    _field("stop_sequence", Kind.INTEGER, f"{_STOP}.stop_sequence", "sequence"),
    _field("stop_relationship", Kind.ID, f"{_STOP}.schedule_relationship", "stop_schedule_relationship"),
    Field("relationship", Kind.ID, (PREFIX + "relationship", "schedule_relationship")),
    *(
        _field(
            f"{end}_time",
            Kind.INSTANT,
            f"{_STOP}.{end}.time",
            f"{end} {end}_ts",
            f"predicted_{end} predicted_{end}_time {more}",
        )
        for end, more in (("arrival", "predicted_time"), ("departure", ""))
    ),
    _field("arrival_delay_s", Kind.NUMBER, f"{_STOP}.arrival.delay", "delay delay_s"),
    _field("departure_delay_s", Kind.NUMBER, f"{_STOP}.departure.delay"),
)


class UpdateFiles(Source):
    trip_updates: bool = True
    trip_id_pattern: str | None = None


def as_source(dataset: Settings) -> Settings:
    """The dataset, with its trip updates in the place of its source, for the code that reads one."""
    assert dataset.trip_updates
    own = dataset.trip_updates.model_dump(exclude={"poll"}) | {"trip_id_pattern": dataset.source.trip_id_pattern}
    return dataset.model_copy(update={"source": UpdateFiles.model_validate(own)})


def in_own_words(message: str) -> str:
    """That code's advice names the settings of the source."""
    for name in ("path", "columns", "time_format", "day_first", "encoding", "delimiter", "ignore_offset"):
        message = message.replace(f"source.{name}", f"trip_updates.{name}")
    return message


def check_columns(file: str, found: Mapping[str, str]) -> None:
    said = {
        "arrival_time",
        "departure_time",
        "arrival_delay_s",
        "departure_delay_s",
        "trip_delay_s",
        "trip_relationship",
        "stop_relationship",
        "relationship",
    }
    for what, has in (
        ("trip_id", "trip_id" in found or {"route_id", "start_time"} <= found.keys()),
        ("arrival_time", bool(said & found.keys())),
        (
            "stop_id",
            bool({"stop_id", "stop_sequence", "trip_delay_s", "trip_relationship", "relationship"} & found.keys()),
        ),
    ):
        if not has:
            raise InputError(
                f"{file}: no column was recognised as {what}. "
                f"Say which to use with trip_updates.columns: {{{what}: <column>}}."
            )
