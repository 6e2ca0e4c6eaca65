"""What reports call routes and stops."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from wayline.reports.day import Day, Row, in_versions
from wayline.reports.links import named

LATEST = "SELECT DISTINCT ON (1) {0}_id AS id, coalesce({0}_name, {0}_id) AS name, date {1} ORDER BY 1, date DESC"


def routes(day: Day) -> dict[str, str]:
    """By id. One that has got a new id is there under that alone."""
    rows = day.rows(LATEST.format("route", in_versions("route_shapes")))
    last = {row["name"]: row["date"] for row in sorted(rows, key=lambda row: row["date"])}
    return in_order(titles("route", [row for row in rows if row["date"] == last[row["name"]]]))


def in_order(names: Mapping[str, str]) -> dict[str, str]:
    """With Route 2 before Route 10."""

    def place(item: tuple[str, str]) -> list[str]:
        return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", item[1].casefold())]

    return dict(sorted(names.items(), key=place))


def stops(day: Day) -> dict[str, str]:
    return {row["id"]: row["name"] for row in day.rows(LATEST.format("stop", in_versions("stops")))}


def names_of(day: Day, what: str, daily: pd.DataFrame) -> dict[str, str]:
    """Of each `route` or `stop` as on its latest date, each leading to its own view."""
    latest = daily.sort_values("date").drop_duplicates(f"{what}_id", keep="last")
    query = f"""SELECT id, {what}_name(%(dataset)s, day, id) AS name
                FROM unnest(%(ids)s::text[], %(days)s::date[]) AS t (id, day)"""
    rows = day.rows(query, ids=list(latest[f"{what}_id"]), days=list(latest["date"]))
    return {key: named(what, key, title) for key, title in titles(what, rows).items()}


def titles(what: str, rows: Sequence[Row]) -> dict[str, str]:
    """A name that several share gets the id too."""
    bearers = Counter(row["name"] for row in rows)
    names = {row["id"]: row["name"] + f" ({row['id']})" * (bearers[row["name"]] > 1) for row in rows}
    return {key: f"Route {name}" if what == "route" and len(name) <= 4 else name for key, name in names.items()}
