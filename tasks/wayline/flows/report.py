"""Moves in the report on a date or a range: a flow map, inflow and outflow by hour, and the top motifs.

Each picture withholds what fewer than `Day.min_objects` objects did, and says how much that is.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from bokeh.palettes import Blues256, Oranges256, diverging_palette
from bokeh.transform import dodge, linear_cmap

from wayline.flows.motif_report import motif_pictures
from wayline.reports import charts
from wayline.reports.day import ON_DATES, Day, Picture, Row, in_layer, quantity
from wayline.reports.maps import Map, corners, street_map
from wayline.reports.withheld import ENOUGH, in_place_of, withheld

MAX_FLOWS, MAX_ARROWS = 300, 40
DARK_BLUE = "#003f66"
MAX_TILES = 2000
BUSIEST_TILES = 8
FRAMED_SHARE = 0.85
"""The map opens on the busiest tiles, which hold this share of all ends of moves."""
# A move flows out in the hour of its departure, and in on its arrival, which can be on a later date.
ENDS = f"""
    SELECT object_id, origin AS tile_id, departure_time AS time, 1 AS outflow, 0 AS inflow FROM moves WHERE {ON_DATES}
    UNION ALL
    SELECT object_id, destination, arrival_time, 0, 1 FROM moves
    WHERE dataset = %(dataset)s AND date BETWEEN (%(dates)s::date[])[1] - 7 AND %(date)s
      AND (arrival_time AT TIME ZONE %(zone)s)::date = ANY(%(dates)s)"""
PAIRS = f"""
    SELECT origin, destination, count(*) AS moves FROM moves WHERE {ON_DATES} AND origin <> destination
    GROUP BY 1, 2 {ENOUGH} ORDER BY 3 DESC, 1, 2"""
CENTRES = f"""
    SELECT DISTINCT ON (tile_id) tile_id, ST_PointOnSurface(geom) AS centre FROM (
        SELECT tile_id, geom FROM day_tiles WHERE {ON_DATES}
        UNION ALL SELECT tile_id, geom FROM tile_polygons WHERE {in_layer("tile_polygons")}) AS known"""
LINES = f"""
    WITH centres AS MATERIALIZED ({CENTRES})
    SELECT origin, destination, moves, ST_MakeLine(a.centre, b.centre) AS geom FROM ({PAIRS}) AS pairs
    LEFT JOIN centres a ON a.tile_id = origin LEFT JOIN centres b ON b.tile_id = destination ORDER BY 3 DESC, 1, 2"""
BY_TILE = f"""
    SELECT tile_id, sum(outflow) AS outflow, sum(inflow) AS inflow FROM ({ENDS}) AS ends
    GROUP BY 1 {ENOUGH} ORDER BY count(*) DESC, 1"""
HOUR = "extract(hour FROM time AT TIME ZONE %(zone)s)::int"
HOURLY = f"{HOUR} AS hour, sum(outflow) AS outflow, sum(inflow) AS inflow"
EVENTS = "departures and arrivals"
TILES = f"""
    WITH busiest AS MATERIALIZED ({BY_TILE} LIMIT {MAX_TILES})
    SELECT b.*, ST_X(centre) AS lon, ST_Y(centre) AS lat,
           ST_AsBinary(ST_Boundary(ST_Simplify(geom, 0.0001, true))) AS outline
    FROM busiest b LEFT JOIN LATERAL (
        SELECT geom, ST_PointOnSurface(geom) AS centre FROM (
            SELECT geom FROM day_tiles WHERE {ON_DATES} AND tile_id = b.tile_id
            UNION ALL
            SELECT geom FROM tile_polygons WHERE {in_layer("tile_polygons")} AND tile_id = b.tile_id
        ) AS known LIMIT 1) AS t ON true
    ORDER BY outflow + inflow DESC, tile_id"""


def pictures(day: Day) -> Iterator[Picture]:
    yield from [*flows(day), *motif_pictures(day)] or [Picture("Flows and motifs", "There are no moves to show.")]


def flows(day: Day) -> Iterator[Picture]:
    """The pictures of any kind that publishes moves."""
    tiles = day.rows(TILES)
    for rank, tile in enumerate(tiles, 1):
        tile["rank"] = rank
    if placed := [tile for tile in tiles if tile["lon"] is not None]:
        yield from _flow_map(day, placed)
    else:
        yield from in_place_of("Flow map", withheld_moves(day))
    if tiles:
        yield from _hours(day, tiles[:BUSIEST_TILES])


def withheld_moves(day: Day) -> str:
    return withheld(day, "moves", f"FROM moves WHERE {ON_DATES}", "origin, destination")


def place_names(day: Day, tiles: Sequence[str]) -> list[str]:
    """An H3 cell is called after its streets, or else its centre. The user's own tiles have their ids."""
    if day.settings["tiles"]["path"]:
        return list(tiles)
    query = (
        f"SELECT tile_id, ST_X(centre) AS lon, ST_Y(centre) AS lat FROM ({CENTRES}) AS c WHERE tile_id = ANY(%(tiles)s)"
    )
    rows = [row for row in day.rows(query, tiles=list(tiles)) if row["lon"] is not None]
    near = corners(day, [row["lon"] for row in rows], [row["lat"] for row in rows])
    names = {
        row["tile_id"]: corner or _position(row["lon"], row["lat"]) for row, corner in zip(rows, near, strict=True)
    }
    return [names.get(tile, tile) for tile in tiles]


