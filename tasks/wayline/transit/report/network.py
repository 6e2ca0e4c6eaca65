"""The whole of a transit report, and its part on the network, its routes and its stops."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from wayline.reports import findings
from wayline.reports.comparison import Change, compare
from wayline.reports.day import SHARE, Figure, Picture, quantity
from wayline.reports.links import named
from wayline.reports.span import FACT, FAULT, Finding, Span
from wayline.transit.report import feed, measures, predictions, ranking, routes, segments, stops, timetable
from wayline.transit.report.lines import Lines, follow_routes
from wayline.transit.report.measures import IS_GAP, NOW, OF_SERVICE, ON_TIME
from wayline.wording import counted

MOSTLY_RUN = 0.9
MAX_ROUTES = 200
MAX_ROUTES_DRAWN = 6
MAX_ONSETS = 10
SPREAD = f"""
    SELECT percentile_cont(ARRAY[0.5, 0.85]) WITHIN GROUP (ORDER BY delay_s) AS delays,
           (SELECT count(*) FROM scheduled_trips WHERE {NOW} AND NOT in_coverage) AS uncovered
    FROM measured_visits WHERE {NOW} AND judged"""
ONSETS = f"""
    SELECT route_id, direction_id, stop_id, stop_name(%(dataset)s, max(service_date), stop_id),
           bool_and(trip_stop_sequence = 1) AS is_terminal,
           count(*) AS trips, count(DISTINCT service_date) AS days, mode() WITHIN GROUP (ORDER BY period) AS period,
           sum(count(*)) OVER ()::bigint AS total
    FROM (SELECT DISTINCT ON (service_date, trip_id_performed) * FROM measured_visits WHERE {NOW} AND {IS_GAP}
          AND surely_bunched
          ORDER BY service_date, trip_id_performed, trip_stop_sequence) AS first
    GROUP BY route_id, direction_id, stop_id ORDER BY trips DESC, 1, 4"""


def over_dates(span: Span) -> Iterator[Finding | Figure | Picture]:
    if span.stop:
        yield from stops.of_one(span)
        return
    daily = measures.service(span)
    if not daily["is_now"].any():
        cause = "The timetable has no trips of this route" if span.routes else "No trip was matched to a GTFS"
        yield Finding(f"{cause} on these dates, so there is no service to measure.")
        return
    lines, whole = follow_routes(span, daily), findings.overall(daily, OF_SERVICE)
    common = daily
    if moved := sorted({route for route, _ in lines.not_common}):
        again = measures.service(replace(span, routes=moved), lines.not_common)
        common = measures.summed_up(daily[~daily["route_id"].isin(moved)], again)
    names, changes = lines.names, compare(lines.keyed(common), "line", OF_SERVICE)
    order, route_names = ranking.worst_first(changes), lines.route_names
    which = "these routes" if order[1:] else "this route"
    yield from measures.headline(span, daily, whole=whole)
    yield from feed.quality(span)
    yield from _summary(span, daily[daily["is_now"]].sum(numeric_only=True), whole)
    yield from lines.findings
    yield from findings.overall_finding(span, whole, f"On {which}" if span.routes else "Over the network")
    if order[1:] or not span.routes:
        yield from ranking.ranked(span, changes, "route", names)

    rule = measures.on_time_rule(span)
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
    ids = dict(lines.of_routes.sort_values("date")[["line", "route_id"]].to_numpy())
    rows = findings.as_rows(changes, {key: {"route_id": ids[key], "route_name": names[key]} for key in order})
    if order[1:] or not span.routes:
        yield Picture("Routes", ranking.listing(span, len(order), MAX_ROUTES) + f" {note}", table=table, rows=rows)
    if any(change.measure is measures.SPEED for change in whole):
        yield from segments.over_dates(span, route_names)
    if span.routes:
        yield from _patterns(span, order, lines)
    yield from findings.by_period(
        span, daily, OF_SERVICE, "By day type and period", f"For {which if span.routes else 'all routes'}. {note}"
    )
    yield from stops.over_dates(span)
    yield from _bunching(span, route_names)
    yield from timetable.over_dates(span, route_names)
    yield from predictions.over_dates(span)
    if not span.routes:
        yield from _patterns(span, order, lines)


def _patterns(span: Span, order: list[str], lines: Lines) -> Iterator[Finding | Picture]:
    for line in order[:MAX_ROUTES_DRAWN]:
        yield from routes.pictures(span, lines.ids(line), lines.names[line])


def _summary(span: Span, sums: pd.Series, whole: list[Change]) -> Iterator[Finding]:
    [row], bounds = span.rows(SPREAD), {own.measure: findings.as_figure(own).bounds for own in whole}
    if visits := sums["visits"]:
        counts = sums["on_time"], sums["early"], visits - sums["on_time"] - sums["early"]
        on_time, early, late = (quantity(count / visits, SHARE) for count in counts)
        half, most = (findings.amount(delay, "s") for delay in row["delays"])
        text = (
            f"Of {counted(round(visits), 'timed stop visit')}, {on_time} were on time, {early} early and"
            f" {late} late. The median delay was {half}, and the 85th percentile {most}."
        )
        doubts = []
        if bounds[ON_TIME]:
            doubts.append(
                f"The share on time may be anything from {bounds[ON_TIME]}:"
                f" {quantity(sums['near'] / visits, SHARE)} of these visits could lie on either"
                f" side of the window, and another {sums['unseen']:,.0f} were due and have no time."
            )
        yield Finding(text, doubts)
    if scheduled := sums["scheduled"]:
        seen = quantity(sums["observed"] / scheduled, SHARE)
        text = f"Of {counted(round(scheduled), 'scheduled trip')}, {seen} were seen to run"
        text += f", {sums['partly']:,.0f} of them only in part." if sums["partly"] else "."
        unseen = scheduled - sums["observed"] - sums["not_run"]
        others = {
            "did not run, being cancelled or having the vehicle seen elsewhere": sums["not_run"],
            "went unseen, and may have run without reporting": unseen,
            "more fell at times or on routes that the feed does not cover": row["uncovered"],
        }
        cases = [f"{count:,.0f} {what}." for what, count in others.items() if count]
        yield Finding(text, cases, FAULT if sums["observed"] < MOSTLY_RUN * scheduled else FACT)


def _bunching(span: Span, names: Mapping[str, str]) -> Iterator[Finding | Picture]:
    if not (onsets := span.rows(ONSETS)):
        return
    for row in onsets:
        row["stop_name"] = named("stop", row["stop_id"], row["stop_name"])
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
        for row in onsets[:MAX_ONSETS]
    ]
    note = (
        f"The first stop at which a trip surely followed the one before by under {share:.0%} of the scheduled headway."
    )
    table = [["Route", "Stop", "Mostly in", "Trips", "Days"], *rows]
    every = [{name: value for name, value in row.items() if name != "total"} for row in onsets]
    yield Picture("Where bunching starts", note, table=table, text_columns=3, rows=every)
