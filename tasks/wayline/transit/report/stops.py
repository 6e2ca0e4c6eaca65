"""Punctuality at stops: all of them on a map and in a table, and the view of one."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from bokeh.transform import linear_cmap

from wayline.reports import charts, findings
from wayline.reports.comparison import Change, compare
from wayline.reports.day import SHARE, Figure, Picture, Row, in_versions, quantity
from wayline.reports.findings import FEW
from wayline.reports.links import plain
from wayline.reports.maps import street_map
from wayline.reports.span import Finding, Span
from wayline.transit.report import measures, ranking
from wayline.transit.report.day import PALETTE, VISIT_COLUMNS
from wayline.transit.report.measures import BOTH, DELAY, NOW, ON_TIME
from wayline.transit.report.names import names_of
from wayline.wording import counted

MAX_STOPS, MAX_OF_ROUTE = 20, 200
MAX_NAMES = 300
MEASURES = (ON_TIME, DELAY)
EVERY_VISIT = "Every timed visit counts here, at a timepoint or not."
PLACES = f"""
    SELECT DISTINCT ON (stop_id) stop_id, ST_X(geom) AS lon, ST_Y(geom) AS lat, ST_AsBinary(geom) AS geom
    {in_versions("stops")} AND stop_id = ANY(%(ids)s) AND geom IS NOT NULL ORDER BY stop_id, date DESC"""
AT_STOP = "stop_id = %(stop)s"


def over_dates(span: Span) -> Iterator[Finding | Picture]:
    daily = _daily(span, "stop_id", "true")
    if not daily.loc[daily["is_now"].astype(bool), "visits"].sum():
        return
    names, changes = names_of(span, "stop", daily), compare(daily, "stop_id", MEASURES)
    order, visits = ranking.worst_first(changes), {change.key: change.count for change in changes}
    yield from ranking.ranked(span, changes, "stop", names)
    rows = findings.as_rows(changes, {key: {"stop_id": key, "stop_name": names[key]} for key in order})
    most = MAX_OF_ROUTE if span.routes else MAX_STOPS
    table = findings.table(
        changes, ["Stop", "Visits"], {key: [names[key], quantity(visits[key])] for key in order[:most]}
    )
    yield Picture(
        "Stops and stations", f"{ranking.listing(span, len(order), most)} {EVERY_VISIT}", table=table, rows=rows
    )
    yield from _map(span, rows, changes)


def of_one(span: Span) -> Iterator[Finding | Figure | Picture]:
    daily = _daily(span, "route_id, period", AT_STOP)
    if not (visits := daily.loc[daily["is_now"].astype(bool), "visits"].sum()):
        yield Finding(f"No visit {'of this route ' * bool(span.routes)}to this stop was timed on these dates.")
        return
    whole, names = findings.overall(daily, MEASURES), names_of(span, "route", daily)
    changes = compare(daily, "route_id", MEASURES)
    order, counts = ranking.worst_first(changes), {change.key: change.count for change in changes}
    yield from findings.headline(whole)
    early, on_time = daily.query("is_now")[["early", "on_time"]].sum()
    late = visits - early - on_time
    yield Finding(
        f"Of {counted(round(visits), 'timed visit')} by {counted(sum(map(bool, counts.values())), 'route')},"
        f" {quantity(early / visits, SHARE)} were early and {quantity(late / visits, SHARE)} late."
    )
    yield from findings.overall_finding(span, whole, "At this stop")
    yield from ranking.ranked(span, changes, "route", names) if order[1:] else ()
    [name] = names_of(span, "stop", pd.DataFrame({"date": [max(daily["date"])], "stop_id": span.stop})).values()
    yield from _map(span, findings.as_rows(whole, {"": {"stop_id": span.stop, "stop_name": name}}), [])
    table = findings.table(changes, ["Route", "Visits"], {key: [names[key], quantity(counts[key])] for key in order})
    rows = findings.as_rows(changes, {key: {"route_id": key, "route_name": names[key]} for key in order})
    yield Picture("Routes at this stop", f"{ranking.listing(span, 0, 0)} {EVERY_VISIT}", table=table, rows=rows)
    yield from findings.trend(span, daily, ON_TIME, measures.on_time_rule(span, "this stop"))
    yield from findings.trend(span, daily, DELAY, "Of all timed visits.")
    yield from findings.by_period(span, daily, MEASURES, "By day type and period", EVERY_VISIT)
    latest = f"SELECT {VISIT_COLUMNS} FROM stop_visits WHERE {NOW} AND {AT_STOP} AND counted AND delay_s IS NOT NULL"
    found = span.rows(f"{latest} ORDER BY delay_s DESC, service_date, trip_id_performed LIMIT {FEW}", stop=span.stop)
    cells = [
        [
            str(row["service_date"]),
            names[row["route_id"]],
            row["trip_id_scheduled"] or "",
            findings.amount(row["delay_s"], "s"),
        ]
        for row in found
    ]
    every = span.query(f"{latest} ORDER BY service_date, schedule_departure_time, trip_id_performed", stop=span.stop)
    table = [["Date", "Route", "Trip", "Delay"], *cells]
    yield Picture(
        "Visits", "Those with the longest delays. The download has them all.", table=table, text_columns=3, rows=every
    )


def _daily(span: Span, key: str, condition: str) -> pd.DataFrame:
    grouped = (
        f"SELECT service_date AS date, {key}, {{}} FROM {{}} WHERE {BOTH} AND {condition} {{}} GROUP BY date, {key}"
    )
    visits = grouped.format(measures.delay_sums("true"), "measured_visits", "AND delay_s IS NOT NULL")
    unseen = grouped.format(
        "count(*) AS unseen", "unseen_visits" if key == "stop_id" else "wayline_internal.open_visits", ""
    )
    frames = (span.frame(query, stop=span.stop) for query in (visits, unseen))
    return measures.summed_up(*frames).assign(trips=0.0, inferred=0.0)


def _map(span: Span, rows: Sequence[Row], changes: Sequence[Change]) -> Iterator[Picture]:
    """`rows` are those of the table, in its order."""
    places: Mapping[str, Row] = {row["stop_id"]: row for row in span.rows(PLACES, ids=[row["stop_id"] for row in rows])}
    if not (rows := [row | places[row["stop_id"]] for row in rows if row["stop_id"] in places]):
        return
    facts = [
        {"stop": row["stop_name"], "percent": 100 * row["on_time_share"], "calls": row["on_time_observations"]}
        | {"lon": row["lon"], "lat": row["lat"]}
        for row in rows
    ]
    if not (
        timed := sorted((row for row in facts if row["calls"]), key=lambda row: (row["calls"] >= FEW, -row["percent"]))
    ):
        return
    lon, lat = ([row[axis] for row in timed] for axis in ("lon", "lat"))
    view, colours = street_map(span, lon, lat), linear_cmap("percent", PALETTE, 0, 100)
    x, y = view.project(lon, lat)
    widest = float(np.clip(250 / len(timed) ** 0.5, 4, 13))
    data = charts.source(timed, x=x, y=y, size=[widest if row["calls"] >= FEW else widest / 2 for row in timed])
    dots = view.plot.scatter("x", "y", size="size", source=data, color=colours)
    view.colour_bar(colours, "On time, in %")
    charts.hover(view.plot, dots, ("Stop", "@stop"), ("On time", "@percent{0.0}%"), ("Visits", "@calls{0,0}"))
    view.label(
        [(row["lon"], row["lat"]) for row in facts[:MAX_NAMES]], [plain(row["stop"]) for row in facts[:MAX_NAMES]]
    )
    note = f"The less punctual are drawn on top, and a small dot has under {FEW} timed visits."
    yield Picture(
        "Punctuality by stop" if changes else "Where it is", note * bool(changes), view.plot, rows=rows, is_map=True
    )