def _position(lon: float, lat: float) -> str:
    return f"{abs(lat):.3f}°{'NS'[lat < 0]} {abs(lon):.3f}°{'EW'[lon < 0]}"


def _flow_map(day: Day, tiles: list[Row]) -> Iterator[Picture]:
    lon, lat, outlines = ([tile.pop(name) for tile in tiles] for name in ("lon", "lat", "outline"))
    ends = np.array([tile["outflow"] + tile["inflow"] for tile in tiles])
    framed = max(BUSIEST_TILES, np.searchsorted(ends.cumsum(), FRAMED_SHARE * ends.sum()) + 1)
    view = street_map(day, lon[:framed], lat[:framed])
    view.background(outlines, "#f0d9a8")
    x, y = view.project(lon, lat)
    place = {tile["tile_id"]: complex(east, north) for tile, east, north in zip(tiles, x, y, strict=True)}
    pairs = day.rows(f"{PAIRS} LIMIT {MAX_FLOWS}")[::-1]
    if pairs := [pair for pair in pairs if pair["origin"] in place and pair["destination"] in place]:
        _arcs(view, pairs, place)
    size = 3 + 9 * np.sqrt(ends / ends.max())
    data = charts.source(tiles[::-1], x=x[::-1].copy(), y=y[::-1].copy(), size=size[::-1].copy())
    dots = view.plot.scatter("x", "y", size="size", source=data, color=charts.ORANGE, line_color="white", alpha=0.9)
    charts.hover(view.plot, dots, ("Tile", "@tile_id"), ("Outflow", "@outflow"), ("Inflow", "@inflow"))
    busiest = [tile for tile in tiles if tile["rank"] <= BUSIEST_TILES]
    centres, names = (
        [*zip(lon, lat, strict=True)][: len(busiest)],
        place_names(day, [tile["tile_id"] for tile in busiest]),
    )
    view.number(centres, [str(tile["rank"]) for tile in busiest], "#fbd98b")
    view.label(centres, names)
    note = (
        f"Flows between tiles, up to the {MAX_FLOWS} largest. Each bends to the right of its direction, and its width"
        f" is its number of moves. The busiest tiles are numbered.{withheld_moves(day)}"
    )
    legend = [("Moves between two tiles", charts.BLUE), ("A tile, sized by its moves", charts.ORANGE)]
    yield Picture("Flow map", note, view.plot, legend, rows=day.query(LINES), is_map=True)
    table = [["Place", "Tile", "Outflow", "Inflow"]] + [
        [f"{tile['rank']}. {name}", tile["tile_id"], quantity(tile["outflow"]), quantity(tile["inflow"])]
        for tile, name in zip(busiest, names, strict=True)
    ]
    yield Picture("The busiest tiles", "As numbered on the map.", table=table, text_columns=2, rows=day.query(BY_TILE))


