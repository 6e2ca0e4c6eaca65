"""Which streets are slow and when, in the report on a date or a range."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from wayline.reports import charts, findings
from wayline.reports.comparison import Measure, compare
from wayline.reports.day import ON_DATES, Day, Figure, Picture, Row, quantity
from wayline.reports.span import CHANGE, FACT, FAULT, Finding, Span
from wayline.reports.withheld import ENOUGH, sentence
from wayline.roads.matching.passes import LONGEST_TIMED_STEP_S
from wayline.trajectories.report.congestion import CONGESTED, Congestion
from wayline.trajectories.report.street_maps import congestion_map, speed_map

MOST_CORRIDORS, COMPARED_CORRIDORS = 15, 50
LEAST_TIMED = 0.3
"""Of the distance by motor. With less, the timed passes may be unlike the rest."""
MEAN_SPEED = "Mean speed by road"
SPEED = Measure("Speed", "km/h", lambda sums: 3.6 * sums["metres"] / sums["seconds"], "objects", 1, "higher")
SLOWDOWN = Measure(
    "Time beyond free flow", "%", lambda sums: 100 * (sums["seconds"] / sums["free_s"] - 1), "objects", 5, "lower"
)
"""Unlike the mean speed, it does not change with the kind of streets that happen to be driven."""
DRIVEN = f"""
    SELECT sum(distance_m) AS metres, sum(distance_m) FILTER (WHERE speed_mps IS NOT NULL) AS timed_m,
           sum(distance_m / speed_mps) AS seconds, count(speed_mps) AS passes,
           count(DISTINCT object_id) FILTER (WHERE speed_mps IS NOT NULL) AS objects
    FROM street_passes WHERE {ON_DATES} AND mode = 'motor' {ENOUGH}"""


def mean_speed(day: Day) -> Iterator[Figure]:
    for row in day.rows(DRIVEN) if day.settings.get("roads") else ():
        if row["objects"] >= day.min_objects and row["timed_m"] >= LEAST_TIMED * row["metres"]:
            yield Figure(MEAN_SPEED, 3.6 * row["timed_m"] / row["seconds"], "km/h")
        else:
            yield Figure(MEAN_SPEED, None, cause=f"too little of it has fixes within {LONGEST_TIMED_STEP_S:.0f} s")


def pictures(day: Day) -> Iterator[Picture]:
    for part in _parts(day, []):
        yield part if isinstance(part, Picture) else Picture("Streets", part.text)


def over_dates(span: Span) -> Iterator[Finding | Figure | Picture]:
    yield from findings.beside_earlier(span, mean_speed)
    yield from _parts(span, list(span.before))


def _parts(day: Day, before: list[date]) -> Iterator[Finding | Picture]:
    if not day.settings.get("roads"):
        return
    found, timed = Congestion(day, before), sum(row["passes"] for row in day.rows(DRIVEN))
    if not len(found.links):
        yield Finding(
            f"No street has a speed to show. A link needs {day.min_objects} vehicles or people who drove all of it,"
            f" with fixes at most {LONGEST_TIMED_STEP_S:.0f} s apart.",
            weight=FAULT,
        )
        return
    yield _worst(found)
    yield from congestion_map(found)
    yield _corridors(found, sentence(day, "timed passes", timed - found.links["passes"].sum(), timed))
    yield from _by_hour(found)
    yield speed_map(found)
    if isinstance(day, Span) and before:
        yield from _compared(day, found)


def _worst(found: Congestion) -> Finding:
    corridors = found.corridors[found.corridors["hours_lost"] > 0]
    if not len(corridors):
        return Finding(
            f"No street slowed {found.day.min_objects} or more vehicles to under {CONGESTED:.0%} of free flow."
        )
    cases = [
        f"{row['name']} lost {quantity(row['hours_lost'])} hours"
        + f", most of all on a {_worst_hour(row)}, at {quantity(3.6 * row['worst_mps'], 'km/h')}"
        * bool(_worst_hour(row))
        + "."
        for _, row in corridors[:5].iterrows()
    ]
    whole = quantity(corridors["hours_lost"].sum())
    text = (
        f"{cases[0]} It is the worst corridor; on all streets, the tracked vehicles lost {whole} hours to congestion."
    )
    return Finding(text, cases[1:], CHANGE if not found.before else FACT)


def _worst_hour(corridor: pd.Series) -> str:
    return "" if pd.isna(corridor["hour"]) else f"{corridor['day_type']} from {corridor['hour']:02.0f}:00"


def _corridors(found: Congestion, withheld: str) -> Picture:
    rows: list[Row] = [
        {"rank": rank, "corridor": row["name"], "worst_hour": _worst_hour(row) or None}
        | {name: row[name] for name in ("hours_lost", "link_km", "objects")}
        | {"worst_km_h": 3.6 * row["worst_mps"], "mean_km_h": 3.6 * row["metres"] / row["seconds"]}
        | {"free_flow_km_h": 3.6 * row["metres"] / row["free_s"]}
        for rank, (_, row) in enumerate(found.corridors.iterrows(), 1)
    ]
    numbers = {"hours_lost": "Hours lost", "worst_km_h": "km/h in that hour", "mean_km_h": "Mean km/h"}
    numbers |= {"free_flow_km_h": "Free flow km/h", "link_km": "Link km", "objects": "Vehicles"}
    table = [["Corridor", "Worst hour", *numbers.values()]] + [
        [f"{row['rank']}. {row['corridor']}", row["worst_hour"] or "n/a"]
        + [quantity(None if pd.isna(row[name]) else row[name]) for name in numbers]
        for row in rows[:MOST_CORRIDORS]
    ]
    sums = found.links[["steps_s", "passes"]].sum()
    note = (
        f"The hours that the tracked vehicles lost beside free flow, on links whose median speed was under"
        f" {CONGESTED:.0%} of it. A corridor needs {found.day.min_objects} vehicles that lost time."
        " Waits at signals count, and stands for passengers do not."
        f" Fixes are"
        f" {sums['steps_s'] / sums['passes']:.0f} s apart on average, so a speed is spread over that time.{withheld}"
    )
    return Picture("Corridors by hours lost", note, table=table, text_columns=2, rows=rows)


def _by_hour(found: Congestion) -> Iterator[Picture]:
    hours = found.enough(found.sums("day_type", "hour"))
    if not len(hours):
        return
    hours = hours.assign(slowdown=SLOWDOWN.of(hours), speed=SPEED.of(hours))
    hours, plot = (
        hours[["day_type", "hour", "slowdown", "speed", "objects"]],
        charts.by_hour("Time beyond free flow, %"),
    )
    colours = dict(zip(hours["day_type"].unique(), charts.COLOURS, strict=False))
    for day_type, colour in colours.items():
        own = hours[hours["day_type"] == day_type]
        plot.line(list(range(24)), own.set_index("hour")["slowdown"].reindex(range(24)).to_numpy(), color=colour)
        dots = plot.scatter("hour", "slowdown", size=7, color=colour, source=charts.source(own.to_dict("records")))
        charts.hover(plot, dots, ("Beyond free flow", "@slowdown{0}%"), ("Speed", "@speed{0.0} km/h"))
    plot.y_range.start = min(0, hours["slowdown"].min())
    note = "How much longer the timed passes took than they would in free flow."
    rows = hours.rename(columns={"slowdown": "beyond_free_flow_pct", "speed": "speed_km_h"}).to_dict("records")
    yield Picture("Congestion by hour", note, plot, [*colours.items()], rows=rows)


def _compared(span: Span, found: Congestion) -> Iterator[Finding | Picture]:
    def daily(*key: str) -> pd.DataFrame:
        sums = found.enough(found.sums("date", *key, days=[*span.before, *span.now]))
        return sums.assign(day_type=sums["date"].map(span.before | span.now), is_now=sums["date"].isin(span.now))

    if not (days := daily())["is_now"].any():
        return
    yield from findings.overall_finding(span, findings.overall(days, [SLOWDOWN]), "On the streets")
    busiest = {*found.corridors.index[:MOST_CORRIDORS], *found.corridors.nlargest(COMPARED_CORRIDORS, "metres").index}
    days = daily("corridor")
    if not (days := days[days["corridor"].isin(busiest)])["is_now"].any():
        return
    changes, names = findings.by_size(compare(days, "corridor", [SLOWDOWN, SPEED])), found.corridors["name"].to_dict()
    yield from findings.changes_finding(changes, "corridor", names)
    keys = list(dict.fromkeys(change.key for change in changes))
    in_order = sorted(changes, key=lambda change: change.measure != SLOWDOWN)
    table = findings.table(in_order, ["Corridor"], {key: [names[key]] for key in keys[:MOST_CORRIDORS]})
    rows = findings.as_rows(in_order, {key: {"corridor": names[key]} for key in keys})
    note = f"The busiest and the worst corridors, the clearest changes first.{findings.CHANGES_NOTE}"
    yield Picture("Corridors compared", note, table=table, rows=rows)
