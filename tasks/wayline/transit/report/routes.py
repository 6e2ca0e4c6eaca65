"""One route over the dates: on each of its patterns, the delay from stop to stop and one day in time and distance."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import Range1d
from bokeh.models import Span as Rule

from wayline.reports import charts
from wayline.reports.day import Picture, Row
from wayline.reports.findings import amount
from wayline.reports.links import named
from wayline.reports.span import CHANGE, DETAIL, FAULT, Finding, Span
from wayline.transit.report.day import MAX_TRIPS, VISIT_TIMES, time_distance
from wayline.wording import counted

MIN_VISITS = 5
NOTABLE_SHARE = 0.03
NOTABLE_S = 60
"""A stretch is named if three trips in four get this much later on it."""
MAX_PATTERNS, MAX_STRETCHES = 16, 5
ROW_PX = 15
MAX_NAMED = 45
MAX_LETTERS = 26
OF_ROUTE = """dataset = %(dataset)s AND route_id = ANY(%(ids)s) AND service_date = ANY(%(both)s)
    AND (service_date, route_id) IN (SELECT * FROM unnest(%(on)s::date[], %(ids)s::text[]))"""
PATTERNS = f"""
    SELECT direction_id, stops, array_agg(service_date) AS dates, array_agg(trip_id_performed) AS trips,
           array_agg(delays) AS delays
    FROM (SELECT service_date, trip_id_performed, min(direction_id) AS direction_id,
                 array_agg(stop_id ORDER BY trip_stop_sequence) AS stops,
                 array_agg(CASE WHEN counted THEN delay_s END ORDER BY trip_stop_sequence) AS delays
          FROM stop_visits WHERE {OF_ROUTE} GROUP BY 1, 2) AS trips
    GROUP BY 1, 2 ORDER BY cardinality(stops) DESC, count(*) DESC, 1, 2"""
HURRY = 3
# Timetables are in whole minutes, so a stretch is given one more.
HURRIED = f"""
    WITH due AS (
        SELECT lag(stop_id) OVER trip AS origin, stop_id, (along_m - lag(along_m) OVER trip)
               / (greatest(date_part('epoch', schedule_arrival_time - lag(schedule_departure_time) OVER trip), 0) + 60)
               AS speed
        FROM stop_visits WHERE {OF_ROUTE} AND schedule_arrival_time IS NOT NULL
        WINDOW trip AS (PARTITION BY service_date, trip_id_performed ORDER BY trip_stop_sequence))
    SELECT origin, stop_id FROM due GROUP BY 1, 2
    HAVING avg(speed) > {HURRY} * (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY speed) FROM due)"""
NAMES = """SELECT stop_name(%(dataset)s, %(date)s, id) AS name
           FROM unnest(%(stops)s::text[]) WITH ORDINALITY AS t (id, n) ORDER BY n"""


@dataclass
class Pattern:
    """The trips between two terminals that call at these stops, or pass some of them."""

    direction: int | None
    stops: list[str]
    trips: pd.DataFrame
    """The index has each trip's date and id. A column has the delays at the stop of its number, in seconds."""

    def on(self, dates: Mapping[date, str]) -> pd.DataFrame:
        return self.trips[self.trips.index.get_level_values("date").isin(list(dates))]