def _arcs(view: Map, pairs: list[Row], place: dict[str, complex]) -> None:
    start, end = (np.array([[place[pair[name]]] for pair in pairs]) for name in ("origin", "destination"))
    along = np.linspace(0, 1, 11)
    arcs = start + (end - start) * (along - 0.35j * along * (1 - along))
    weight = np.array([pair["moves"] for pair in pairs]) / max(pairs[-1]["moves"], 4)
    paths = {"xs": arcs.real.round().tolist(), "ys": arcs.imag.round().tolist()}
    data = charts.source(pairs, **paths, width=0.5 + 6 * weight, alpha=0.15 + 0.7 * weight)
    drawn = view.plot.multi_line("xs", "ys", source=data, color=charts.BLUE, line_width="width", line_alpha="alpha")
    charts.hover(view.plot, drawn, ("From", "@origin"), ("To", "@destination"), ("Moves", "@moves"))
    view.arrows({axis: own[-MAX_ARROWS:] for axis, own in paths.items()}, DARK_BLUE, 5 + 6 * weight[-MAX_ARROWS:])


def _hours(day: Day, busiest: list[Row]) -> Iterator[Picture]:
    facts = ("Hour", "@hour"), ("Outflow", "@outflow"), ("Inflow", "@inflow")
    legend = [("Outflow", charts.ORANGE), ("Inflow", charts.BLUE)]
    hidden = withheld(day, EVENTS, f"FROM ({ENDS}) AS ends", HOUR)
    if hours := day.rows(f"SELECT {HOURLY} FROM ({ENDS}) AS ends GROUP BY 1 {ENOUGH} ORDER BY 1"):
        plot, data = charts.by_hour("Moves"), charts.source(hours)
        for (name, colour), shift in zip(legend, (-0.21, 0.21), strict=True):
            bars = plot.vbar(dodge("hour", shift), top=name.lower(), width=0.42, color=colour, source=data)
            charts.hover(plot, bars, *facts)
        charts.count_up(plot)
        note = f"Moves that leave a tile, and moves that reach one.{hidden}"
        yield Picture("Inflow and outflow by hour", note, plot, legend, wide=False, rows=hours)
    else:
        yield from in_place_of("Inflow and outflow by hour", hidden)
    there, tiles = f"FROM ({ENDS}) AS ends WHERE tile_id = ANY(%(tiles)s)", [tile["tile_id"] for tile in busiest]
    cells = day.rows(
        f"""SELECT tile_id, {HOURLY}, sum(inflow - outflow) AS net, array_position(%(tiles)s, tile_id) AS rank
            {there} GROUP BY 1, 2 {ENOUGH}""",
        tiles=tiles,
    )
    hidden = withheld(day, EVENTS, there, f"tile_id, {HOUR}", tiles=tiles)
    if cells:
        plot = charts.by_hour("Tile, by its rank", y_range=(len(busiest) + 0.6, 0.4))
        plot.yaxis.ticker, plot.ygrid.visible = [tile["rank"] for tile in busiest], False
        most = max(1, *(abs(cell["net"]) for cell in cells))
        colours = linear_cmap("net", diverging_palette(Oranges256[70:], Blues256[30:], 101), -most, most)
        drawn = plot.rect(
            "hour", "rank", 0.92, 0.9, source=charts.source(cells), color=colours, line_color=charts.FAINT
        )
        charts.hover(plot, drawn, ("Tile", "@tile_id"), *facts)
        note = f"Inflow minus outflow. The deepest colour is a difference of {most:,}.{hidden}"
        legend = [("Empties", charts.ORANGE), ("Fills", charts.BLUE)]
        every = f"SELECT tile_id, {HOURLY} FROM ({ENDS}) AS ends GROUP BY 1, 2 {ENOUGH} ORDER BY 1, 2"
        yield Picture("The busiest tiles by hour", note, plot, legend, wide=False, rows=day.query(every))
    else:
        yield from in_place_of("The busiest tiles by hour", hidden)
