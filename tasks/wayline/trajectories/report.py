"""Trajectories in reports: headline figures, the modal split, coverage, one person's day, and then the flows."""

from collections.abc import Iterator

import shapely

from wayline.flows import report as flows
from wayline.flows.report import ENOUGH
from wayline.reports import charts
from wayline.reports.day import ON_DATES, OWN, SHARE, Day, Figure, Picture, Row, quantity
from wayline.reports.maps import Map

COLOURS = {"stay": charts.GREY, "walk": charts.GREEN, "bike": charts.ORANGE, "motor": charts.BLUE}
MAX_ROWS, DAY_MS = 40, 86_400_000
SPLIT = f"""
    SELECT mode, count(*) AS legs, sum(distance_m) / 1000 AS km,
           sum(date_part('epoch', end_time - start_time)) / 3600 AS hours
    FROM legs WHERE {ON_DATES} GROUP BY 1 {ENOUGH} ORDER BY array_position(ARRAY['walk', 'bike', 'motor'], mode)"""
BEST_SEEN = f"""
    SELECT object_id FROM object_days WHERE {OWN} AND object_id IN (SELECT object_id FROM legs WHERE {OWN})
    ORDER BY coverage DESC, points DESC, 1 LIMIT 1"""
DIARY = f"""
    SELECT what, submode, {charts.clock("start_time")} AS start, {charts.clock("end_time")} AS end, distance_m,
           ST_AsBinary(ST_Simplify(geom, 0.0001, true)) AS shape
    FROM (SELECT mode AS what, submode, start_time, end_time, distance_m, geom
          FROM legs WHERE {OWN} AND object_id = %(who)s
          UNION ALL
          SELECT 'stay', NULL, start_time, end_time, NULL, geom FROM stays
          WHERE dataset = %(dataset)s AND date BETWEEN %(date)s - 7 AND %(date)s AND object_id = %(who)s
            AND (end_time AT TIME ZONE %(zone)s)::date >= %(date)s) AS parts
    ORDER BY start_time"""


def figures(day: Day) -> list[Figure]:
    """Stays are left out: the first date has more, since none is carried over from the night before."""
    [row] = day.rows(f"""
        SELECT nullif(count(*), 0) AS objects, avg(coverage) AS coverage,
               (SELECT count(*) FROM moves WHERE {OWN}) AS moves,
               (SELECT nullif(count(*), 0) FROM trips WHERE {OWN}) AS trips
        FROM object_days WHERE {OWN}""")
    return [
        Figure("Objects", row["objects"]),
        Figure("Hours with a fix", row["coverage"], SHARE),
        Figure("Trips", row["trips"]),
        Figure("Moves", row["moves"]),
    ]


def pictures(day: Day) -> Iterator[Picture]:
    yield from modal_split(day)
    yield from _coverage(day)
    for row in day.rows(BEST_SEEN) if day.min_objects == 1 else ():
        yield from _diary(row["object_id"], day.rows(DIARY, who=row["object_id"]))
    yield from flows.pictures(day)


def modal_split(day: Day) -> Iterator[Picture]:
    if not (rows := day.rows(SPLIT)):
        return
    titles = {"legs": "Legs", "hours": "Time", "km": "Distance"}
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
    charts.hover(
        plot,
        plot.hbar("y", 0.7, "right", left="left", color="colour", source=data),
        ("Mode", "@mode"),
        ("Share", "@share{0.0}%"),
    )
    table = [
        ["Mode", "Legs", "Kilometres", "Hours"],
        *([row["mode"], *(quantity(row[name]) for name in ("legs", "km", "hours"))] for row in rows),
    ]
    note = "Modes are told from speeds. Travel in the hours without a fix is missing."
    yield Picture("Modal split", note, plot, [(row["mode"], COLOURS[row["mode"]]) for row in rows], table, wide=False)


def _coverage(day: Day) -> Iterator[Picture]:
    query = f"""SELECT round(24 * coverage)::int AS hours, count(*) AS objects FROM object_days WHERE {OWN}
                GROUP BY 1 {ENOUGH}"""
    if rows := day.rows(query):
        plot = charts.chart("Hours with a fix", "Objects", x_range=(-0.6, 24.6))
        bars = plot.vbar("hours", top="objects", width=0.8, color=charts.BLUE, source=charts.source(rows))
        charts.hover(plot, bars, ("Hours", "@hours"), ("Objects", "@objects"))
        charts.count_up(plot)
        yield Picture(
            "Coverage", "Objects by the number of the date's hours in which they have a fix.", plot, wide=False
        )


def _diary(name: str, parts: list[Row]) -> Iterator[Picture]:
    shapes, stays = [part.pop("shape") for part in parts], 0
    for part in parts:
        stays += part["what"] == "stay"
        part |= {"start": max(part["start"], 0), "end": min(part["end"], DAY_MS), "colour": COLOURS[part["what"]]}
        part["title"] = f"stay {stays}" if part["what"] == "stay" else part["submode"] or part["what"]
        part["time"] = " to ".join(
            "{:02.0f}:{:02.0f}".format(*divmod(part[end] // 60_000, 60)) for end in ("start", "end")
        )
    facts, legend = (
        (("What", "@title"), ("When", "@time")),
        [item for item in COLOURS.items() if item[0] in {part["what"] for part in parts}],
    )
    plot = charts.over_time("", height=110, y_range=(0, 1))
    plot.yaxis.visible = plot.ygrid.visible = False
    charts.hover(plot, plot.quad("start", "end", 0.9, 0.1, color="colour", source=charts.source(parts)), *facts)
    rows = [
        [part["time"], part["title"], quantity(part["distance_m"] / 1000, "km") if part["distance_m"] else ""]
        for part in parts
    ]
    note = f"The day of {name}, the best tracked of those who travelled. A blank is a time without fixes."
    yield Picture(
        "One person's day",
        note,
        plot,
        legend,
        [["Time", "What", "Distance"], *rows[:MAX_ROWS]],
        text_columns=2,
        topic="One person's day",
    )

    geometries = shapely.from_wkb(shapes)
    view = Map(*shapely.get_coordinates(geometries).T)
    legs = [number for number, part in enumerate(parts) if part["what"] != "stay"]
    data = charts.source([parts[number] for number in legs], **view.paths([shapes[number] for number in legs]))
    charts.hover(view.plot, view.plot.multi_line("xs", "ys", source=data, color="colour", line_width=3), *facts)
    if rest := [number for number in range(len(parts)) if number not in legs]:
        x, y = view.project(*(places := shapely.get_coordinates(geometries[rest])).T)
        data = charts.source([parts[number] for number in rest], x=x, y=y)
        charts.hover(
            view.plot, view.plot.scatter("x", "y", size=12, color=charts.INK, line_color="white", source=data), *facts
        )
        view.label(places, [parts[number]["title"] for number in rest])
    yield Picture(
        "That day on a map",
        "Legs in the colours of their modes, and the stays.",
        view.plot,
        legend,
        topic="One person's day",
    )
