"""Dispatch in the report on a range of dates: demand, service and waits, by scenario and by hour."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from wayline.flows import over_dates as flows
from wayline.reports import charts, findings
from wayline.reports.causes import listed
from wayline.reports.comparison import DAYS, MIN_OBSERVATIONS, Measure, compare
from wayline.reports.day import ON_DATES, SHARE, Figure, Picture, Row, quantity
from wayline.reports.links import named
from wayline.reports.span import CHANGE, DETAIL, FAULT, IN_SPAN, LARGE_CHANGE, Finding, Span
from wayline.reports.withheld import of_enough, withheld
from wayline.taxi.report import headlines, scenarios
from wayline.taxi.report.fleet import ENOUGH_RIDERS, HOUR, RIDES, unserved
from wayline.wording import counted, in_a_row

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
    ORDER BY scenario, hour"""


def over_dates(span: Span) -> Iterator[Finding | Figure | Picture]:
    if known := list(scenarios.names(span)):
        chosen = span.scenario or known[0]
        own, mixed, has_changed = scenarios.on_like_dates(span, chosen)
        if own.now != span.now:
            yield Finding(
                f"{_link(chosen)} was simulated with its latest settings on {len(own.now):,} of the"
                f" {len(span.now):,} dates: {listed(own.dates, 3)}. All that is said of requests is of those.",
                weight=LARGE_CHANGE,
            )
        if has_changed:
            yield Finding(f"{_link(chosen)} had other settings in the range compared with.", weight=LARGE_CHANGE)
        if mixed:
            names = in_a_row([_link(name) for name in mixed])
            yield Finding(f"Left out, since the settings differ from date to date: {names}.")
        yield from _dispatch(own, [chosen, *(name for name in known if name != chosen and name not in mixed)])
    yield from flows.over_dates(span)


def _dispatch(span: Span, wanted: list[str]) -> Iterator[Finding | Figure | Picture]:
    """The first scenario gives the headline and the map."""
    first, rows, trials = wanted[0], span.rows(BY_HOUR), {row["scenario"] for row in span.rows(TRIALS)}
    found = {row["scenario"]: row for row in rows if row["hour"] is None}
    if first not in found:
        return
    totals = {name: found[name] for name in wanted if name in found and (name == first or name not in trials)}
    hours = {name: [row for row in rows if row["scenario"] == name and row["hour"] is not None] for name in totals}
    daily = span.frame(BY_PERIOD)
    daily = of_enough(span, daily[daily["scenario"].isin(list(totals))], ["is_now", "scenario"], "requests")
    changes, days = compare(daily, "scenario", MEASURES), daily[daily["is_now"]].groupby("scenario")["date"].nunique()

    yield from findings.beside_earlier(span, lambda own: headlines.demand_figures(own, [first]))
    for figure in findings.headline(own for own in changes if own.key == first and own.measure is not POOLED):
        yield figure if figure.name == REQUESTS.name else replace(figure, name=f"{figure.name} ({first})")
    yield _demand(span, totals[first], hours[first])
    for name, fleets in headlines.sized_fleets(span).items():
        if name in totals:
            share = headlines.wanted_dates(span, fleets[0]["sweep"])
            yield from findings.beside_earlier(span, partial(_fleet_figures, name, share))
            yield Finding(headlines.told_for_dates(fleets, share), weight=CHANGE)
    names = {
        name: _link(name) + f" (on {days[name]:,} of the dates)" * bool(days[name] < days[first]) for name in totals
    }
    told = [_told(names[name], totals[name], hours[name]) for name in totals]
    yield Finding(told[0], weight=FAULT)
    if others := [
        f"{names[name]} served {quantity(totals[name]['served'], SHARE)}" for name in totals if name != first
    ]:
        yield Finding(f"Of the other scenarios, {in_a_row(others[:MAX_NAMED])}.", told[1:], FAULT)
    if older := [_link(row["scenario"]) for row in span.rows(OUTDATED)]:
        yield Finding(f"On some dates these were made from older trips or roads: {', '.join(older)}.")
    for name in totals:
        yield from findings.overall_finding(span, [own for own in changes if own.key == name], f"Under {_link(name)}")

    yield from unserved(span, first)
    table = findings.table(
        changes, ["Scenario", "Dates"], {name: [_link(name), quantity(days[name])] for name in totals}
    )
    every = findings.as_rows(changes, {name: {"scenario": name, "dates": days[name]} for name in totals})
    note = "Each over the dates on which it was simulated." + findings.CHANGES_NOTE * bool(span.before)
    yield Picture("Scenarios", note, table=table, rows=every)
    if hidden := withheld(span, "requests", RIDES, HOUR, "*", scenario=first):
        yield Finding(f"An hour with too few requests is left out of the charts.{hidden}", weight=DETAIL)
    if hours[first]:
        yield from _by_hour(span, {name: own for name, own in hours.items() if own}, days[first])
    for name in list(totals)[:MAX_PERIOD_TABLES]:
        own, title = daily[daily["scenario"] == name], f"{_link(name)}, by day type and period"
        yield from findings.by_period(span, own, MEASURES, title, "By the time of the request.", "requests")


def _link(scenario: str) -> str:
    return named("scenario", scenario, scenario)


def _demand(span: Span, total: Row, hours: list[Row]) -> Finding:
    text, [left_out] = f"There were {total['requests']:,} requests.", span.rows(NEVER_OFFERED)
    if peak := max(hours, key=lambda row: row["requests"], default=None):
        text += (
            f" The busiest hour began at {peak['hour']:02}:00, with {quantity(peak['requests'] / len(span.now))} a day."
        )
    if left_out["trips"]:
        text += (
            f" Never offered, for lack of a place or a route on the roads: {counted(left_out['trips'], 'more trip')}."
        )
    return Finding(text)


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
    legend = [(_link(name), colours[name]) for name in hours]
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
