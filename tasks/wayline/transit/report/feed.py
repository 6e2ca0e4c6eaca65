"""How good the feed is, in a few sentences."""

from collections.abc import Iterator

from wayline.reports import findings
from wayline.reports.day import SHARE, quantity
from wayline.reports.span import DETAIL, Finding, Span
from wayline.transit.report.measures import NOW
from wayline.wording import counted

STEADY = 1.2
"""Intervals within this ratio are given as one."""
QUALITY = f"""
    SELECT count(*) AS days, min(interval_s) AS shortest, max(interval_s) AS longest, max(vehicles) AS vehicles,
           sum(trips_covered)::float8 / nullif(sum(trips_due), 0) AS covered, avg(routes)::float8 AS routes,
           avg(routes_unseen)::float8 AS routes_unseen, avg(blocks)::float8 AS blocks,
           avg(blocks_unseen)::float8 AS blocks_unseen,
           (SELECT avg(uncertainty_s)::float8 FROM stop_visits WHERE {NOW}) AS uncertainty,
           (SELECT count(clock_offset_s) FROM trips_performed WHERE {NOW}) AS off_clock
    FROM feed_coverage WHERE dataset = %(dataset)s AND service_date = ANY(%(dates)s)"""


def quality(span: Span) -> Iterator[Finding]:
    [row] = span.rows(QUALITY)
    if row["covered"] is None or row["shortest"] is None:
        return
    ends = ["shortest"] * (row["longest"] > STEADY * row["shortest"]) + ["longest"]
    every = " to ".join(findings.amount(row[end], "s") for end in ends)
    text = (
        f"The feed has a ping every {every}, from {'up to ' * (row['days'] > 1)}{counted(row['vehicles'], 'vehicle')}."
    )
    if row["uncertainty"] is not None:
        text += f" A stop time is uncertain by {findings.amount(row['uncertainty'], 's')} on average."
    text += f" The feed covers {quantity(row['covered'], SHARE)} of the timetable's trips."
    usually = " on a mean date" * (row["days"] > 1)
    if row["blocks"]:
        unseen = quantity(round(row["blocks_unseen"], 1))
        text += (
            f" The timetable has work for {row['blocks']:,.0f} vehicles{usually}, of which {unseen} were never seen."
        )
    if row["routes_unseen"]:
        text += (
            f" It has nothing of {quantity(round(row['routes_unseen'], 1))} of {row['routes']:,.0f} routes{usually}."
        )
    if row["off_clock"]:
        trips = counted(row["off_clock"], "trip")
        text += f" The delays of {trips} are withheld, as the clock disagrees with the timetable."
    yield Finding(text, weight=DETAIL)
