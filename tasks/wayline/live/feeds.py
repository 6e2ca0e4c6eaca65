"""What a kind of dataset gives the collector and `replay`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Protocol

from wayline.database.connection import Connection
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import Live, kind_named
from wayline.live.settings import Poll


@dataclass(frozen=True)
class Receipt:
    """What became of a body's rows."""

    stored: int = 0
    duplicates: int = 0
    rejected: Mapping[str, int] = field(default_factory=dict)
    """By reason."""
    newest: datetime | None = None
    """The latest event time among the sound rows."""

    def counts(self) -> dict[str, int]:
        return {"stored": self.stored, "duplicates": self.duplicates, "rejected": sum(self.rejected.values())}


class Maker(Protocol):
    def tick(self, database: Connection) -> None:
        """Called every second, to keep up with what is collected."""

    def answer(self, database: Connection, name: str, as_json: bool) -> bytes: ...


@dataclass(frozen=True)
class Broadcast:
    """What is made of a feed's rows, for others to read."""

    names: Sequence[str]
    """Each is served at GET /<name>, as protobuf or JSON."""
    open: Callable[[], Maker]
    """It is pickled, and called in another process."""


@dataclass(frozen=True)
class Feed:
    name: str
    """It is received at POST /<name>."""
    store: Callable[[Connection, bytes], Receipt]
    """Parses a decompressed body and commits its rows `durably`. An InputError refuses the body as a whole.

    Several threads call it at once, each with its own connection. A sender may repeat any body.
    """
    poll: Poll | None = None
    tend: Callable[[Connection], None] | None = None
    """Housekeeping, done at the start and then every hour."""
    answer: Callable[[Connection, Mapping[str, str]], object] | None = None
    """Served as JSON at GET /<name>, behind the same token and limits. It gets the query's parameters."""
    broadcast: Broadcast | None = None


@dataclass(frozen=True)
class Playback:
    """The options of `wayline replay`."""

    path: str | None = None
    """The recording, where it is not the dataset's `source.path`. It is absolute."""
    period: tuple[date, date] | None = None
    rate: float | None = None
    """Rows a second."""
    speed: float | None = None
    """Recorded seconds for each real one. With neither this nor `rate`, as fast as the collector takes them."""
    batch: int = 1000
    shuffle: bool = False
    repeat: int = 1
    seed: int = 1
    scenario: str | None = None
    """Taxis: whose fleet drives, where it is not the first scenario's."""


def live_of(dataset: Dataset) -> Live:
    if (live := kind_named(dataset.kind).live) is None:
        raise SettingsError(f"{dataset.file}: a dataset of kind {dataset.kind} has no live feed")
    return live
