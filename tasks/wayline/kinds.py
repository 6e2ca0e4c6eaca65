"""What a kind of dataset gives the rest of wayline, and where kinds are found. docs/tasks/kinds.md explains the fields.

A kind is a module with one `Kind` named `KIND`: `wayline.<name>.kind`, or a user's `WAYLINE_HOME/kinds/<name>.py`.
The order of its steps is in its DAG module, and nowhere else.
"""

import pkgutil
import runpy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from wayline.errors import SettingsError
from wayline.machine.home import PACKAGE, home_dir, shipped
from wayline.tables.contract import COMMON, Table

ADVICE = "See docs/tasks/kinds.md, and for a kind that worked with an earlier release, CHANGELOG.md."


@dataclass(frozen=True)
class Step:
    """One Airflow task, named after the function. That takes a `Run`, works on all its dates, and returns a summary."""

    work: Callable[..., str]
    reads: Sequence[str] = ()
    """The tables that it takes from earlier steps. It may also read what it writes."""
    writes: Sequence[str] = ()
    """Where several steps write one table, each adds its own rows."""
    joins: Sequence[str] = ()
    """The tables that it takes from dates which are already published."""
    is_gate: bool = False
    """Whether suites may name it in `meta.gate`. They may check any table that has been written by then."""
    publishes: bool = False
    """Whether it is the step that reads every table, and replaces the dates in PostGIS."""

    @property
    def name(self) -> str:
        return self.work.__name__

    def without(self, *tables: str) -> Self:
        """For a kind that has none of these."""
        reads, writes = ([name for name in names if name not in tables] for names in (self.reads, self.writes))
        return replace(self, reads=reads, writes=writes)


def step(**declared: Any) -> Callable[[Callable[..., str]], Step]:
    return partial(Step, **declared)


@dataclass(frozen=True)
class Live:
    """What the commands `collect`, `replay` and `dispatch` do. Each function takes the dataset first."""

    feeds: Callable[..., list[Any]]
    replay: Callable[..., str]
    dispatch: Callable[..., None] | None = None
    view: Callable[..., Any] | None = None
    """For the report pages. It takes a connection first: see `wayline.reports.live`."""


@dataclass(frozen=True)
class People:
    """What `erase` and `report --person` need. `wayline.trajectories.upkeep.erasure` has the four functions."""

    stored_id: Callable[..., str]
    spellings: Callable[..., list[str]]
    own_files: Callable[..., set[str]]
    erase: Callable[..., str]


@dataclass(frozen=True)
class Kind:
    name: str
    settings: type[Any]
    steps: Sequence[Step]
    tables: Sequence[Table]
    """The contracts of all that its steps write, besides the tables that every kind has."""
    suites: Sequence[Path] = ()
    """Besides those in expectations/common."""
    figures: Callable[[Any], Iterable[Any]] = lambda day: ()
    pictures: Callable[[Any], Iterable[Any]] = lambda day: ()
    over_dates: Callable[[Any], Iterable[Any]] = lambda span: ()
    misleading: Sequence[str] = ()
    write_gtfs: Callable[..., str] | None = None
    shapes: Callable[[], Iterable[Any]] = tuple
    live: Live | None = None
    editable: Sequence[str] = ()
    """The settings that the trigger form can change. Each is a list of named items."""
    mend: Callable[..., str] | None = None
    people: People | None = None
    of_people: bool = True
    choices: Mapping[str, Callable[[Any], Mapping[str, str]]] = field(default_factory=dict)
    """For a route, stop, scenario or person, a function that gives the names of those on a report's dates, by id."""
    whole_routes: Callable[[Any], Any] = lambda span: span
    """Adds to a report's routes the ids that they had under other timetables."""
    exports: Mapping[str, str] = field(default_factory=dict)
    """The tables that reports offer whole, with their titles. Those of people must follow `min_objects`."""

    def __post_init__(self) -> None:
        for own in self.steps:
            if unknown := {*own.reads, *own.writes, *own.joins} - self.contracts.keys():
                raise SettingsError(f"the step {own.name} names the table {min(unknown)}, which has no contract")

    def step(self, name: str) -> Step:
        for own in self.steps:
            if own.name == name:
                return own
        raise SettingsError(f"{name} is not among the steps of the kind {self.name}")

    @property
    def gates(self) -> list[str]:
        return [own.name for own in self.steps if own.is_gate]

    @property
    def contracts(self) -> dict[str, Table]:
        return {table.name: table for table in (*self.tables, *COMMON)}

    @property
    def joined(self) -> list[str]:
        """The tables of a published date that later runs read from the lake."""
        return [table for own in self.steps for table in own.joins]

    @property
    def lasting(self) -> list[str]:
        """Those of them that the same step writes. They never expire, since no source could make them again."""
        return [table for own in self.steps for table in own.joins if table in own.writes]


def on_call(name: str) -> Callable[..., Any]:
    """The function `module:name`, imported when it is called. Every command loads the kinds, and few draw reports."""
    return partial(_call, name)


def _call(name: str, *arguments: Any) -> Any:
    return pkgutil.resolve_name(name)(*arguments)


def kind_names() -> list[str]:
    own = (path.parent.name for path in PACKAGE.glob("*/kind.py"))
    return sorted({*own, *(path.stem for path in (home_dir() / "kinds").glob("[a-z]*.py"))})


def users_file(name: str) -> Path | None:
    """Where a kind is defined, unless it is one of wayline's own."""
    return None if (PACKAGE / name / "kind.py").exists() else home_dir() / "kinds" / f"{name}.py"


def dag_module(name: str) -> Path:
    return (file.parent / "dags" if (file := users_file(name)) else shipped("dags")) / f"{name}.py"


def kind_named(name: str) -> Kind:
    if (file := users_file(name)) is None:
        return pkgutil.resolve_name(f"wayline.{name}.kind:KIND")
    if not file.exists():
        raise SettingsError(f"the kind {name} has data here, but {file} is missing. Put it back.")
    return _users_kind(file, file.read_bytes())


@cache
def _users_kind(file: Path, content: bytes) -> Kind:
    """Run as a script, whose functions Spark then sends to its workers whole. It is run again if `content` changes."""
    try:
        kind = runpy.run_path(str(file)).get("KIND")
    except Exception as error:  # It must take no other dataset's DAG with it.
        cause = f"{type(error).__name__}: {error}"
        raise SettingsError(f"{file} cannot be loaded: {cause}. {ADVICE}") from error
    if not (isinstance(kind, Kind) and kind.name == file.stem):
        raise SettingsError(f"{file} must define KIND, a wayline.kinds.Kind with the name {file.stem!r}")
    return kind
