"""Trajectories in reports: headline figures, the modal split, coverage and the flows; on request, one person's day."""

from collections.abc import Iterator, Sequence
from typing import Any

import shapely

from wayline.flows import report as flows
from wayline.reports import charts
from wayline.reports.day import OBJECTS, OWN, SHARE, Day, Figure, Picture, Row, quantity
from wayline.reports.maps import Map
from wayline.reports.withheld import ENOUGH, in_place_of, withheld
from wayline.trajectories.report import travel

COLOURS = {"stay": charts.GREY} | travel.COLOURS
DAY_MS = 86_400_000
DIARY = f"""
    SELECT what, submode, basis, {charts.clock("start_time")} AS start, {charts.clock("end_time")} AS end, distance_m,
           ST_AsBinary(ST_Simplify(geom, 0.0001, true)) AS shape
    FROM (SELECT dataset, date, object_id, mode AS what, submode, basis, start_time, end_time, distance_m, geom
          FROM legs
          UNION ALL
          SELECT dataset, date, object_id, 'stay', NULL, basis, start_time, end_time, NULL, geom FROM stays) AS parts
    WHERE dataset = %(dataset)s AND date <= %(date)s AND object_id = %(who)s
      AND (start_time AT TIME ZONE %(zone)s)::date <= %(date)s AND end_time AT TIME ZONE %(zone)s > %(date)s
    ORDER BY start_time"""


def figures(day: Day) -> list[Figure]:
    """Stays are left out: the first date has more, since none is carried over from the night before."""
    [row] = day.rows(f"""
        SELECT coalesce(nullif(count(*), 0), (SELECT nullif(count(DISTINCT object_id), 0) FROM moves WHERE {OWN}))
                   AS objects,
               avg(coverage) AS coverage,
               (SELECT count(*) FROM moves WHERE {OWN}) AS moves,
               (SELECT nullif(count(*), 0) FROM trips WHERE {OWN}) AS trips
        FROM object_days WHERE {OWN}""")
    return [
        Figure(OBJECTS, row["objects"]),
        Figure("Hours with a fix", row["coverage"], SHARE),
        Figure("Trips", row["trips"]),
        Figure("Moves", row["moves"]),
    ]


def pictures(day: Day) -> Iterator[Picture]:
    if day.person is not None:
        if parts := day.rows(DIARY, who=day.person):
            yield from _diary(f"{day.date:%A} {day.date}", parts)
        return
    yield from travel.modal_split(day)
    yield from _coverage(day)
    yield from flows.pictures(day)


def _coverage(day: Day) -> Iterator[Picture]:
    query = f"""SELECT round(24 * coverage)::int AS hours, count(*) AS objects FROM object_days WHERE {OWN}
                GROUP BY 1 {ENOUGH}"""
    hidden = withheld(day, "objects", f"FROM object_days WHERE {OWN}", "round(24 * coverage)")
    note = f"Objects by the number of the date's hours in which they have a fix.{hidden}"
    if rows := day.rows(query):
        plot = charts.chart("Hours with a fix", "Objects", x_range=(-0.6, 24.6))
        bars = plot.vbar("hours", top="objects", width=0.8, color=charts.BLUE, source=charts.source(rows))
        charts.hover(plot, bars, ("Hours", "@hours"), ("Objects", "@objects"))
        charts.count_up(plot)
        yield Picture("Coverage", note, plot, wide=False)
    else:
        yield from in_place_of("Coverage", hidden)


def _diary(title: str, parts: list[Row]) -> Iterator[Picture]:
    shapes, stays = [part.pop("shape") for part in parts], 0
    for part in parts:
        stays += part["what"] == "stay"
        part |= {"start": max(part["start"], 0), "end": min(part["end"], DAY_MS), "colour": COLOURS[part["what"]]}
        part["alpha"] = 0.45 if part["basis"] == "inferred" else 1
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
    charts.hover(
        plot, plot.quad("start", "end", 0.9, 0.1, color="colour", alpha="alpha", source=charts.source(parts)), *facts
    )
    rows = [
        [
            part["time"],
            part["title"],
            part["basis"] or "",
            quantity(part["distance_m"] / 1000, "km") if part["distance_m"] else "",
        ]
        for part in parts
    ]
    table = [["Time", "What", "Basis", "Distance"], *rows]
    yield Picture(
        title, "A blank is unknown, and what is pale is inferred.", plot, legend, table, text_columns=3, topic=title
    )
    if placed := [(part, shape) for part, shape in zip(parts, shapes, strict=True) if shape]:
        note = "Legs in the colours of their modes, and the stays."
        yield Picture("That day on a map", note, _map(placed, facts), legend, topic=title)


def _map(parts: list[tuple[Row, bytes]], facts: Sequence[tuple[str, str]]) -> Any:
    view = Map(*shapely.get_coordinates(shapely.from_wkb([shape for _, shape in parts])).T)
    if legs := [(part, shape) for part, shape in parts if part["what"] != "stay"]:
        data = charts.source([part for part, _ in legs], **view.paths([shape for _, shape in legs]))
        charts.hover(view.plot, view.plot.multi_line("xs", "ys", source=data, color="colour", line_width=3), *facts)
    if stays := [(part, shape) for part, shape in parts if part["what"] == "stay"]:
        places = shapely.get_coordinates(shapely.from_wkb([shape for _, shape in stays]))
        x, y = view.project(*places.T)
        data = charts.source([part for part, _ in stays], x=x, y=y)
        dots = view.plot.scatter("x", "y", size=12, color=charts.INK, line_color="white", source=data)
        charts.hover(view.plot, dots, *facts)
        view.label(places, [part["title"] for part, _ in stays])
    return view.plot
