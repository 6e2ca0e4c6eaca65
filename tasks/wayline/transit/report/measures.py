"""The measures of service, and the daily sums from which they are made."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wayline.database.selection import OF_ROUTES
from wayline.reports import findings
from wayline.reports.comparison import Change, Measure
from wayline.reports.day import SHARE, Day, Figure
from wayline.reports.span import Span

LONGEST_HEADWAY_S = 1800
"""Riders of rarer services go by the timetable, so excess wait and bunching say nothing about them."""
_OWN = f"dataset = %(dataset)s AND {OF_ROUTES}"
NOW, BOTH = (f"{_OWN} AND service_date = ANY(%({dates})s)" for dates in ("dates", "both"))
"""SQL for the chosen routes on the dates of the range, and on those that it is compared with too."""
IS_GAP = (
    f"headway_s IS NOT NULL AND scheduled_headway_s <= {LONGEST_HEADWAY_S} AND due_wait_s <= {LONGEST_HEADWAY_S / 2}"
)
_MAY_HIDE_GAPS = f"({IS_GAP} OR spans_unseen AND due_s < {2 * LONGEST_HEADWAY_S} * spanned_trips)"
"""A long gap with unseen trips may hold short headways too."""
FEWEST_FOLLOWERS = 5
"""The trips that must follow another for an excess wait."""
MISMATCHED_SHARE = 0.05
"""Of the inferred trips, so many and one more may have been taken for another."""
UNSEEN_DEVIATIONS = 2
"""The mean delay of unseen visits is taken to lie within so many standard deviations of that of the others."""
WORST_FIRST = "the least punctual come first, each taken at its best."
BOUNDS_NOTE = " Under a figure are the bounds that uncertain times and unseen trips leave it."
NO_SPEED = "The pings are too far apart to tell driving from standing at stops."
NO_WAIT = f"Under {FEWEST_FOLLOWERS} trips were seen to follow another on a frequent route."
NO_DELAYS = "The feed's clock disagrees with the timetable."


def _if_known(sums: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Dates that an earlier release published lack what the bounds need."""
    return low.where(sums["unbounded"] == 0), high.where(sums["unbounded"] == 0)


def _on_time_bounds(sums: Any) -> tuple[Any, Any]:
    due = sums["visits"] + sums["unseen"]
    # As wayline_internal.misjudged in the views.
    fewer, more = (
        np.maximum(own / 2, np.minimum(own, sums["near"] / 4)) for own in (sums["just"], sums["near"] - sums["just"])
    )
    wrong = np.minimum(sums["inferred"], 1 + MISMATCHED_SHARE * sums["inferred"]) / sums["trips"].clip(lower=1)
    low, high = (sums["on_time"] - fewer) / due, (sums["on_time"] + more + sums["unseen"]) / due
    return _if_known(sums, low * (1 - wrong), high + (1 - high) * wrong)


def _delay_bounds(sums: Any) -> tuple[Any, Any]:
    visits, mean_s = sums["visits"], sums["delay"] / sums["visits"]
    deviation_s = (sums["delay_squares"] / visits - mean_s**2).clip(lower=0) ** 0.5
    open_s = UNSEEN_DEVIATIONS * deviation_s * sums["unseen"] / (visits + sums["unseen"])
    open_s += (deviation_s / sums["trips"] ** 0.5).where(sums["trips"] > 0, 0)  # One odd trip sways a few.
    return _if_known(sums, sums["delay_low"] / visits - open_s, sums["delay_high"] / visits + open_s)


def _delivered_bounds(sums: Any) -> tuple[Any, Any]:
    return _if_known(sums, sums["surely_run"] / sums["scheduled"], 1 - sums["not_run"] / sums["scheduled"])


def _excess_wait(sums: Any) -> Any:
    excess_s = sums["waited"] / sums["headway"] - sums["due_waited"] / sums["due"]
    return excess_s.where(sums["followers"] >= FEWEST_FOLLOWERS)


def _excess_wait_bounds(sums: Any) -> tuple[Any, Any]:
    due_s = sums["all_due_waited"] / sums["all_due"]
    return _if_known(sums, sums["waited_low"] / sums["gaps"] - due_s, sums["waited_high"] / sums["gaps"] - due_s)


def _speed(sums: Any) -> Any:
    return (3.6 * sums["metres"] / sums["running"]).where(2 * sums["runs"] >= sums["driven"])


def _speed_bounds(sums: Any) -> tuple[Any, Any]:
    return _if_known(sums, *(3.6 * sums["metres"] / (sums["running"] + side * sums["guessed"]) for side in (1, -1)))


ON_TIME = Measure("On time", SHARE, "on_time", "visits", 0.01, "higher", _on_time_bounds, "visit")
DELAY = Measure("Mean delay", "s", "delay", "visits", 15, "nearer zero", _delay_bounds, "visit")
DELIVERED = Measure("Trips delivered", SHARE, "observed", "scheduled", 0.01, "higher", _delivered_bounds, "trip")
EXCESS_WAIT = Measure("Excess wait", "s", _excess_wait, "headways", 10, "lower", _excess_wait_bounds, "headway")
SPEED = Measure("Speed between stops", "km/h", _speed, "runs", 0.3, "higher", _speed_bounds, "run")
OF_SERVICE = (ON_TIME, DELAY, DELIVERED, EXCESS_WAIT, SPEED)


def _summed(condition: str, **terms: str) -> str:
    return ", ".join(f"(sum({term}) FILTER (WHERE {condition}))::float8 AS {name}" for name, term in terms.items())


