"""One person's day, as a timeline and on a map. It is drawn only on request."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from wayline.reports import charts
from wayline.reports.choices import MOST_PEOPLE
from wayline.reports.day import ON_DATES, Day, Picture, Row, quantity
from wayline.reports.maps import corners, street_map
from wayline.trajectories.report import travel

COLOURS = {"stay": charts.GREY} | travel.COLOURS
DAY_MS = 86_400_000
PARTS = """
    FROM (SELECT dataset, date, object_id, mode AS what, submode, basis, start_time, end_time, distance_m, geom
          FROM legs
          UNION ALL
          SELECT dataset, date, object_id, 'stay', NULL, basis, start_time, end_time, NULL, geom FROM stays) AS parts
    LEFT JOIN LATERAL (
        SELECT place, role FROM places p WHERE what = 'stay' AND (p.dataset, p.object_id) = (%(dataset)s, %(who)s)
           AND ST_DWithin(p.geom::geography, parts.geom::geography, 2 * %(radius_m)s)
        ORDER BY ST_Distance(p.geom::geography, parts.geom::geography) LIMIT 1) AS nearest ON true
    WHERE dataset = %(dataset)s AND date <= %(date)s AND object_id = %(who)s
      AND (start_time AT TIME ZONE %(zone)s)::date <= %(date)s AND end_time AT TIME ZONE %(zone)s > %(date)s
    ORDER BY start_time"""
DIARY = f"""
    SELECT what, submode, basis, {charts.clock("start_time")} AS start, {charts.clock("end_time")} AS end, distance_m,
           place, role, ST_AsBinary(ST_Simplify(geom, 0.0001, true)) AS shape {PARTS}"""
WHOLE = f"SELECT object_id, start_time, end_time, what, submode, basis, distance_m, place, role, geom {PARTS}"
FACTS = ("What", "@title"), ("When", "@time")


def people(day: Day) -> dict[str, str]:
    rows = day.rows(f"""SELECT object_id FROM object_days WHERE {ON_DATES}
                        UNION SELECT object_id FROM stays WHERE {ON_DATES} ORDER BY 1 LIMIT {MOST_PEOPLE}""")
    return {row["object_id"]: row["object_id"] for row in rows}


def pictures(day: Day) -> Iterator[Picture]:
    who = {
        "who": day.person,
        "radius_m": day.settings.get("places", {}).get("radius_m") or day.settings["stays"]["radius_m"],
    }
    if not (parts := day.rows(DIARY, **who)):
        return
    shapes, title, rows = [part.pop("shape") for part in parts], f"{day.date:%A} {day.date}", day.query(WHOLE, **who)
    _describe(day, parts, shapes)
    legend = [item for item in COLOURS.items() if item[0] in {part["what"] for part in parts}]
    plot = charts.over_time("", height=110, y_range=(0, 1), x_range=(0, DAY_MS))
    plot.yaxis.visible = plot.ygrid.visible = False
    bars = plot.quad("start", "end", 0.9, 0.1, color="colour", alpha="alpha", source=charts.source(parts))
    charts.hover(plot, bars, *FACTS)
    table = [["Time", "What", "Where", "Basis", "Distance"]]
    for part in parts:
        distance = quantity(part["distance_m"] / 1000, "km") if part["distance_m"] else ""
        table.append([part["time"], part["title"], part["where"], part["basis"] or "", distance])
    note = "A blank is unknown, and what is pale is inferred. So are home and work."
    placed = [(part, shape) for part, shape in zip(parts, shapes, strict=True) if shape]
    yield Picture(title, note, plot, legend, table, wide=not placed, text_columns=4, topic=title, rows=rows)
    if placed:
        note = "Arrows show the direction of each leg. Each place has the numbers of the stays there."
        plot = _map(day, placed)
        yield Picture("That day on a map", note, plot, legend, wide=False, topic=title, rows=rows, is_map=True)


def _describe(day: Day, parts: list[Row], shapes: Sequence[bytes | None]) -> None:
    """Gives each part its words and its look, within the date's hours."""
    for part in parts:
        part |= {"start": max(part["start"], 0), "end": min(part["end"], DAY_MS), "colour": COLOURS[part["what"]]}
        part |= {"alpha": 0.45 if part["basis"] == "inferred" else 1, "title": part["submode"] or part["what"]}
        clock = ("{:02.0f}:{:02.0f}".format(*divmod(part[end] // 60_000, 60)) for end in ("start", "end"))
        part |= {"time": " to ".join(clock), "where": "", "number": 0}
    stays = [(part, shape) for part, shape in zip(parts, shapes, strict=True) if part["what"] == "stay"]
    for number, (part, _) in enumerate(stays, 1):
        name = part["role"] or (part["place"] and f"place {part['place']}") or ""
        part |= {"number": number, "title": f"stay {number}", "where": name.capitalize()}
    stays = [(part, shape) for part, shape in stays if shape]
    lon, lat = shapely.get_coordinates([shapely.from_wkb(shape) for _, shape in stays]).T
    known: dict[str, str] = {}
    for (part, _), corner in zip(stays, corners(day, lon, lat), strict=True):
        name = ", ".join(filter(None, [part["where"], corner]))
        part["where"] = known.setdefault(part["where"], name) if part["where"] else name


def _map(day: Day, parts: list[tuple[Row, bytes]]) -> object:
    points = shapely.get_coordinates(shapely.from_wkb([shape for _, shape in parts]))
    box = np.array([points.min(axis=0), points.max(axis=0)])
    view = street_map(day, *box.T)  # All of the day, with no trip left out as too far.
    if legs := [(part, shape) for part, shape in parts if part["what"] != "stay"]:
        paths = view.paths([shape for _, shape in legs])
        data = charts.source([part for part, _ in legs], **paths)
        drawn = view.plot.multi_line("xs", "ys", source=data, color="colour", line_alpha="alpha", line_width=3)
        charts.hover(view.plot, drawn, *FACTS)
        view.arrows(paths, colour=[part["colour"] for part, _ in legs], size=11)
    places: dict[object, list[tuple[Row, bytes]]] = {}
    for part, shape in (own for own in parts if own[0]["what"] == "stay"):
        places.setdefault(part["place"] or shape, []).append((part, shape))
    centres = shapely.get_coordinates([shapely.from_wkb(own[0][1]) for own in places.values()])
    if places:
        x, y = view.project(*centres.T)
        facts = [
            {"title": own[0][0]["where"], "time": ", ".join(part["time"] for part, _ in own)} for own in places.values()
        ]
        dots = view.plot.scatter("x", "y", size=9, color=charts.INK, source=charts.source(facts, x=x, y=y))
        charts.hover(view.plot, dots, *FACTS)
    numbers = [", ".join(str(part["number"]) for part, _ in own) for own in places.values()]
    starts_there = parts[0][0]["what"] == "stay"
    view.number(points[:1], [f"Start: {numbers[0]}" if starts_there else "Start"], "#bfe8d5")
    view.number(centres[starts_there:], numbers[starts_there:])
    view.label(centres, [own[0][0]["where"] for own in places.values()])
    return view.plot
