"""The whole of a transit report, and its part on the network, its routes and its stops."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from wayline.reports import findings
from wayline.reports.comparison import MIN_OBSERVATIONS, Change, compare
from wayline.reports.day import SHARE, Figure, Picture, quantity
from wayline.reports.span import Finding, Span
from wayline.transit.report import feed, measures, routes, segments, timetable
from wayline.transit.report.lines import follow_routes, with_whole_lines
from wayline.transit.report.measures import BOTH, DELAY, IS_GAP, NOW, OF_SERVICE, ON_TIME

MAX_ROUTES = 200
MAX_ROUTES_DRAWN = 6
MAX_STOPS = 20
MAX_ONSETS = 10
STOPS = f"""
    SELECT service_date AS date, stop_id, {measures.delay_sums("true")}
    FROM measured_visits WHERE {BOTH} AND delay_s IS NOT NULL GROUP BY 1, 2"""
UNSEEN_AT_STOPS = (
    f"SELECT service_date AS date, stop_id, count(*) AS unseen FROM unseen_visits WHERE {BOTH} GROUP BY 1, 2"
)
SPREAD = f"""
    SELECT percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY delay_s) AS delays,
           (SELECT count(*) FROM scheduled_trips WHERE {NOW} AND NOT in_coverage) AS uncovered
    FROM measured_visits WHERE {NOW} AND judged"""
ONSETS = f"""
    SELECT route_id, stop_name(%(dataset)s, max(service_date), stop_id),
           bool_and(trip_stop_sequence = 1) AS is_terminal,
           count(*) AS trips, count(DISTINCT service_date) AS days, mode() WITHIN GROUP (ORDER BY period) AS period,
           sum(count(*)) OVER ()::bigint AS total
    FROM (SELECT DISTINCT ON (service_date, trip_id_performed) * FROM measured_visits WHERE {NOW} AND {IS_GAP}
          AND surely_bunched
          ORDER BY service_date, trip_id_performed, trip_stop_sequence) AS first
    GROUP BY route_id, direction_id, stop_id ORDER BY 4 DESC, 1, 2 LIMIT {MAX_ONSETS}"""


def over_dates(span: Span) -> Iterator[Finding | Figure | Picture]:
    daily = measures.service(span := with_whole_lines(span))
    if not daily["is_now"].any():
        yield Finding("No trip was matched to a GTFS on these dates, so there is no service to measure.")
        return
    lines, whole = follow_routes(span, daily), findings.overall(daily, OF_SERVICE)
    common = measures.service(span, lines.not_common) if lines.not_common else daily
    names, changes = lines.names, compare(lines.keyed(common), "line", OF_SERVICE)
    order, route_names = _worst_first(changes), lines.route_names
    yield from measures.headline(span, daily)
    yield from feed.quality(span)
    yield from _summary(span, daily[daily["is_now"]].sum(numeric_only=True), whole)
    yield from lines.findings
    yield from findings.overall_finding(span, whole, "On these routes together" if span.routes else "Over the network")
    yield from _ranked(changes, "route", names)

    window = span.settings["on_time"]
    where = "at timepoints" if window["timepoints_only"] else "at all stops"
    rule = f"On time is from {window['early_s']:g} s early to {window['late_s']:g} s late, {where}."
    yield from findings.trend(span, daily, ON_TIME, rule)
    yield from findings.trend(span, daily, measures.DELIVERED, "Of the trips that the feed could have seen.")
    note = (
        f"{rule} Excess wait is how much longer than scheduled a rider waits who comes at random, where the scheduled"
        f" headway is at most {measures.LONGEST_HEADWAY_S // 60} minutes."
    )
    visits = {change.key: change.count for change in changes if change.measure is ON_TIME}
    table = findings.table(
        changes, ["Route", "Visits"], {key: [names[key], quantity(visits[key])] for key in order[:MAX_ROUTES]}
    )
    yield Picture("Routes", _listing(span, len(order), MAX_ROUTES) + f" {note}", table=table)
    yield from findings.by_period(
        span, daily, OF_SERVICE, "By day type and period", "The same measures, for all routes."
    )
    yield from _stops(span)
    if any(change.measure is measures.SPEED for change in whole):
        yield from segments.over_dates(span, route_names)
    yield from _bunching(span, route_names)
    yield from timetable.over_dates(span, route_names)
    for line in order[:MAX_ROUTES_DRAWN]:
        yield from routes.pictures(span, lines.ids(line), names[line])


def _summary(span: Span, sums: pd.Series, whole: list[Change]) -> Iterator[Finding]:
    [row], bounds = span.rows(SPREAD), {own.measure: findings.as_figure(own).caveat for own in whole}
    if visits := sums["visits"]:
        counts = sums["on_time"], sums["early"], visits - sums["on_time"] - sums["early"]
        on_time, early, late = (quantity(count / visits, SHARE) for count in counts)
        half, most = (findings.amount(delay, "s") for delay in row["delays"])
        text = (
            f"Of {visits:,.0f} timed stop visits, {on_time} were on time, {early} early and {late} late."
            f" The median delay was {half}, and the 85th percentile {most}."
        )
        if bounds[ON_TIME]:
            text += (
                f" The share on time may be anything from {bounds[ON_TIME]}:"
                f" {quantity(sums['near'] / visits, SHARE)} of these visits could lie on either"
                f" side of the window, and another {sums['unseen']:,.0f} were due and have no time."
            )
        yield Finding(text)
    if scheduled := sums["scheduled"]:
        text = f"Of {scheduled:,.0f} scheduled trips, {quantity(sums['observed'] / scheduled, SHARE)} were seen to run"
        text += f", {sums['partly']:,.0f} of them only in part." if sums["partly"] else "."
        if sums["not_run"]:
            text += f" {sums['not_run']:,.0f} did not run: they were cancelled, or their vehicle was seen elsewhere."
        if unseen := scheduled - sums["observed"] - sums["not_run"]:
            text += f" {unseen:,.0f} were not seen, and may have run without reporting."
        if row["uncovered"]:
            text += f" Another {row['uncovered']:,} fell at times or on routes that the feed does not cover."
        yield Finding(text)


def _worst_first(changes: list[Change]) -> list[str]:
    """Those that changed or may have, and then the least punctual. Those with few visits come last."""
    punctuality = [change for change in changes if change.measure is ON_TIME]
    punctuality.sort(
        key=lambda change: (change.count < MIN_OBSERVATIONS, measures.at_best(change) if change.count else 2)
    )
    changed = [change for change in findings.by_size(changes) if change.is_change or change.is_possible]
    return list(dict.fromkeys(change.key for change in (*changed, *punctuality)))


def _ranked(changes: list[Change], noun: str, names: Mapping[str, str]) -> Iterator[Finding]:
    yield from findings.changes_finding(findings.by_size(changes), noun, names)
    enough = [change for change in changes if change.measure is ON_TIME and change.count >= MIN_OBSERVATIONS]
    if len(enough) < 2:
        return
    # One is named only if, at its best, it is below half of the others at their worst.
    worst_cases = np.array([np.fmin(change.now, change.low) for change in enough])
    worst = [
        change
        for change in sorted(enough, key=measures.at_best)[: min(3, len(enough) - 1)]
        if 2 * (worst_cases > measures.at_best(change)).sum() >= len(enough) - 1
    ]
    cases = [f"{names[change.key]} ({_on_time(change)})" for change in worst]
    if cases:
        yield Finding(f"The least punctual {noun}{'s were' if worst[1:] else ' was'} {', '.join(cases)}.")
    else:
        yield Finding(f"No {noun} was clearly less punctual than most, given the bounds of their figures.")


def _on_time(change: Change) -> str:
    figure = findings.as_figure(change)
    return f"{figure} on time" + f", within {figure.caveat}" * bool(figure.caveat)


def _listing(span: Span, count: int, most: int) -> str:
    first = "Those that changed, or may have, are at the top. Of the others, " if span.before else "Here "
    text = f"{most} of {count:,}. " * (count > most) + first + measures.WORST_FIRST + measures.BOUNDS_NOTE
    return text + findings.CHANGES_NOTE * bool(span.before)


def _stops(span: Span) -> Iterator[Finding | Picture]:
    daily = span.frame(STOPS)
    if not daily["is_now"].any():
        return
    daily = measures.summed_up(daily, span.frame(UNSEEN_AT_STOPS)).assign(trips=0.0, inferred=0.0)
    names, changes = measures.names_of(span, "stop", daily), compare(daily, "stop_id", (ON_TIME, DELAY))
    order, visits = _worst_first(changes), {change.key: change.count for change in changes}
    yield from _ranked(changes, "stop", names)
    labels = {key: [names[key], quantity(visits[key])] for key in order[:MAX_STOPS]}
    note = f"{_listing(span, len(order), MAX_STOPS)} Every timed visit counts here, at a timepoint or not."
    yield Picture("Stops and stations", note, table=findings.table(changes, ["Stop", "Visits"], labels))


def _bunching(span: Span, names: Mapping[str, str]) -> Iterator[Finding | Picture]:
    if not (onsets := span.rows(ONSETS)):
        return
    top, share = onsets[0], span.settings["bunching_share"]
    others = onsets[1]["trips"] if onsets[1:] else 0
    if top["trips"] - others > 1.645 * (top["trips"] + others) ** 0.5:  # It leads by more than chance.
        yield Finding(
            f"Bunching affected at least {top['total']:,} trips. It began most often at {top['stop_name']} on"
            f" {names.get(top['route_id'], top['route_id'])}, with {top['trips']:,} of them."
            + " That is a terminal, so they left it bunched."
            * top["is_terminal"]
        )
    rows = [
        [
            names.get(row["route_id"], row["route_id"]),
            row["stop_name"] + " (terminal)" * row["is_terminal"],
            row["period"],
        ]
        + [quantity(row[name]) for name in ("trips", "days")]
        for row in onsets
    ]
    note = (
        f"The first stop at which a trip surely followed the one before by under {share:.0%} of the scheduled headway."
    )
    table = [["Route", "Stop", "Mostly in", "Trips", "Days"], *rows]
    yield Picture("Where bunching starts", note, table=table, text_columns=3)
