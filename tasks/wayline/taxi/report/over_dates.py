"""Dispatch in the report on a range of dates: demand, service and waits, by scenario and by hour."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from wayline.flows import over_dates as flows
from wayline.reports import charts, findings
from wayline.reports.comparison import DAYS, MIN_OBSERVATIONS, Measure, compare
from wayline.reports.day import ON_DATES, SHARE, Figure, Picture, Row, quantity
from wayline.reports.links import named
from wayline.reports.span import CHANGE, DETAIL, FAULT, IN_SPAN, Finding, Span
from wayline.reports.withheld import of_enough, withheld
from wayline.taxi.report import headlines, scenarios
from wayline.taxi.report.fleet import ENOUGH_RIDERS, HOUR, RIDES, unserved
from wayline.wording import in_a_row

REQUESTS = Measure("Requests a day", "", "requests", DAYS, 1)
SERVED = Measure("Served, of those offered", SHARE, "served", "requests", 0.005, "higher")
WAIT = Measure("Mean wait", "s", "wait", "served", 5, "lower")
POOLED = Measure("Pooled", SHARE, "pooled", "served", 0.01)
MEASURES = (REQUESTS, SERVED, WAIT, POOLED)
MAX_PERIOD_TABLES = MAX_NAMED = 4
PERIOD = "wayline_internal.period_at(request_time, timezone, starts, periods)"
BY_PERIOD = f"""
    SELECT date, scenario, {PERIOD} AS period, count(*) AS requests,
           count(*) FILTER (WHERE status = 'served') AS served, sum(wait_s) AS wait,
           count(*) FILTER (WHERE shared) AS pooled
    FROM rides JOIN day_divisions USING (dataset) WHERE {IN_SPAN} GROUP BY 1, 2, 3"""
NEVER_OFFERED = f"SELECT coalesce(sum(never_offered), 0) AS trips FROM taxi_demand WHERE {ON_DATES}"
TRIALS = f"SELECT scenario FROM scenario_results WHERE {ON_DATES} AND sizes <> scenario"
"""Each date has other ones, so they say nothing of a range."""
OUTDATED = f"SELECT DISTINCT scenario FROM scenario_results WHERE {ON_DATES} AND outdated ORDER BY 1"
BY_HOUR = f"""
    SELECT scenario, hour, count(*) AS requests, avg((status = 'served')::int)::float8 AS served,
           percentile_cont(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY wait_s) AS waits
    FROM (SELECT *, {HOUR} AS hour FROM rides WHERE {ON_DATES}) AS r
    GROUP BY scenario, ROLLUP (hour) {ENOUGH_RIDERS}
    ORDER BY array_position(%(names)s::text[], scenario), scenario, hour"""


def over_dates(span: Span) -> Iterator[Finding | Figure | Picture]:
    rows = span.rows(BY_HOUR, names=list(scenarios.names(span)))
    trials = {row["scenario"] for row in span.rows(TRIALS)} - {span.scenario}
    if totals := {row["scenario"]: row for row in rows if row["hour"] is None and row["scenario"] not in trials}:
        hours = {name: [row for row in rows if row["scenario"] == name and row["hour"] is not None] for name in totals}
        daily, first = span.frame(BY_PERIOD), span.scenario or next(iter(totals))
        daily = of_enough(span, daily[daily["scenario"].isin(list(totals))], ["is_now", "scenario"], "requests")
        links = {name: named("scenario", name, name) for name in dict.fromkeys([first, *totals])}
        changes, days = compare(daily, "scenario", MEASURES), daily.loc[daily["is_now"]].groupby("scenario")["date"]
        peak = max(hours[first], key=lambda row: row["requests"], default=None)
        busiest = peak and (
            f" The busiest hour began at {peak['hour']:02}:00,"
            f" with {quantity(peak['requests'] / days.nunique()[first])} a day."
        )
        yield from findings.beside_earlier(span, lambda own: headlines.demand_figures(own, [first]))
        for figure in findings.headline(own for own in changes if own.key == first and own.measure is not POOLED):
            yield figure if figure.name == REQUESTS.name else replace(figure, name=f"{figure.name} ({first})")
        [left_out] = span.rows(NEVER_OFFERED)
        yield Finding(
            f"There were {totals[first]['requests']:,} requests.{busiest or ''}"
            + f" Another {left_out['trips']:,} trips had no place or no route on the roads, and were never offered."
            * bool(left_out["trips"])
        )
        for fleets in headlines.sized_fleets(span).values():
            share = headlines.wanted_dates(span, fleets[0]["sweep"])
            yield from findings.beside_earlier(span, partial(_fleet_figures, fleets[0]["name"], share))
            yield Finding(headlines.told_for_dates(fleets, share), weight=CHANGE)
        told = [_told(links[own], totals[own], hours[own]) for own in links]
        yield Finding(told[0], weight=FAULT)
        if others := [f"{links[own]} served {quantity(totals[own]['served'], SHARE)}" for own in links][
            1 : MAX_NAMED + 1
        ]:
            yield Finding(f"Of the other scenarios, {in_a_row(others)}.", told[1:], FAULT)
        if older := [named("scenario", row["scenario"], row["scenario"]) for row in span.rows(OUTDATED)]:
            yield Finding(f"On some dates these were made from older trips or roads: {', '.join(older)}.")
        for name in totals:
            yield from findings.overall_finding(
                span, [own for own in changes if own.key == name], f"Under {links[name]}"
            )
        labels = {name: [links[name], quantity(days.nunique()[name])] for name in totals}
        note = "Each over the dates on which it was simulated." + findings.CHANGES_NOTE * bool(span.before)
        every = findings.as_rows(changes, {name: {"scenario": name, "dates": days.nunique()[name]} for name in totals})
        yield from unserved(span, first)
        yield Picture("Scenarios", note, table=findings.table(changes, ["Scenario", "Dates"], labels), rows=every)
        if hidden := withheld(span, "requests", RIDES, HOUR, "*", scenario=first):
            yield Finding(f"An hour with too few requests is left out of the charts.{hidden}", weight=DETAIL)
        if peak:
            yield from _by_hour(span, {name: hours[name] for name in links if hours[name]}, days.nunique()[first])
        for name in list(links)[:MAX_PERIOD_TABLES]:
            own, note = daily[daily["scenario"] == name], "By the time of the request."
            yield from findings.by_period(
                span, own, MEASURES, f"{links[name]}, by day type and period", note, "requests"
            )
    yield from flows.over_dates(span)


def _fleet_figures(name: str, share: float, span: Span) -> Iterable[Figure]:
    fleets = headlines.sized_fleets(span).get(name)
    return headlines.fleet_figures(headlines.for_dates(fleets, share)) if fleets else ()


def _told(name: str, total: Row, hours: list[Row]) -> str:
    text = f"{name} served {quantity(total['served'], SHARE)} of the offered requests."
    if total["waits"]:
        half, most = (findings.amount(wait, "s") for wait in total["waits"])
        text += f" Half of its riders waited at most {half}, and nine in ten at most {most}."
    if len(busy := [row for row in hours if row["requests"] >= MIN_OBSERVATIONS]) > 1 and total["served"] < 1:
        worst = min(busy, key=lambda row: row["served"])
        text += f" Its worst hour began at {worst['hour']:02}:00, with {quantity(worst['served'], SHARE)} served."
    return text


def _by_hour(span: Span, hours: dict[str, list[Row]], days: int) -> Iterator[Picture]:
    demand = [{"hour": row["hour"], "requests": row["requests"] / days} for row in next(iter(hours.values()))]
    plot = charts.by_hour("Requests a day")
    bars = plot.vbar("hour", top="requests", width=0.85, color=charts.BLUE, source=charts.source(demand))
    charts.hover(plot, bars, ("Hour", "@hour"), ("Requests", "@requests{0,0}"))
    charts.count_up(plot)
    yield Picture("Demand by hour", "The mean over the dates.", plot, wide=False, rows=demand)

    colours, every = scenarios.colours(span), []
    legend = [(named("scenario", name, name), colours[name]) for name in hours]
    service, waits = charts.by_hour("Share of requests served", y_range=(0, 1.02)), charts.by_hour("Wait in minutes")
    for name, (_, colour) in zip(hours, legend, strict=True):
        rows = [
            {key: row[key] for key in ("scenario", "hour", "served")}
            | {key: wait / 60 for key, wait in zip(("p50", "p90"), row["waits"] or [float("nan")] * 2, strict=True)}
            for row in hours[name]
        ]
        names = {"served": "served_share", "p50": "wait_p50_minutes", "p90": "wait_p90_minutes"}
        every += [{names.get(key, key): value for key, value in row.items()} for row in rows]
        for plot, column, dash, form in (
            (service, "served", "solid", "0.0%"),
            (waits, "p50", "solid", "0.0"),
            (waits, "p90", "dashed", "0.0"),
        ):
            data = charts.source(rows)
            plot.line("hour", column, source=data, color=colour, line_width=2, line_dash=dash)
            dots = plot.scatter("hour", column, source=data, color=colour, size=6)
            charts.hover(plot, dots, ("Scenario", "@scenario"), ("Hour", "@hour"), ("Value", f"@{column}{{{form}}}"))
    charts.count_up(service, "0%")
    charts.count_up(waits)
    yield Picture("Service by hour", "By the hour of the request.", service, legend, wide=False, rows=every)
    yield Picture(
        "Waits by hour", "Solid is the median, and dashed the 90th percentile.", waits, legend, wide=False, rows=every
    )
