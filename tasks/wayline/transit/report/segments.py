"""The ways from stop to stop: where time is lost, and where that changed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import shapely
from bokeh.transform import linear_cmap

from wayline.reports import charts, findings
from wayline.reports.comparison import MIN_OBSERVATIONS, Change, Measure, compare
from wayline.reports.day import Picture, Row, in_layer, in_versions, quantity
from wayline.reports.links import named
from wayline.reports.maps import street_map
from wayline.reports.span import FAULT, Finding, Span
from wayline.transit.report.day import MAX_SEGMENTS, PALETTE
from wayline.transit.report.measures import BOTH, NOW

CLEAR_RUN = 0.15
"""The percentile of a segment's running times that stands for a run without delay."""
SHORTEST_M = 100
"""Stops that are closer are often one place, or misplaced, so the speed between them means little."""
MAX_LISTED = 12
MAX_NAMES = 300
FRAMED = 60
"""The map opens on as many of the segments that lost the most."""
STREET_DEGREES = 0.0004


def _running_bounds(sums: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    return (sums["running"] - sums["guessed"]) / sums["runs"], (sums["running"] + sums["guessed"]) / sums["runs"]


RUNNING = Measure("Mean running time", "s", "running", "runs", 5, "lower", _running_bounds, "trip")
# The clear run comes from both ranges, or a segment that was slow throughout one would seem to lose nothing.
DAILY = f"""
    WITH runs AS MATERIALIZED (
        SELECT service_date, segment_id, running_s, distance, guessed_s FROM measured_visits
        WHERE {BOTH} AND running_s > 0
    ), clear AS MATERIALIZED (
        SELECT segment_id, percentile_cont({CLEAR_RUN}) WITHIN GROUP (ORDER BY running_s) AS clear_s FROM runs
        GROUP BY 1)
    SELECT service_date AS date, segment_id, count(*) AS runs, sum(running_s) AS running, sum(distance) AS metres,
           sum(greatest(running_s - clear_s, 0)) / 3600 AS lost, sum(guessed_s) AS guessed
    FROM runs JOIN clear USING (segment_id) GROUP BY 1, 2"""
ROUTES = f"""
    SELECT segment_id, array_agg(route_id) AS routes
    FROM (SELECT DISTINCT segment_id, route_id FROM stop_visits WHERE {NOW}) AS own GROUP BY 1"""
PLACES = f"""
    SELECT segment_id, from_stop_id, to_stop_id, stop_name(%(dataset)s, date, from_stop_id) AS origin,
           stop_name(%(dataset)s, date, to_stop_id) AS destination,
           ST_AsBinary(ST_Simplify(geom, greatest(0.00003, ST_Length(geom) / 100), true)) AS line
    FROM (SELECT DISTINCT ON (segment_id) * {in_versions("segments")}
          AND segment_id = ANY(%(ids)s) ORDER BY segment_id, date DESC) AS s"""
STREETS = f"""
    SELECT (SELECT street_name FROM streets WHERE {in_layer("streets")} AND ST_DWithin(geom, middle, {STREET_DEGREES})
            ORDER BY street_name IS NULL, ST_Distance(geom, middle) LIMIT 1) AS street
    FROM unnest(%(lines)s::bytea[]) WITH ORDINALITY AS t (line, n),
    ST_LineInterpolatePoint(ST_GeomFromWKB(line, 4326), 0.5) AS middle
    ORDER BY n"""


def over_dates(span: Span, route_names: Mapping[str, str]) -> Iterator[Finding | Picture]:
    daily = span.frame(DAILY)
    if not daily["is_now"].any():
        return
    sums = daily[daily["is_now"]].groupby("segment_id").sum(numeric_only=True).sort_values("lost", ascending=False)
    sums["speed"] = 3.6 * sums["metres"] / sums["running"]
    changes = sorted(compare(daily, "segment_id", [RUNNING]), key=_time_added, reverse=True)
    slowest = (
        sums[(sums["runs"] >= MIN_OBSERVATIONS) & (sums["metres"] >= SHORTEST_M * sums["runs"])]
        .nsmallest(1, "speed")
        .index
    )
    places = _places(span, list(sums.index), route_names)
    titles = {key: f"{own['title']} ({own['routes']})" for key, own in places.items()}

    yield from findings.changes_finding(changes, "segment", titles, FAULT)
    top = sums.index[0]
    text = (
        f"Vehicles lost {quantity(sums['lost'].sum())} hours between stops, against a clear run. The most,"
        f" {quantity(sums['lost'].iloc[0])}, were lost on {titles[top]}."
    )
    cases = [f"The slowest was {titles[key]}, at {quantity(sums['speed'][key], 'km/h')}." for key in slowest]
    yield Finding(text, cases, FAULT)
    yield from _map(span, sums, places)

    if sure := [change for change in changes if change.is_change]:
        rows = [
            [
                places[own.key]["title"],
                places[own.key]["routes"],
                quantity(own.count),
                findings.cell(own),
                f"{own.difference * own.count / 3600:+,.1f}",
            ]
            for own in sure[:MAX_LISTED]
        ]
        note = "Those that added the most time to all their trips first." + findings.CHANGES_NOTE
        table = [["Segment", "Routes", "Trips", RUNNING.name, "Hours added"], *rows]
        every = findings.as_rows(sure, {own.key: _ends(places[own.key]) for own in sure})
        yield Picture("Segments that changed", note, table=table, text_columns=2, rows=every)


def _time_added(change: Change) -> tuple[bool, float]:
    return change.is_change, change.difference * change.count if change.is_judged else -np.inf


def _places(span: Span, ids: Sequence[str], route_names: Mapping[str, str]) -> dict[str, Row]:
    rows = span.rows(PLACES, ids=list(set(ids)))
    routes = {row["segment_id"]: row["routes"] for row in span.rows(ROUTES)}
    for row, found in zip(rows, span.rows(STREETS, lines=[row["line"] for row in rows]), strict=True):
        row["street"] = found["street"]
        ends = (
            named("stop", row[key], row[name])
            for key, name in (("from_stop_id", "origin"), ("to_stop_id", "destination"))
        )
        row["title"] = " → ".join(ends) + f", along {row['street']}" * bool(row["street"])
        names = sorted({route_names.get(route, route) for route in routes[row["segment_id"]]})
        row["all_routes"] = ", ".join(names)
        row["routes"] = ", ".join(names[:4]) + f" and {len(names) - 4} more" * (len(names) > 4)
    return {row["segment_id"]: row for row in rows}


def _ends(place: Row) -> Row:
    names = {"from_stop_name": "origin", "to_stop_name": "destination", "street_name": "street", "routes": "all_routes"}
    return {name: place[names.get(name, name)] for name in ("segment_id", "from_stop_id", "to_stop_id", *names)}


def _map(span: Span, sums: pd.DataFrame, places: Mapping[str, Row]) -> Iterator[Picture]:
    rows = [places[key] | own for key, own in sums[["runs", "lost", "speed"]].to_dict("index").items()]
    every = [
        _ends(row)
        | {"trips": round(row["runs"]), "speed_km_h": row["speed"], "hours_lost": row["lost"], "geom": row["line"]}
        for row in rows
    ]
    rows = rows[:MAX_SEGMENTS]
    lines = shapely.from_wkb([row["line"] for row in rows])
    view = street_map(span, *shapely.get_coordinates(lines[:FRAMED]).T)
    slow, fast = 5 * (np.percentile(sums["speed"], [10, 90]) // 5)
    colours, drawn = linear_cmap("speed", PALETTE, slow, fast + 5), sorted(rows, key=lambda row: -row["speed"])
    facts = [{name: row[name] for name in ("title", "routes", "lost", "speed")} for row in drawn]
    data = charts.source(facts, **view.paths([row["line"] for row in drawn]))
    glyphs = view.plot.multi_line("xs", "ys", source=data, color=colours, line_width=3, line_cap="round")
    view.colour_bar(colours, "Speed in km/h")
    tips = ("Segment", "@title"), ("Routes", "@routes"), ("Speed", "@speed{0.0} km/h"), ("Hours lost", "@lost{0.0}")
    charts.hover(view.plot, glyphs, *tips)

    middles = shapely.get_coordinates(shapely.line_interpolate_point(lines[:MAX_LISTED], 0.5, normalized=True))
    starts = shapely.get_coordinates(shapely.get_point(lines[:MAX_NAMES], 0))
    view.arrows(view.paths([row["line"] for row in rows[:MAX_LISTED]]), colour=charts.INK, along=0.85)
    view.number(middles, [str(rank) for rank in range(1, len(middles) + 1)])
    view.label(starts, [row["origin"] for row in rows[:MAX_NAMES]])

    table = [["Segment", "Routes", "Trips", "Speed", "Hours lost"]] + [
        [
            f"{rank}. {row['title']}",
            row["routes"],
            quantity(row["runs"]),
            quantity(row["speed"], "km/h"),
            quantity(row["lost"]),
        ]
        for rank, row in enumerate(rows[:MAX_LISTED], 1)
    ]
    note = (
        "Mean speed from stop to stop, with the slower drawn on top. The numbered segments lost the most vehicle hours"
        f" against a clear run, which is the {CLEAR_RUN * 100:.0f}th percentile of a segment's running times."
    )
    yield Picture("Where time is lost", note, view.plot, rows=every, is_map=True)
    note = f"The {len(table) - 1} of {len(every):,} that are numbered on the map."
    yield Picture("Segments that lose the most", note, table=table, text_columns=2, rows=every)
