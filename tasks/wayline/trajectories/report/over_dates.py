"""People's traces in the report on a range of dates: coverage first, since all else depends on it."""

from collections.abc import Iterator

from wayline.flows import over_dates as flows
from wayline.reports import findings
from wayline.reports.comparison import DAYS, Measure
from wayline.reports.day import ON_DATES, SHARE, Figure, Picture, quantity
from wayline.reports.span import FACT, FAULT, IN_SPAN, Finding, Span
from wayline.reports.withheld import ENOUGH, withheld
from wayline.trajectories.report import streets, travel

WELL_TRACKED = 0.5
OBJECTS = Measure("Objects a day", "", "objects", DAYS, 1)
COVERAGE = Measure("Hours with a fix", SHARE, "coverage", "objects", 0.01, "higher", observation="tracked day")
DISTANCE = Measure("Distance for each object and day", "km", "kilometres", "objects", 0.5, observation="tracked day")
BY_DATE = f"""
    SELECT date, count(*) AS objects, sum(coverage) AS coverage, sum(distance_m) / 1000 AS kilometres,
           count(*) FILTER (WHERE coverage >= {WELL_TRACKED}) AS well_tracked
    FROM object_days WHERE {IN_SPAN} GROUP BY 1 {ENOUGH}"""
EVERYONE = f"SELECT count(DISTINCT object_id) AS objects FROM object_days WHERE {ON_DATES}"


def over_dates(span: Span) -> Iterator[Finding | Figure | Picture]:
    daily = span.frame(BY_DATE)
    if daily["is_now"].any():
        changes = findings.overall(daily, (OBJECTS, COVERAGE, DISTANCE))
        sums = daily[daily["is_now"]].sum(numeric_only=True)
        yield from findings.beside_earlier(span, lambda own: [Figure("Objects", own.rows(EVERYONE)[0]["objects"])])
        yield from findings.headline(changes)
        yield from findings.beside_earlier(span, travel.trips_a_day)
        yield Finding(
            f"Of the {sums['objects']:,.0f} days on which an object was tracked,"
            f" {quantity(sums['well_tracked'] / sums['objects'], SHARE)} have a fix in at least half of their hours."
            " What people did in the other hours is inferred or unknown.",
            weight=FAULT if sums["well_tracked"] < sums["objects"] / 2 else FACT,
        )
        yield from findings.overall_finding(span, changes, "In the tracking")
        yield from findings.trend(span, daily, COVERAGE, "The mean over the objects that have any fix on the date.")
        yield from findings.trend(span, daily, OBJECTS, "Objects with any fix on the date.")
    if hidden := withheld(span, "tracked days", f"FROM object_days WHERE {ON_DATES}", "date"):
        yield Finding(f"A date with too few objects is left out of the figures on tracking.{hidden}")
    yield from streets.over_dates(span)
    yield from travel.modal_split(span)
    yield from flows.over_dates(span)
    yield from flows.motif_ranks(span)
