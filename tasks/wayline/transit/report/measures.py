"""The measures of service, and the daily sums from which they are made."""

from typing import Any

import pandas as pd

from wayline.reports.comparison import Measure
from wayline.reports.day import SHARE
from wayline.reports.span import Span

LONGEST_HEADWAY_S = 1800
"""Riders of rarer services go by the timetable, so excess wait and bunching say nothing about them."""
_OWN = "dataset = %(dataset)s AND (%(routes)s::text[] IS NULL OR route_id = ANY(%(routes)s))"
NOW, BOTH = (f"{_OWN} AND service_date = ANY(%({dates})s)" for dates in ("dates", "both"))
"""SQL for the chosen routes on the dates of the range, and on those that it is compared with too."""
IS_HEADWAY = f"headway_s IS NOT NULL AND NOT spans_unseen AND scheduled_headway_s <= {LONGEST_HEADWAY_S}"


def _excess_wait(sums: Any) -> Any:
    return sums["headway_squares"] / (2 * sums["headway"]) - sums["due_squares"] / (2 * sums["due"])


def _speed(sums: Any) -> Any:
    return 3.6 * sums["metres"] / sums["running"]


ON_TIME = Measure("On time", SHARE, "on_time", "visits", 0.01, "higher")
DELAY = Measure("Mean delay", "s", "delay", "visits", 15, "nearer zero")
DELIVERED = Measure("Trips delivered", SHARE, "observed", "scheduled", 0.01, "higher")
EXCESS_WAIT = Measure("Excess wait", "s", _excess_wait, "headways", 10, "lower")
SPEED = Measure("Speed between stops", "km/h", _speed, "runs", 0.3, "higher")
OF_SERVICE = (ON_TIME, DELAY, DELIVERED, EXCESS_WAIT, SPEED)

VISITS = f"""
    SELECT service_date AS date, route_id, period, count(delay_s) FILTER (WHERE judged) AS visits,
           count(*) FILTER (WHERE judged AND punctuality = 'early') AS early,
           count(*) FILTER (WHERE judged AND punctuality = 'on_time') AS on_time,
           sum(delay_s) FILTER (WHERE judged) AS delay,
           count(*) FILTER (WHERE running_s > 0) AS runs, sum(running_s) AS running,
           sum(distance) FILTER (WHERE running_s > 0) AS metres,
           count(*) FILTER (WHERE is_headway) AS headways, count(*) FILTER (WHERE is_headway AND bunched) AS bunched,
           sum(headway_s) FILTER (WHERE is_headway) AS headway,
           sum(headway_s::bigint * headway_s) FILTER (WHERE is_headway) AS headway_squares,
           sum(scheduled_headway_s) FILTER (WHERE is_headway) AS due,
           sum(scheduled_headway_s::bigint * scheduled_headway_s) FILTER (WHERE is_headway) AS due_squares
    FROM (SELECT *, {IS_HEADWAY} AS is_headway FROM measured_visits WHERE {BOTH}) AS v GROUP BY 1, 2, 3"""
TRIPS = f"""
    SELECT service_date AS date, route_id, period, sum(scheduled) AS scheduled, sum(observed) AS observed,
           sum(partly) AS partly
    FROM service_delivered WHERE {BOTH} GROUP BY 1, 2, 3"""


def service(span: Span) -> pd.DataFrame:
    """By date, route and period."""
    return pd.concat([span.frame(VISITS), span.frame(TRIPS)], ignore_index=True).fillna(0)


def names_of(span: Span, what: str, daily: pd.DataFrame) -> dict[str, str]:
    """Of each `route` or `stop`, as on its latest date. A name that several share gets the id too."""
    latest = daily.sort_values("date").drop_duplicates(f"{what}_id", keep="last")
    query = f"""SELECT id, {what}_name(%(dataset)s, day, id) AS name
                FROM unnest(%(ids)s::text[], %(days)s::date[]) AS t (id, day)"""
    rows = pd.DataFrame(
        span.rows(query, ids=list(latest[f"{what}_id"]), days=list(latest["date"])), columns=["id", "name"]
    )
    names = rows["name"].where(~rows["name"].duplicated(keep=False), rows["name"] + " (" + rows["id"] + ")")
    prefixed = ("Route " + name if what == "route" and len(name) <= 4 else name for name in names)
    return dict(zip(rows["id"], prefixed, strict=True))