def pictures(span: Span, ids: Mapping[date, str], name: str) -> Iterator[Picture | Finding]:
    """`ids` has the route's id on each date. Unless routes have been chosen, only one pattern gets its day drawn."""
    route = {"on": list(ids), "ids": list(ids.values())}
    patterns = _that_matter(span, patterns_of(span.rows(PATTERNS, **route)))
    if left_out := len(patterns[MAX_PATTERNS:]):
        yield Finding(f"{name} has {counted(left_out, 'rarer pattern')} besides those that are drawn.", weight=DETAIL)
    if span.routes:
        yield from _falling_behind(span, patterns, name, route)
    days = []
    for pattern in patterns[:MAX_PATTERNS]:
        trips = pattern.on(span.now).index.to_frame(index=False)
        day = max(Counter(trips["date"]).items(), key=lambda own: own[::-1])[0]
        names = [row["name"] for row in span.on(day).rows(NAMES, stops=pattern.stops)]
        title = f"{name}, {named('stop', pattern.stops[0], names[0])} to {named('stop', pattern.stops[-1], names[-1])}"
        yield from _delays(span, pattern, names, f"{title}: delay at each stop", name)
        days.append((title, span.on(day), list(trips["trip"][trips["date"] == day])))
    for title, own, trips in days if span.routes else days[:1]:
        if plot := time_distance(own, trips[:MAX_TRIPS]):
            note = (
                "The date with the most trips on this pattern. Flat is standing, lines that close up are bunching, and"
                " a break is a stop without a time."
            )
            rows = own.query(VISIT_TIMES.format("trip_id_performed = ANY(%(trips)s)"), trips=trips)
            legend = [("As driven", charts.BLUE), ("As scheduled", charts.GREY)]
            yield Picture(f"{title}: {own.date:%A} {own.date}", note, plot, legend, topic=name, rows=rows)


def patterns_of(rows: Sequence[Row]) -> list[Pattern]:
    """`rows` has the longest sequences of stops first, and the shorter ones join them where they can."""
    found: list[Pattern] = []
    for row in rows:
        index = pd.MultiIndex.from_arrays([row["dates"], row["trips"]], names=["date", "trip"])
        trips = pd.DataFrame(np.array(row["delays"], float), index)
        for pattern in (own for own in found if own.direction == row["direction_id"]):
            if places := _places(row["stops"], pattern.stops):
                pattern.trips = pd.concat([pattern.trips, trips.set_axis(places, axis=1)])
                break
        else:
            found.append(Pattern(row["direction_id"], row["stops"], trips))
    return found


def _places(stops: Sequence[str], among: Sequence[str]) -> list[int] | None:
    """Where the stops stand in a longer sequence between the same terminals."""
    rest = iter(enumerate(among[:-1]))
    places = [next((place for place, own in rest if own == stop), -1) for stop in stops[:-1]]
    return [*places, len(among) - 1] if (stops[0], stops[-1]) == (among[0], among[-1]) and -1 not in places else None


def _that_matter(span: Span, patterns: list[Pattern]) -> list[Pattern]:
    """Those with a notable share of the visits or of the late ones, or with a stop that no busier one has."""
    delays = [pattern.on(span.now).to_numpy() for pattern in patterns]
    counts = np.array(
        [[np.isfinite(own).sum(), (own > span.settings["on_time"]["late_s"]).sum()] for own in delays]
    ).reshape(-1, 2)
    shares = (counts / np.maximum(counts.sum(axis=0), 1)).max(axis=1, initial=0)
    found, seen = list[Pattern](), set[tuple[int | None, str]]()
    for place in np.argsort(-shares, kind="stable"):
        calls = {(patterns[place].direction, stop) for stop in patterns[place].stops}
        if len(delays[place]) and (span.routes or not found or shares[place] >= NOTABLE_SHARE or calls - seen):
            found.append(patterns[place])
            seen |= calls
    return found


def _falling_behind(span: Span, patterns: Sequence[Pattern], name: str, route: Row) -> Iterator[Finding]:
    """A stretch that is always slow loses nothing against a clear run, and shows only against the timetable."""
    added: dict[tuple[str, str], list[float]] = {}
    for pattern in patterns:
        late = np.maximum(pattern.on(span.now).to_numpy(), 0)  # A vehicle that was early only waits for its time.
        for ends, own in zip(pairwise(pattern.stops), np.diff(late).T, strict=True):
            added.setdefault(ends, []).extend(own[np.isfinite(own)])
    steady = {
        ends: own for ends, own in added.items() if len(own) >= MIN_VISITS and np.quantile(own, 0.25) >= NOTABLE_S
    }
    if not steady:
        return
    hurried = {(row["origin"], row["stop_id"]) for row in span.rows(HURRIED, **route)}

    def told(stretches: Collection[tuple[str, str]]) -> Iterator[str]:
        for ends in sorted(stretches, key=lambda ends: -np.median(steady[ends]) * len(steady[ends]))[:MAX_STRETCHES]:
            names = (row["name"] for row in span.rows(NAMES, stops=list(ends)))
            way = " → ".join(named("stop", *own) for own in zip(ends, names, strict=True))
            yield f"{way}, by a median of {amount(float(np.median(steady[ends])), 's')} on {len(steady[ends]):,} trips."

    if cases := list(told(steady.keys() - hurried)):
        yield Finding(f"{name} falls behind its timetable most on {cases[0]}", cases[1:], CHANGE)
    if cases := list(told(steady.keys() & hurried)):
        text = (
            f"A stop of {name} may be misplaced in the GTFS, or its time wrong. The timetable asks for over {HURRY}"
            f" times the route's usual speed, and trips fall behind it, on {cases[0]}"
        )
        yield Finding(text, cases[1:], FAULT)


