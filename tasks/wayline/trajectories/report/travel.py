"""How much people travel and by what mode, with the bounds that their fixes leave."""

import math
from collections.abc import Iterator, Sequence

from wayline.reports import charts
from wayline.reports.day import ON_DATES, SHARE, Day, Figure, Picture, Row, quantity
from wayline.reports.withheld import ENOUGH, in_place_of, withheld

COLOURS = {"walk": charts.GREEN, "bike": charts.ORANGE, "motor": charts.BLUE, "air": charts.SKY, "unknown": charts.RED}
TRIPS_A_DAY = "Trips a tracked day"
MOST_INFERRED = 1 / 3
"""Fixes that miss more of the way than this also miss whole trips."""
TRACKED = f"""
    SELECT sum(trips) AS trips, sum(tracked_s) / 86400 AS days,
           (SELECT avg((basis = 'inferred')::int)::float8 FROM trips WHERE {ON_DATES}) AS inferred
    FROM tracked_days WHERE {ON_DATES} {ENOUGH}"""
BY_MODE = f"""
    SELECT mode, count(*) AS legs, sum(distance_m) / 1000 AS km, sum(confidence * distance_m) / 1000 AS sure_km,
           sum(confidence * (1 - confidence) * (distance_m / 1000) ^ 2) AS variance,
           sum(date_part('epoch', end_time - start_time)) / 3600 AS hours,
           (SELECT count(*) FROM trips t WHERE {ON_DATES} AND t.mode = legs.mode) AS trips
    FROM legs WHERE {ON_DATES} GROUP BY 1 {ENOUGH} ORDER BY array_position(%(modes)s, mode)"""


def trips_a_day(day: Day) -> Iterator[Figure]:
    """A trip that was not seen may be none, or may stand for two. The bounds also allow for the chance in a count."""
    for row in day.rows(TRACKED):
        if row["days"] and (inferred := row["inferred"]) is not None:
            rate = row["trips"] / row["days"]
            if inferred > MOST_INFERRED:
                yield Figure(TRIPS_A_DAY, None, cause=f"{quantity(inferred, SHARE)} of the trips lie between fixes")
            else:
                doubt = inferred + 2 / math.sqrt(max(row["trips"], 1))
                yield Figure(TRIPS_A_DAY, rate, "", rate * max(1 - doubt, 0), rate * (1 + doubt))


def by_mode(day: Day) -> list[Row]:
    return day.rows(BY_MODE, modes=list(COLOURS))


def distance_shares(modes: Sequence[Row]) -> Iterator[Figure]:
    """A mode has at least the distance that its legs' confidence vouches for, less two standard deviations of that.

    It has at most what that leaves of the other modes.
    """
    whole = sum(row["km"] for row in modes)
    shares = {row["mode"]: row["km"] / whole for row in modes if whole}
    least = {row["mode"]: max(row["sure_km"] - 2 * math.sqrt(row["variance"]), 0) / whole for row in modes if whole}
    for mode in (mode for mode in COLOURS if whole and mode != "unknown"):
        low = least.get(mode, 0.0)
        yield Figure(mode, shares.get(mode, 0.0), SHARE, low, low + 1 - sum(least.values()))


def modal_split(day: Day) -> Iterator[Picture]:
    if day.settings.get("fleet") is True:
        return
    hidden = withheld(day, "legs", f"FROM legs WHERE {ON_DATES}", "mode")
    if not (rows := by_mode(day)):
        yield from in_place_of("Modal split", hidden)
        return
    titles = {"hours": "Time", "km": "Distance", "trips": "Trips"}
    totals = {name: sum(row[name] for row in rows) or 1 for name in titles}
    plot, bars = charts.chart("Share in %", height=170, y_range=[*titles.values()], x_range=(0, 100)), []
    for name, title in titles.items():
        left = 0.0
        for row in rows:
            share = 100 * row[name] / totals[name]
            bars.append(
                {"y": title, "left": left, "right": (left := left + share), "share": share, "mode": row["mode"]}
            )
    data = charts.source(bars, colour=[COLOURS[bar["mode"]] for bar in bars])
    drawn = plot.hbar("y", 0.7, "right", left="left", color="colour", source=data)
    charts.hover(plot, drawn, ("Mode", "@mode"), ("Share", "@share{0.0}%"))
    middles = [(bar["left"] + bar["right"]) / 2 for bar in bars]
    charts.write_shares(plot, middles, [bar["y"] for bar in bars], [bar["share"] / 100 for bar in bars])
    shares = {figure.name: figure for figure in distance_shares(rows)}
    bounds = {mode: figure.bounds for mode, figure in shares.items()}
    every = [
        {name: row[name] for name in ("mode", "trips", "legs", "hours", "km")}
        | {"distance_share": row["km"] / totals["km"]}
        | {f"distance_share_{end}": getattr(shares.get(row["mode"]), end, None) for end in ("low", "high")}
        for row in rows
    ]
    table = [["Mode", "Trips", "Legs", "Hours", "Kilometres", "Share of distance"]]
    for row in rows:
        share_text = f"{quantity(row['km'] / totals['km'], SHARE)}\n{bounds.get(row['mode'], '')}".strip()
        table.append([row["mode"], *(quantity(row[name]) for name in ("trips", "legs", "hours", "km")), share_text])
    note = (
        "A trip counts for the mode of most of its distance. Under a share stand the bounds that the unknown part and"
        f" the legs' confidence leave it.{hidden}"
    )
    yield Picture(
        "Modal split", note, plot, [(row["mode"], COLOURS[row["mode"]]) for row in rows], table, wide=False, rows=every
    )