def delay_sums(condition: str) -> str:
    """SQL for the sums of `ON_TIME` and `DELAY` over measured_visits, but for `unseen`."""
    counts = {name: f"(punctuality = '{name}')::int" for name in ("early", "on_time")}
    counts |= {"visits": "1", "near": "near_edge::int", "just": "(near_edge AND punctuality = 'on_time')::int"}
    delays = {"delay": "delay_s", "delay_squares": "delay_s::float8 ^ 2", "delay_low": "delay_low_s"}
    sums = _summed(f"{condition} AND delay_s IS NOT NULL", **counts, **delays, delay_high="delay_high_s")
    return f"{sums}, {_summed('NOT has_bounds', unbounded='1')}"


SPEED_SUMS = f"""{_summed("running_s > 0", runs="1", running="running_s", metres="distance", guessed="guessed_s")},
    {_summed("has_bounds AND counted AND distance IS NOT NULL", driven="1")}"""
_WAITS = {
    "waited": "headway_s::float8 ^ 2 / 2",
    "headway": "headway_s",
    "due_waited": "due_s * due_wait_s",
    "due": "due_s",
}
_GAPS = {"gaps": "headway_s", "all_due_waited": "due_s * due_wait_s", "all_due": "due_s"}
_AT_STOPS = f"{BOTH} AND (route_id, stop_id) NOT IN (SELECT * FROM unnest(%(on_routes)s::text[], %(at_stops)s::text[]))"
VISITS = f"""
    SELECT service_date AS date, route_id, period, {delay_sums("judged")}, {SPEED_SUMS},
           {_summed(f"{IS_GAP} AND NOT left_out", headways="1", **_WAITS)},
           greatest({", ".join(f"count(*) FILTER (WHERE {IS_GAP} AND trip_stop_sequence = {n})" for n in (1, 2, 3))})
               AS followers,
           {_summed(_MAY_HIDE_GAPS, waited_low="waited_low_s2", waited_high="waited_high_s2", **_GAPS)}
    FROM measured_visits WHERE {_AT_STOPS} GROUP BY 1, 2, 3"""
UNSEEN = f"""
    SELECT service_date AS date, route_id, period, count(*) AS unseen FROM wayline_internal.open_visits
    WHERE {_AT_STOPS} AND judged GROUP BY 1, 2, 3"""
TRIPS = f"""
    SELECT service_date AS date, route_id, period, sum(scheduled) AS scheduled, sum(observed) AS observed,
           sum(partly) AS partly, sum(not_run) AS not_run, sum(delivered_low * scheduled) AS surely_run,
           count(*) - count(not_run) AS unbounded
    FROM service_delivered WHERE {BOTH} GROUP BY 1, 2, 3"""


PERFORMED = f"""
    SELECT service_date AS date, route_id, count(*) AS trips,
           count(*) FILTER (WHERE trip_source = 'inferred') AS inferred
    FROM trips_performed WHERE {BOTH} AND shape_id IS NOT NULL GROUP BY 1, 2"""


def service(span: Span, left_out: Collection[tuple[str, str]] = ()) -> pd.DataFrame:
    """By date, route and period, without these stops of these routes."""
    stops = {"on_routes": [route for route, _ in left_out], "at_stops": [stop for _, stop in left_out]}
    by_period = (span.frame(query, **stops) for query in (VISITS, UNSEEN, TRIPS))
    return summed_up(*by_period, span.frame(PERFORMED).assign(period=""))


def punctuality_and_speed(span: Span) -> pd.DataFrame:
    """By date and route. This is quicker than `service`."""
    of_routes = "SELECT service_date AS date, route_id, {} FROM {} WHERE " + BOTH + " GROUP BY 1, 2"
    visits = of_routes.format(f"{delay_sums('judged')}, {SPEED_SUMS}", "measured_visits")
    unseen = of_routes.format("count(*) FILTER (WHERE judged) AS unseen", "wayline_internal.open_visits")
    return summed_up(span.frame(visits), span.frame(unseen), span.frame(PERFORMED))


def summed_up(*frames: pd.DataFrame) -> pd.DataFrame:
    """One below the other, with 0 for the sums that a row lacks."""
    columns = list(dict.fromkeys(name for frame in frames for name in frame))
    whole = [frame.reindex(columns=columns, fill_value=0.0) for frame in frames]
    return pd.concat([frame for frame in whole if len(frame)] or whole[:1], ignore_index=True)


def headline(
    span: Span, daily: pd.DataFrame, wanted: Sequence[Measure] = OF_SERVICE, whole: Sequence[Change] = ()
) -> Iterator[Figure]:
    """A measure that is withheld gives its cause, and one that does not apply is left out.

    `whole` is what `findings.overall` gives, for a caller that has it.
    """
    [row] = span.rows(f"SELECT count(clock_offset_s) > 0 AS is_off FROM trips_performed WHERE {NOW}")
    causes = dict.fromkeys((ON_TIME, DELAY), NO_DELAYS * row["is_off"])
    causes[SPEED] = NO_SPEED * bool(daily.loc[daily["is_now"].astype(bool), "driven"].sum())
    causes[EXCESS_WAIT] = NO_WAIT * bool(len(daily))
    known = {change.measure: change for change in whole or findings.overall(daily, wanted)} if len(daily) else {}
    for measure in wanted:
        if measure in known:
            yield findings.as_figure(known[measure])
        elif causes.get(measure):
            yield Figure(measure.name, None, measure.unit, cause=causes[measure])


def at_best(change: Change) -> float:
    """For a measure of which more is better."""
    return float(np.fmax(change.now, change.high))


def on_time_rule(day: Day, where: str = "") -> str:
    window = day.settings["on_time"]
    where = where or ("timepoints" if window["timepoints_only"] else "all stops")
    return f"On time is from {window['early_s']:g} s early to {window['late_s']:g} s late, at {where}."
