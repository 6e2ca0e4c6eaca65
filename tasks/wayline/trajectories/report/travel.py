"""How much people travel and by what mode, with the bounds that their fixes leave."""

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
           sum(date_part('epoch', end_time - start_time)) / 3600 AS hours,
           (SELECT count(*) FROM trips t WHERE {ON_DATES} AND t.mode = legs.mode) AS trips
    FROM legs WHERE {ON_DATES} GROUP BY 1 {ENOUGH} ORDER BY array_position(%(modes)s, mode)"""


def trips_a_day(day: Day) -> Iterator[Figure]:
    """A trip that was not seen may be none, or may stand for two."""
    for row in day.rows(TRACKED):
        if row["days"] and (inferred := row["inferred"]) is not None:
            rate = row["trips"] / row["days"]
            if inferred > MOST_INFERRED:
                yield Figure(TRIPS_A_DAY, None, cause=f"{quantity(inferred, SHARE)} of the trips lie between fixes")
            else:
                yield Figure(TRIPS_A_DAY, rate, "", rate * (1 - inferred), rate * (1 + inferred))


def by_mode(day: Day) -> list[Row]:
    return day.rows(BY_MODE, modes=list(COLOURS))


def distance_shares(modes: Sequence[Row]) -> Iterator[Figure]:
    """A mode has at least the distance that its legs' confidence vouches for, and at most all that is in doubt too."""
    whole, sure = (sum(row[name] for row in modes) for name in ("km", "sure_km"))
    rows = {row["mode"]: row for row in modes}
    for mode in (mode for mode in COLOURS if whole and mode != "unknown"):
        share, least = (rows[mode][name] / whole if mode in rows else 0.0 for name in ("km", "sure_km"))
        yield Figure(mode, share, SHARE, least, least + 1 - sure / whole)


def modal_split(day: Day) -> Iterator[Picture]:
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
    bounds = {figure.name: figure.caveat for figure in distance_shares(rows)}
    table = [["Mode", "Trips", "Legs", "Hours", "Kilometres", "Share of distance"]]
    for row in rows:
        share_text = f"{quantity(row['km'] / totals['km'], SHARE)}\n{bounds.get(row['mode'], '')}".strip()
        table.append([row["mode"], *(quantity(row[name]) for name in ("trips", "legs", "hours", "km")), share_text])
    note = (
        "A trip counts for the mode of most of its distance. Under a share stand the bounds that the unknown part and"
        f" the legs' confidence leave it.{hidden}"
    )
    yield Picture("Modal split", note, plot, [(row["mode"], COLOURS[row["mode"]]) for row in rows], table, wide=False)
