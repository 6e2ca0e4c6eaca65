"""What a dataset wants from a file, and the settings that steer the reading."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa

from wayline.errors import SettingsError
from wayline.reading.decoding import check_encoding


class Kind(Enum):
    """How a column's values are to be understood."""

    ID = "id"
    TEXT = "text"
    INSTANT = "instant"
    NUMBER = "number"
    INTEGER = "integer"
    DATE = "date"
    CLOCK = "clock"
    FLAG = "flag"


TIME_FORMAT_HINT = "a pattern such as '%d/%m/%Y %H:%M:%S', or spreadsheet for day numbers such as 46069.5"
ID_FIELDS = ("object_id", "vehicle_id")
"""The fields that say whose row it is."""
ARROW_TYPES = {
    Kind.ID: pa.string(),
    Kind.TEXT: pa.string(),
    Kind.INSTANT: pa.timestamp("us", "UTC"),
    Kind.NUMBER: pa.float64(),
    Kind.INTEGER: pa.int64(),
    Kind.DATE: pa.date32(),
    Kind.CLOCK: pa.int32(),
    Kind.FLAG: pa.bool_(),
}


@dataclass(frozen=True)
class Field:
    """One column of the result, and the names it goes by in files.

    `aliases` are in order of preference. `name` comes before them unless it is listed among them.
    `fallbacks` are columns that stand in, row by row, where the chosen one is unset.
    `aliases_beside` pairs a name too vague to trust by itself with a column that vouches for it.
    `stand_in` is another field, whose column fills this one too in a file that has none for it.
    """

    name: str
    kind: Kind
    aliases: tuple[str, ...] = ()
    required: bool = False
    fallbacks: tuple[str, ...] = ()
    aliases_beside: tuple[tuple[str, str], ...] = ()
    stand_in: str | None = None


@dataclass(frozen=True)
class Polyline:
    """A column that holds a line of points in each row, and the seconds from one point to the next."""

    column: str
    every_s: float
    lat_first: bool = False


@dataclass(frozen=True)
class ReadOptions:
    """The dataset's time zone and its `source.<name>` settings. None means: work it out from the file."""

    timezone: str
    columns: Mapping[str, str] = field(default_factory=dict)
    id_from_path: str | None = None
    keep_columns: Sequence[str] = ()
    ignore_offset: bool = False
    time_format: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    crs: str | None = None
    where: Mapping[str, Sequence[str | bool | None]] = field(default_factory=dict)
    polyline: Polyline | None = None
    only_file: str | None = None
    """The last part of `source.path`, if there is just one. A file of that name is the whole source."""
    trip_updates: bool = False
    """Whether it is those that are wanted of a GTFS-Realtime message, and not its positions."""

    @property
    def named_columns(self) -> Mapping[str, str]:
        """The column that a setting gives to each field."""
        return (
            {**self.columns, **dict.fromkeys(("lon", "lat"), self.polyline.column)} if self.polyline else self.columns
        )

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise SettingsError(f"timezone {self.timezone!r} is unknown. Use a name like America/New_York.") from None
        if self.encoding is not None:
            try:
                check_encoding(self.encoding)
            except ValueError as error:
                raise SettingsError(f"source.encoding {error}.") from None
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
            raise SettingsError(f"source.delimiter is {mark!r}. Use one character, like ';', or 'tab'.")
        if self.decimal not in (None, ".", ","):
            raise SettingsError(f"source.decimal is {self.decimal!r}. Use '.' or ','.")


def batch_schema(fields: Sequence[Field], keep_columns: Sequence[str] = ()) -> pa.Schema:
    """The schema of every batch that `read_file` yields for these fields. A row filter adds a column."""
    return pa.schema(
        [
            *((wanted.name, ARROW_TYPES[wanted.kind]) for wanted in fields),
            ("source_row", pa.int64()),
            ("malformed", pa.bool_()),
            *((f"keep_{i}", pa.string()) for i in range(len(keep_columns))),
        ]
    )
