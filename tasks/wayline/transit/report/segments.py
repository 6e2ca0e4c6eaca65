"""The ways from stop to stop: where time is lost, and where that changed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import shapely
from bokeh.transform import linear_cmap

from wayline.reports import charts, findings
from wayline.reports.comparison import MIN_OBSERVATIONS, Change, Measure, compare
from wayline.reports.day import Picture, Row, in_layer, quantity
from wayline.reports.span import Finding, Span
from wayline.transit.report.day import MAX_SEGMENTS, PALETTE, street_map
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


RUNNING = Measure("Mean running time", "s", "running", "runs", 5, "lower", _running_bounds)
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
PLACES = """
    SELECT segment_id, stop_name(%(dataset)s, date, from_stop_id) AS origin,
           stop_name(%(dataset)s, date, to_stop_id) AS destination,
           ST_AsBinary(ST_Simplify(geom, greatest(0.00003, ST_Length(geom) / 100), true)) AS line
    FROM (SELECT DISTINCT ON (segment_id) * FROM segments
          JOIN (SELECT version, max(date) AS date FROM day_versions
                WHERE dataset = %(dataset)s AND layer = 'segments' AND date = ANY(%(dates)s) GROUP BY 1) AS v
                USING (version)
          WHERE dataset = %(dataset)s AND segment_id = ANY(%(ids)s) ORDER BY segment_id, date DESC) AS s"""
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
    changed = [change.key for change in changes if change.is_change or change.is_possible]
    slowest = (
        sums[(sums["runs"] >= MIN_OBSERVATIONS) & (sums["metres"] >= SHORTEST_M * sums["runs"])]
        .nsmallest(1, "speed")
        .index
    )
    places = _places(span, [*sums.index[:MAX_SEGMENTS], *changed, *slowest], route_names)
    titles = {key: f"{own['title']} ({own['routes']})" for key, own in places.items()}

    yield from findings.changes_finding(changes, "segment", titles)
    top = sums.index[0]
    text = (
        f"Vehicles lost {quantity(sums['lost'].sum())} hours between stops, against a clear run. The most,"
        f" {sums['lost'].iloc[0]:,.1f}, were lost on {titles[top]}."
    )
    yield Finding(
        text + "".join(f" The slowest was {titles[key]}, at {quantity(sums['speed'][key], 'km/h')}." for key in slowest)
    )

    if sure := [change for change in changes if change.is_change][:MAX_LISTED]:
        rows = [
            [
                places[own.key]["title"],
                places[own.key]["routes"],
                quantity(own.count),
                findings.cell(own),
                f"{own.difference * own.count / 3600:+,.1f}",
            ]
            for own in sure
        ]
        note = "Those that added the most time to all their trips first." + findings.CHANGES_NOTE
        table = [["Segment", "Routes", "Trips", RUNNING.name, "Hours added"], *rows]
        yield Picture("Segments that changed", note, table=table, text_columns=2)
    yield _map(span, sums.iloc[:MAX_SEGMENTS], places)


def _time_added(change: Change) -> tuple[bool, float]:
    return change.is_change, change.difference * change.count if change.is_judged else -np.inf


def _places(span: Span, ids: Sequence[str], route_names: Mapping[str, str]) -> dict[str, Row]:
    rows = span.rows(PLACES, ids=list(set(ids)))
    routes = {row["segment_id"]: row["routes"] for row in span.rows(ROUTES)}
    for row, found in zip(rows, span.rows(STREETS, lines=[row["line"] for row in rows]), strict=True):
        row["street"] = found["street"]
        row["title"] = f"{row['origin']} → {row['destination']}" + f", along {row['street']}" * bool(row["street"])
        names = sorted(route_names.get(route, route) for route in routes[row["segment_id"]])
        row["routes"] = ", ".join(names[:4]) + f" and {len(names) - 4} more" * (len(names) > 4)
    return {row["segment_id"]: row for row in rows}


def _map(span: Span, sums: pd.DataFrame, places: Mapping[str, Row]) -> Picture:
    rows = [places[key] | own for key, own in sums[["runs", "lost", "speed"]].to_dict("index").items()]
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

    middles = shapely.get_coordinates(shapely.line_interpolate_point(lines[:MAX_NAMES], 0.5, normalized=True))
    x, y = view.project(*middles[:MAX_LISTED][::-1].T)
    ranks = charts.source([{"rank": str(rank)} for rank in range(len(x), 0, -1)], x=x, y=y)
    look = {"text_align": "center", "text_baseline": "middle", "text_font_size": "11px", "text_font_style": "bold"}
    badge = {"background_fill_color": "white", "border_line_color": charts.INK, "padding": 2, "border_radius": 6}
    starts = shapely.get_coordinates(shapely.get_point(lines[:MAX_NAMES], 0))
    view.label(starts[:MAX_LISTED], [row["origin"] for row in rows[:MAX_LISTED]])
    if streets := {
        row["street"]: place for row, place in reversed([*zip(rows, middles, strict=False)]) if row["street"]
    }:
        view.label([*streets.values()][::-1], [*streets][::-1], text_font_style="italic")
    view.label(starts, [row["origin"] for row in rows[:MAX_NAMES]])
    view.plot.text("x", "y", "rank", source=ranks, **look, **badge)

    table = [["Segment", "Routes", "Trips", "Speed", "Hours lost"]] + [
        [
            f"{rank}. {row['title']}",
            row["routes"],
            quantity(row["runs"]),
            quantity(row["speed"], "km/h"),
            f"{row['lost']:,.1f}",
        ]
        for rank, row in enumerate(rows[:MAX_LISTED], 1)
    ]
    note = (
        "Mean speed from stop to stop, with the slower drawn on top. The numbered segments lost the most vehicle hours"
        f" against a clear run, which is the {CLEAR_RUN * 100:.0f}th percentile of a segment's running times."
    )
    return Picture("Where time is lost", note, view.plot, table=table, text_columns=2)
