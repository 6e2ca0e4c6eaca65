"""A transit date in its report: speeds on a map, trips in time and distance, and punctuality."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from bokeh.models import Range1d, TabPanel, Tabs
from bokeh.transform import linear_cmap, log_cmap

from wayline.reports import charts, findings
from wayline.reports.comparison import compare
from wayline.reports.day import Day, Figure, Picture, in_layer, quantity
from wayline.reports.maps import PALETTE, street_map
from wayline.reports.span import Span, periods_of
from wayline.transit.report import feed, measures, predictions
from wayline.transit.report.measures import DELAY, ON_TIME, SPEED
from wayline.transit.report.names import names_of

MAX_SEGMENTS = 6000
MAX_CELLS = 5000
MAX_NAMES = 60
MAX_PATTERNS = 6
MAX_TRIPS = 200
MAX_ROUTES = 15
MAX_STOP_NAMES = 20
NO_TIMES = "There are no speeds or punctuality, since no trip was timed at GTFS stops."
DELAY_MINUTES = (-10, 20)
PUNCTUALITY = {"early": charts.SKY, "on_time": charts.GREEN, "late": charts.RED}
OWN = "dataset = %(dataset)s AND service_date = %(date)s"
ROUTE_NAMES = "(SELECT string_agg(DISTINCT route_name(%(dataset)s, %(date)s, id), ', ') FROM unnest(routes) AS id)"
SPEEDS = f"""
    SELECT t.segment_id, from_stop_id, stop_name(%(dataset)s, %(date)s, from_stop_id) AS from_stop_name, to_stop_id,
           stop_name(%(dataset)s, %(date)s, to_stop_id) AS to_stop_name, {ROUTE_NAMES} AS routes, trips,
           (3.6 * length_m / running_s)::float8 AS speed_km_h, geom
    FROM (SELECT segment_id, count(*) AS trips, array_agg(DISTINCT route_id) AS routes, avg(running_s) AS running_s
          FROM stop_visits WHERE {OWN} AND running_s > 0 GROUP BY 1 ORDER BY 2 DESC, 1) AS t,
         LATERAL (SELECT * FROM segments WHERE {in_layer("segments")} AND segment_id = t.segment_id LIMIT 1) AS s
    ORDER BY trips DESC, t.segment_id"""
CELLS = f"""SELECT round(lon * 1000) / 1000 AS lon, round(lat * 1000) / 1000 AS lat, count(*) AS pings
            FROM pings WHERE {OWN} GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2"""
VISIT_COLUMNS = """service_date, route_id, direction_id, trip_id_performed, trip_id_scheduled, vehicle_id,
    trip_stop_sequence, stop_id, stop_name(dataset, service_date, stop_id), along_m, schedule_arrival_time,
    schedule_departure_time, actual_arrival_time, actual_departure_time, delay_s, uncertainty_s"""
VISIT_TIMES = (
    f"SELECT {VISIT_COLUMNS} FROM stop_visits WHERE {OWN} AND {{}} ORDER BY trip_id_performed, trip_stop_sequence"
)
SHARES = "sum(visits)::int AS visits, " + ", ".join(f"(sum({n}) / sum(visits))::float8 AS {n}" for n in PUNCTUALITY)


def figures(day: Day) -> list[Figure]:
    [row], span = day.rows(f"SELECT count(*) AS trips FROM trips_performed WHERE {OWN}"), _alone(day)
    return [
        Figure("Trips", row["trips"]),
        *measures.headline(span, measures.punctuality_and_speed(span), (ON_TIME, SPEED)),
    ]


def _alone(day: Day) -> Span:
    return Span(**vars(day), now={day.date: ""}, before={}, periods=())


def pictures(day: Day) -> Iterator[Picture]:
    daily = measures.punctuality_and_speed(span := _alone(day))
    has_speeds = len(daily) and findings.overall(daily, [SPEED])
    yield from (has_speeds and _speeds(day)) or _pings(day, measures.NO_SPEED if daily["driven"].sum() else NO_TIMES)
    yield from _time_distance(day)
    yield from _punctuality(day, daily)
    yield from predictions.of_day(replace(span, periods=periods_of(day)))
    for finding in feed.quality(span):
        yield Picture("What the feed shows", finding.text)


def _speeds(day: Day) -> list[Picture]:
    rows = day.rows(f"""
        SELECT trips, routes, round(speed_km_h::numeric, 1)::float8 AS speed, from_stop_name AS origin,
               to_stop_name AS destination, ST_AsBinary(ST_Simplify(geom, 0.00003, true)) AS line
        FROM ({SPEEDS} LIMIT {MAX_SEGMENTS}) AS busiest ORDER BY speed DESC, segment_id""")
    if not rows:
        return []
    lines = [row.pop("line") for row in rows]
    view = street_map(day, *shapely.get_coordinates(shapely.from_wkb(lines)).T)
    slow, fast = 5 * (np.percentile([row["speed"] for row in rows], [10, 90]) // 5)
    colours = linear_cmap("speed", PALETTE, slow, fast + 5)
    data = charts.source(rows, **view.paths(lines))
    drawn = view.plot.multi_line("xs", "ys", source=data, color=colours, line_width=3.5, line_cap="round")
    view.colour_bar(colours, "Speed in km/h")
    busiest = sorted(range(len(rows)), key=lambda at: -rows[at]["trips"])[:MAX_NAMES]
    starts = shapely.get_coordinates(shapely.get_point(shapely.from_wkb([lines[at] for at in busiest]), 0))
    view.label(starts, [rows[at]["origin"] for at in busiest])
    facts = [("From", "@origin"), ("To", "@destination"), ("Speed", "@speed{0.0} km/h"), ("Trips", "@trips")]
    charts.hover(view.plot, drawn, *facts, ("Routes", "@routes"))
    which = f"the {len(rows):,} busiest" if len(rows) == MAX_SEGMENTS else f"{len(rows):,}"
    note = (
        f"Mean speed from stop to stop on {which} segments."
        " The slower is on top, and the ends of the scale hold all beyond them."
    )
    return [Picture("Segment speeds", note, view.plot, rows=day.query(SPEEDS), is_map=True)]


def _pings(day: Day, cause: str) -> list[Picture]:
    """In place of speeds."""
    rows = day.rows(f"{CELLS} LIMIT {MAX_CELLS}")[::-1]
    if not rows:
        return []
    lon, lat = ([row.pop(name) for row in rows] for name in ("lon", "lat"))
    view, colours = street_map(day, lon, lat), log_cmap("pings", PALETTE, 1, max(10, rows[-1]["pings"]))
    x, y = view.project(lon, lat)
    drawn = view.plot.scatter("x", "y", source=charts.source(rows, x=x, y=y), color=colours, size=4)
    view.colour_bar(colours, "Pings")
    charts.hover(view.plot, drawn, ("Pings", "@pings"))
    note = f"Pings in cells of about 100 m. {cause}"
    every = day.query(f"SELECT *, ST_Point(lon, lat, 4326) AS geom FROM ({CELLS}) AS cells")
    return [Picture("Where the vehicles were", note, view.plot, rows=every, is_map=True)]


def _time_distance(day: Day) -> Iterator[Picture]:
    patterns = day.rows(f"""
        SELECT DISTINCT ON (total, route_id, direction_id) route_id, direction_id, trips,
               route_name(%(dataset)s, %(date)s, route_id)
        FROM (SELECT route_id, direction_id, shape_id, array_agg(trip_id_performed ORDER BY first_ping_time) AS trips,
                     -sum(count(*)) OVER (PARTITION BY route_id) AS total
              FROM trips_performed WHERE {OWN} AND shape_id IS NOT NULL GROUP BY 1, 2, 3) AS shapes
        ORDER BY total, route_id, direction_id, cardinality(trips) DESC, shape_id LIMIT {MAX_PATTERNS}""")
    tabs = []
    for pattern in patterns:
        direction = "" if pattern["direction_id"] is None else f", direction {pattern['direction_id']}"
        if plot := time_distance(day, pattern["trips"][:MAX_TRIPS]):
            tabs.append(TabPanel(child=plot, title=f"{pattern['route_name'][:30]}{direction}"))
    if tabs:
        note = (
            f"The busiest routes, each on its usual path, up to {MAX_TRIPS} trips. Flat is standing, lines that close"
            " up are bunching, and a break is a stop without a time."
        )
        legend = [("As driven", charts.BLUE), ("As scheduled", charts.GREY)]
        yield Picture(
            "Time and distance",
            note,
            Tabs(tabs=tabs, sizing_mode="stretch_width"),
            legend,
            rows=day.query(VISIT_TIMES.format("true")),
        )


def time_distance(day: Day, trips: list[str]) -> Any:
    """Of trips that take one path."""

    def line(arrival: str, departure: str) -> str:
        return f"array_agg(ARRAY[{arrival}, {departure}] ORDER BY trip_stop_sequence)"

    def times(kind: str) -> str:
        return line(*(charts.clock(f"{kind}_{end}_time") for end in ("arrival", "departure")))

    rows = day.rows(
        f"""SELECT coalesce(trip_id_scheduled, trip_id_performed) AS trip, vehicle_id AS vehicle,
                   trip_id_performed AS performed,
                   {times("actual")} AS actual,
                   {times("schedule")} AS due, {line("along_m", "along_m")} AS along
            FROM stop_visits WHERE {OWN} AND trip_id_performed = ANY(%(trips)s)
            GROUP BY trip_id_performed, 1, 2 ORDER BY trip_id_performed""",
        trips=trips,
    )
    if not rows:
        return None
    lines = {name: [charts.series(row.pop(name)).ravel() for row in rows] for name in ("actual", "due", "along")}
    data = charts.source(rows, **lines | {"along": [metres / 1000 for metres in lines["along"]]})
    plot = charts.over_time("Kilometres along the route", height=480, zoom=True)
    plot.multi_line("due", "along", source=data, color=charts.GREY, alpha=0.6)
    drawn = plot.multi_line("actual", "along", source=data, color=charts.BLUE, line_width=1.5)
    charts.hover(plot, drawn, ("Trip", "@trip"), ("Vehicle", "@vehicle"))
    longest = max(range(len(rows)), key=lambda row: len(lines["along"][row]))
    _name_stops(day, plot, rows[longest]["performed"])
    return plot


def _name_stops(day: Day, plot: Any, trip: str) -> None:
    """At the left edge, as many as have room."""
    stops = day.rows(
        f"""SELECT along_m / 1000 AS y, stop_name(dataset, service_date, stop_id) AS name FROM stop_visits
            WHERE {OWN} AND trip_id_performed = %(trip)s ORDER BY trip_stop_sequence""",
        trip=trip,
    )
    named, room = [stops[0], stops[-1]], (stops[-1]["y"] - stops[0]["y"]) / MAX_STOP_NAMES
    for stop in stops[1:-1]:
        if all(abs(stop["y"] - other["y"]) >= room for other in named):
            named.append(stop)
    plot.extra_x_ranges = {"edge": Range1d(0, 1)}
    plot.x_range.update(renderers=list(plot.renderers), range_padding=0.2)
    look = {"text_font_size": "10px", "text_baseline": "middle", "text_color": charts.INK, "x_offset": 3}
    backing = {"background_fill_color": "white", "background_fill_alpha": 0.75}
    plot.text(0, "y", "name", source=charts.source(named), x_range_name="edge", **look, **backing)


def _punctuality(day: Day, daily: pd.DataFrame) -> Iterator[Picture]:
    hours = day.rows(f"SELECT hour, {SHARES} FROM on_time_performance WHERE {OWN} GROUP BY 1 ORDER BY 1")
    if not hours:
        return
    labels = [name.replace("_", " ").capitalize() for name in PUNCTUALITY]
    plot = charts.by_hour("Share of stop visits", y_range=(0, 1))
    colours = list(PUNCTUALITY.values())
    bars = plot.vbar_stack(list(PUNCTUALITY), x="hour", width=0.85, color=colours, source=charts.source(hours))
    shares = [(label, f"@{name}{{0.0%}}") for label, name in zip(labels, PUNCTUALITY, strict=True)]
    charts.hover(plot, bars, ("Hour", "@hour"), ("Visits", "@visits"), *shares)
    charts.count_up(plot, "0%")
    middles = [row["early"] + row["on_time"] / 2 for row in hours]
    charts.write_shares(plot, [row["hour"] for row in hours], middles, [row["on_time"] for row in hours], sign="")
    note = f"{measures.on_time_rule(day)} Each bar has its percentage on time."
    every = [{name + "_share" * (name in PUNCTUALITY): own for name, own in row.items()} for row in hours]
    yield Picture("Punctuality by hour", note, plot, list(zip(labels, colours, strict=True)), wide=False, rows=every)
    yield _delays(day)
    names, changes = names_of(day, "route", daily), compare(daily, "route_id", (ON_TIME, DELAY))
    routes = sorted((own for own in changes if own.measure is ON_TIME and own.count), key=measures.at_best)
    rows = {own.key: [names[own.key], quantity(own.count)] for own in routes[:MAX_ROUTES]}
    note = f"{len(rows)} of {len(routes):,}. Here {measures.WORST_FIRST}{measures.BOUNDS_NOTE}"
    every = findings.as_rows(changes, {own.key: {"route_id": own.key, "route_name": names[own.key]} for own in routes})
    yield Picture("Punctuality by route", note, table=findings.table(changes, ["Route", "Visits"], rows), rows=every)


def _delays(day: Day) -> Picture:
    first, last = DELAY_MINUTES
    rows = day.rows(f"""
        SELECT least(greatest(floor(delay_s / 60.0), {first}), {last})::float8 + 0.5 AS minute, count(*) AS visits
        FROM stop_visits WHERE {OWN} AND delay_s IS NOT NULL GROUP BY 1""")
    plot = charts.chart("Minutes late", "Stop visits", x_range=(first - 0.5, last + 1.5))
    bars = plot.vbar("minute", top="visits", width=0.85, color=charts.BLUE, source=charts.source(rows))
    charts.hover(plot, bars, ("Visits", "@visits{0,0}"))
    charts.count_up(plot)
    every = f"""SELECT floor(delay_s / 60.0)::int AS minutes_late, count(*) AS visits FROM stop_visits
                WHERE {OWN} AND delay_s IS NOT NULL GROUP BY 1 ORDER BY 1"""
    note = "At all timed stops. The outermost bars hold everything beyond them."
    return Picture("Delays", note, plot, wide=False, rows=day.query(every))
