"""What a kind of dataset reads, and gives, to appear in reports."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from psycopg.rows import dict_row

from wayline.database.connection import Connection
from wayline.database.thresholds import FEWEST_PEOPLE
from wayline.kinds import Kind, kind_named
from wayline.reports.downloads import Query, Rows
from wayline.reports.links import plain

type Row = dict[str, Any]
SHARE = "share"
WIDE_POINTS, WIDE_SHARE = 0.02, 0.1
OBJECTS = "Objects"
"""The name of the figure that says how many objects the others rest on."""
OWN = "dataset = %(dataset)s AND date = %(date)s"
ON_DATES = "dataset = %(dataset)s AND date = ANY(%(dates)s)"
"""For a query that serves the report on a range of dates too."""


@dataclass(frozen=True)
class Figure:
    """A headline number, by which a date is also compared with its peers."""

    name: str
    value: float | None
    unit: str = ""
    """Nothing for a count, `SHARE` for a fraction of 1, or a unit such as `km/h`."""
    low: float | None = None
    high: float | None = None
    """The bounds that the data leaves it."""
    cause: str = ""
    """Why it has no value, if it is withheld."""
    caution: str = ""

    @property
    def bounds(self) -> str:
        return bounds_in_words(self.value, self.low, self.high, self.unit)

    @property
    def caveat(self) -> str:
        return self.cause or "; ".join(filter(None, [self.bounds, self.caution]))

    @property
    def is_of_rows(self) -> bool:
        """Whether it tells of the input, which a report shows after the results."""
        return self.name.startswith(("Rows ", "Rejected"))

    def __str__(self) -> str:
        return quantity(self.value, self.unit)


@dataclass(frozen=True, kw_only=True)
class Compared(Figure):
    """A range's figure, beside that of the range that it is compared with."""

    earlier: Figure
    change: str
    direction: str = ""
    """Such as `worse`, if the change is clear."""


@dataclass(frozen=True)
class Picture:
    """Users' text may go anywhere here, and in a chart's tooltips.

    It must stay out of a chart's own titles, labels and legends, where Bokeh would take `$$` for TeX.
    """

    title: str
    note: str
    chart: Any = None
    legend: Sequence[tuple[str, str]] = ()
    """Labels and their colours."""
    table: Sequence[Sequence[str]] = ()
    """The first row is the header."""
    wide: bool = True
    text_columns: int = 1
    """How many of the table's first columns hold words."""
    topic: str = ""
    """Pictures in a row with one topic have one entry in the contents."""
    rows: Rows = ()
    """For downloads, with numbers as numbers and the rows that it has no room for. They withhold what it does."""
    is_map: bool = False

    @property
    def all_rows(self) -> Rows:
        return self.rows or [dict(zip(map(plain, self.table[0]), row, strict=True)) for row in self.table[1:]]


@dataclass(frozen=True)
class Day:
    """A published date, under the settings that the dataset's views follow."""

    database: Connection
    dataset: str
    date: date
    zone: str
    min_objects: int
    settings: dict[str, Any]
    person: str | None = field(default=None, kw_only=True)
    """The stored id of the one person whom the pictures are to show."""
    scenario: str | None = field(default=None, kw_only=True)
    """The one that the headline and the maps are to show, in place of the first."""

    @property
    def kind(self) -> Kind:
        return kind_named(self.settings["kind"])

    @property
    def dates(self) -> list[datetime.date]:
        return [self.date]

    def parameters(self) -> Row:
        return {name: getattr(self, name) for name in ("dataset", "date", "dates", "zone", "min_objects")}

    def rows(self, query: str, **more: Any) -> list[Row]:
        """The query can use %(dataset)s, %(date)s, %(dates)s, %(zone)s and %(min_objects)s."""
        return fetch(self.database, query, self.parameters() | more)

    def query(self, query: str, **more: Any) -> Query:
        """Like `rows`, for a download."""
        return Query(query, self.parameters() | more)

    def figures(self) -> list[Figure]:
        return list(self.kind.figures(self))

    def pictures(self) -> Iterable[Picture]:
        return self.kind.pictures(self)


def published_day(database: Connection, dataset: str, day: date) -> Day:
    query = "SELECT timezone, min_objects, settings FROM dataset_settings WHERE dataset = %s"
    [(zone, min_objects, settings)] = database.execute(query, [dataset])
    return Day(database, dataset, day, zone, _for_reports(settings["kind"], min_objects), settings)


def scenario_of_run(day: Day, run_id: str) -> Row | None:
    """The day's `scenario`, and whether the tables have it as it `was` after the run.

    Without one, it is that which the run's form named or which the run simulated, though it may have been replaced.
    """
    query = f"""
        SELECT scenario, s.run_id <= %(run)s AND NOT outdated AS was FROM scenario_results s LEFT JOIN (
            SELECT item, place
            FROM runs, json_array_elements(settings::json -> 'scenarios') WITH ORDINALITY AS t (item, place)
            WHERE run_id = %(run)s) AS asked ON item ->> 'name' = coalesce(sweep, scenario)
        WHERE {OWN} AND requests >= %(min_objects)s AND scenario = coalesce(%(scenario)s, scenario)
        ORDER BY (item ->> 'from_form')::boolean IS NOT TRUE, s.run_id <> %(run)s, outdated,
                 (sizes <> scenario) IS TRUE, place, scenario <> item ->> 'name', taxis, scenario LIMIT 1"""
    rows = day.rows(query, run=run_id, scenario=day.scenario) if "scenario" in day.kind.choices else []
    return next(iter(rows), None)


def fewest_objects(database: Connection, dataset: str) -> int:
    """How many a figure of the dataset's reports needs."""
    query = "SELECT settings ->> 'kind', min_objects FROM dataset_settings WHERE dataset = %s"
    return max((_for_reports(*row) for row in database.execute(query, [dataset])), default=1)


def _for_reports(kind: str, min_objects: int) -> int:
    return max(min_objects, FEWEST_PEOPLE) if kind_named(kind).of_people else min_objects


def in_layer(layer: str) -> str:
    """SQL that picks the version of a reference layer that the date uses."""
    return f"dataset = %(dataset)s AND version = (SELECT version FROM day_versions WHERE {OWN} AND layer = '{layer}')"


def in_versions(layer: str) -> str:
    """SQL from FROM to WHERE for all the versions of a layer that the dates use, each with the last such `date`."""
    return f"""FROM {layer} JOIN (
        SELECT version, max(date) AS date FROM day_versions WHERE {ON_DATES} AND layer = '{layer}' GROUP BY 1
    ) AS used USING (version) WHERE dataset = %(dataset)s"""


def fetch(database: Connection, query: str, parameters: Any) -> list[Row]:
    return database.cursor(row_factory=dict_row).execute(query, parameters).fetchall()


def quantity(value: float | None, unit: str = "") -> str:
    if value is None:
        return "n/a"
    if unit == SHARE:
        return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"
    text = f"{value:z,.0f}" if abs(value) >= 100 or (not unit and value == round(value)) else f"{value:z.3g}"
    return f"{text} {unit}".rstrip()


def bounds_in_words(value: float | None, low: float | None, high: float | None, unit: str) -> str:
    """Nothing where they are too close to matter."""
    if value is None or low is None or high is None:
        return ""
    matters = high - low > (WIDE_POINTS if unit == SHARE else WIDE_SHARE * abs(value))
    return f"{quantity(low, unit).removesuffix(f' {unit}')} to {quantity(high, unit)}" if matters else ""