def _delays(span: Span, pattern: Pattern, names: Sequence[str], title: str, topic: str) -> Iterator[Picture]:
    now, before = pattern.on(span.now), pattern.on(span.before)
    stops = pd.DataFrame({"stop_id": pattern.stops, "stop_name": names, "visits": now.count()})
    stops["late_visits"] = (now > span.settings["on_time"]["late_s"]).sum()
    for column, share in {"delay_p15_s": 0.15, "delay_p50_s": 0.5, "delay_p85_s": 0.85}.items():
        stops[column] = now.quantile(share)
    if span.before:
        stops["delay_p50_before_s"] = before.median().where(before.count() >= min(MIN_VISITS, len(span.before)))
    if len(timed := stops[stops["visits"] > 0]) < 2:
        return
    few = bool((timed["visits"] < MIN_VISITS).any())
    note = (
        f"{counted(len(now), 'trip')}, in the order of travel."
        + f" A hollow dot rests on under {MIN_VISITS} visits." * few
    )
    legend = [("Median", charts.BLUE), ("15th to 85th percentile", charts.SKY)]
    legend += [("Median in the range compared with (dashed)", charts.RED)] * bool(span.before)
    yield Picture(title, note, _profile(timed), legend, wide=False, topic=topic, rows=stops.to_dict("records"))


def _profile(stops: pd.DataFrame) -> Any:
    step, minutes = -(-len(stops) // MAX_NAMED), stops.filter(like="delay_") / 60
    names = [name[:MAX_LETTERS] if at % step == 0 else "" for at, name in enumerate(stops["stop_name"])]
    fill = [charts.BLUE if visits >= MIN_VISITS else "white" for visits in stops["visits"]]
    rows = stops[["stop_name", "visits"]].join(minutes.rename(columns=lambda name: name.removesuffix("_s")))
    data = charts.source(rows.to_dict("records"), y=list(range(len(stops))), name=names, fill=fill)
    least = min(minutes.min(axis=None), 0)
    most = max(minutes.max(axis=None), 0, least + 1)
    # The names take the left of the chart, where an axis would read them as TeX.
    ranges: Row = {"x_range": (least - 0.9 * (most - least), most + 0.05 * (most - least)), "y_range": (len(stops), -1)}
    plot = charts.chart("Minutes late", height=90 + ROW_PX * len(stops) // step, **ranges)
    plot.yaxis.visible = plot.ygrid.visible = False
    plot.xaxis.bounds = plot.xgrid.bounds = (least, most)
    plot.xaxis.ticker.desired_num_ticks = 4
    plot.extra_x_ranges = {"edge": Range1d(0, 1)}
    plot.text(0, "y", "name", source=data, x_range_name="edge", text_font_size="10px", text_baseline="middle")
    plot.add_layout(Rule(location=0, dimension="height", line_color=charts.GREY))
    plot.harea("delay_p15", "delay_p85", "y", source=data, color=charts.SKY, alpha=0.35)
    if "delay_p50_before" in rows:
        plot.line("delay_p50_before", "y", source=data, color=charts.RED, line_width=2, line_dash="dashed")
    plot.line("delay_p50", "y", source=data, color=charts.BLUE, line_width=2)
    dots = plot.scatter("delay_p50", "y", source=data, line_color=charts.BLUE, fill_color="fill", size=6)
    charts.hover(plot, dots, ("Stop", "@stop_name"), ("Median", "@delay_p50{0.0} min"), ("Visits", "@visits"))
    return plot
