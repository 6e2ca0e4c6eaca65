"""One route over the dates: its delay from stop to stop, and one day of it in time and distance."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date

from bokeh.models import Range1d
from bokeh.models import Span as Rule

from wayline.reports import charts
from wayline.reports.day import Picture, Row
from wayline.reports.span import Span
from wayline.transit.report.day import MAX_TRIPS, time_distance

MIN_VISITS = 5
ROW_PX = 15
MAX_NAMED = 45
MAX_LETTERS = 26
OF_ROUTE = """dataset = %(dataset)s AND route_id = ANY(%(ids)s)
    AND (service_date, route_id) IN (SELECT * FROM unnest(%(on)s::date[], %(ids)s::text[]))"""
# In each direction, the path that most trips took, and the date that had the most of them.
USUAL = f"""
    SELECT DISTINCT ON (direction_id) * FROM (
        SELECT direction_id, shape_id, service_date, array_agg(trip_id_performed ORDER BY first_ping_time) AS trips,
               mode() WITHIN GROUP (ORDER BY trip_end_stop_id) AS last_stop,
               sum(count(*)) OVER (PARTITION BY direction_id, shape_id) AS total
        FROM trips_performed WHERE {OF_ROUTE} AND service_date = ANY(%(dates)s) AND shape_id IS NOT NULL
        GROUP BY 1, 2, 3) AS days
    ORDER BY direction_id, total DESC, shape_id, cardinality(trips) DESC, service_date DESC"""
DELAYS = f"""
    WITH longest AS (
        SELECT trip_id_performed FROM stop_visits
        WHERE {OF_ROUTE} AND service_date = %(date)s AND trip_id_performed = ANY(%(trips)s)
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1
    ), delays AS MATERIALIZED (
        SELECT stop_id, count(*) FILTER (WHERE is_now) AS visits, count(*) FILTER (WHERE NOT is_now) AS earlier,
               percentile_cont(ARRAY[0.15, 0.5, 0.85]) WITHIN GROUP (ORDER BY delay_s / 60.0)
                   FILTER (WHERE is_now) AS now,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY delay_s / 60.0) FILTER (WHERE NOT is_now) AS before
        FROM (SELECT *, service_date = ANY(%(dates)s) AS is_now FROM stop_visits
              WHERE {OF_ROUTE} AND service_date = ANY(%(both)s) AND direction_id IS NOT DISTINCT FROM %(direction)s
                AND delay_s IS NOT NULL AND counted) AS v GROUP BY 1)
    SELECT stop_name(dataset, service_date, stop_id) AS stop, visits, now[1] AS low, now[2] AS median, now[3] AS high,
           CASE WHEN earlier >= {MIN_VISITS} THEN before ELSE 'NaN' END AS before
    FROM stop_visits JOIN longest USING (trip_id_performed) JOIN delays USING (stop_id)
    WHERE {OF_ROUTE} AND service_date = %(date)s AND visits >= {MIN_VISITS} ORDER BY trip_stop_sequence"""


def pictures(span: Span, ids: Mapping[date, str], name: str) -> Iterator[Picture]:
    """`ids` has the route's id on each date."""
    route = {"on": list(ids), "ids": list(ids.values())}
    query = "SELECT stop_name(%(dataset)s, %(service_date)s, %(last_stop)s)"
    usual = [way | span.rows(query, **way)[0] for way in span.rows(USUAL, **route)]
    for way in usual:
        own = route | {"direction": way["direction_id"], "trips": way["trips"]}
        if len(stops := span.on(way["service_date"]).rows(DELAYS, **own)) > 1:
            title = f"{name} to {way['stop_name']}: delay at each stop"
            yield replace(_delays(stops, title, bool(span.before)), topic=name)
    if usual:
        way = max(usual, key=lambda own: own["total"])
        if plot := time_distance(span.on(way["service_date"]), way["trips"][:MAX_TRIPS]):
            note = (
                "The date with the most trips on the route's usual path. Flat is standing, lines that close up are"
                " bunching, and a break is a stop without a time."
            )
            title = f"{name} to {way['stop_name']}: {way['service_date']:%A} {way['service_date']}"
            yield Picture(title, note, plot, [("As driven", charts.BLUE), ("As scheduled", charts.GREY)], topic=name)


def _delays(stops: list[Row], title: str, is_compared: bool) -> Picture:
    step = -(-len(stops) // MAX_NAMED)
    names = [row["stop"][:MAX_LETTERS] if at % step == 0 else "" for at, row in enumerate(stops)]
    data = charts.source(stops, y=list(range(len(stops))), name=names)
    values = [value for row in stops for value in (row["low"], row["high"], row["before"], 0) if value == value]
    least, most = min(values), max(*values, min(values) + 1)
    # The names take the left of the chart, where an axis would read them as TeX.
    ranges: Row = {"x_range": (least - 0.9 * (most - least), most + 0.05 * (most - least)), "y_range": (len(stops), -1)}
    plot = charts.chart("Minutes late", height=90 + ROW_PX * len(stops) // step, **ranges)
    plot.yaxis.visible = plot.ygrid.visible = False
    plot.xaxis.bounds = plot.xgrid.bounds = (least, most)
    plot.extra_x_ranges = {"edge": Range1d(0, 1)}
    plot.text(0, "y", "name", source=data, x_range_name="edge", text_font_size="10px", text_baseline="middle")
    plot.add_layout(Rule(location=0, dimension="height", line_color=charts.GREY))
    plot.harea("low", "high", "y", source=data, color=charts.SKY, alpha=0.35)
    plot.line("before", "y", source=data, color=charts.RED, line_width=2, line_dash="dashed")
    plot.line("median", "y", source=data, color=charts.BLUE, line_width=2)
    dots = plot.scatter("median", "y", source=data, color=charts.BLUE, size=5)
    charts.hover(plot, dots, ("Stop", "@stop"), ("Median", "@median{0.0} min"), ("Visits", "@visits"))
    legend = [("Median", charts.BLUE), ("15th to 85th percentile", charts.SKY)]
    legend += [("Median in the range compared with (dashed)", charts.RED)] * is_compared
    return Picture(
        title, f"In the order of travel, at stops with at least {MIN_VISITS} timed visits.", plot, legend, wide=False
    )
