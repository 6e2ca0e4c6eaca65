"""Maps on the dataset's own streets. They need no tile server, and use one only if it is set.

templates/charts.js keeps their labels and numbers apart, at whatever width and zoom they are seen.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from bokeh.models import Arrow, BoxZoomTool, ColorBar, ColumnDataSource, NormalHead, ScaleBar, WMTSTileSource
from bokeh.palettes import Plasma256

from wayline.reports import charts
from wayline.reports.basemap import basemap
from wayline.reports.day import Day, in_layer

EARTH_RADIUS_M = 6_378_137
TILE_PX = 256
MAX_LATITUDE = 85
MAX_LETTERS = 40
MAX_STREETS, MAX_STREET_NAMES = 12_000, 300
PALETTE = Plasma256[:225]  # Its last yellows vanish on a light map.
NEAR_DEGREES = 0.004
BACKGROUND = """
    SELECT {name} AS name, ST_AsBinary(ST_Simplify(geom, 0.00008, true)) AS line FROM (
        SELECT * FROM {layer} WHERE {version}
        AND geom && ST_Expand(ST_MakeEnvelope(%(w)s, %(s)s, %(e)s, %(n)s, 4326), 0.1, 0.02)
        ORDER BY ST_Length(geom) DESC LIMIT {most}) AS longest"""
CORNERS = f"""
    SELECT (WITH near AS MATERIALIZED (
                SELECT street_name, geom, ST_Distance(geom::geography, place::geography) AS distance FROM streets
                WHERE {in_layer("streets")} AND ST_DWithin(geom, place, {NEAR_DEGREES}) AND street_name IS NOT NULL)
            SELECT concat_ws(' & ', own.street_name, (
                SELECT other.street_name FROM near other JOIN near same ON ST_Intersects(other.geom, same.geom)
                WHERE same.street_name = own.street_name AND other.street_name <> own.street_name
                ORDER BY other.distance, 1 LIMIT 1))
            FROM (SELECT * FROM near ORDER BY distance, street_name LIMIT 1) AS own) AS corner
    FROM unnest(%(lon)s::float8[], %(lat)s::float8[]) WITH ORDINALITY AS t (lon, lat, n),
         ST_Point(lon, lat, 4326) AS place
    ORDER BY n"""


class Map:
    """A chart in the Mercator projection, scaled to metres east and north of a centre."""

    def __init__(self, lon: Sequence[float], lat: Sequence[float]) -> None:
        """The first view holds these positions, short of any few that lie far from the rest."""
        self._lon, self._north = float(lon[0]), float(_northing(np.median(lat)))
        self._radius_m = EARTH_RADIUS_M / np.cosh(self._north)
        self.plot = charts.chart(height=560, zoom=True, match_aspect=True, background_fill_color="#f8f9fa")
        self.plot.axis.visible = self.plot.grid.visible = False
        self.plot.select_one(BoxZoomTool).match_aspect = True
        if tiles := basemap():
            corner = {"x": np.pi + np.radians(self._lon), "y": np.pi + self._north}
            offsets: Any = {f"{axis}_origin_offset": self._radius_m * angle for axis, angle in corner.items()}
            server = WMTSTileSource(
                url=tiles.url, initial_resolution=2 * np.pi * self._radius_m / TILE_PX, max_zoom=19, **offsets
            )
            self.plot.add_tile(server, alpha=0.6)
        frame = self.plot.scatter(*(_core(values) for values in self.project(lon, lat)), alpha=0)
        self.plot.x_range.renderers = self.plot.y_range.renderers = [frame]
        self.plot.x_range.range_padding = self.plot.y_range.range_padding = 0.2
        style = {"bar_line_color": charts.INK, "background_fill_alpha": 0.7, "border_line_color": None}
        self.plot.add_layout(
            ScaleBar(range=self.plot.x_range, unit="m", location="bottom_left", bar_length=0.12, **style)
        )

    def project(self, lon: Any, lat: Any) -> tuple[Any, Any]:
        x, y = np.radians((np.asarray(lon, float) - self._lon + 180) % 360 - 180), _northing(lat) - self._north
        return charts.series(np.round(x * self._radius_m)), charts.series(np.round(y * self._radius_m))

    def paths(self, geometries: Sequence[bytes]) -> dict[str, list[list[int]]]:
        """The `xs` and `ys` of lines in WKB."""
        found = [self.project(*shapely.get_coordinates(line).T) for line in shapely.from_wkb(geometries)]
        return {name: [path[i].astype(int).tolist() for path in found] for i, name in enumerate(["xs", "ys"])}

    def background(self, geometries: Sequence[bytes], colour: str = "#d0d5db") -> None:
        """Lines in WKB, drawn as one with breaks: thousands cost little that way."""
        points, line = shapely.get_coordinates(shapely.get_parts(shapely.from_wkb(geometries)), return_index=True)
        broken = np.insert(points, np.flatnonzero(np.diff(line)) + 1, np.nan, axis=0)
        self.plot.line(*self.project(*broken.T), color=colour)

    def arrows(self, paths: Mapping[str, Sequence[Any]], colour: Any, size: Any = 8, along: float = 0.5) -> None:
        """A head at that share of each path, which points in its direction. `colour` and `size` may be lists."""
        lines = [shapely.linestrings(x, y) for x, y in zip(paths["xs"], paths["ys"], strict=True)]
        ends: dict[str, Any] = {}
        for end, share in (("start", along - 0.02), ("end", along + 0.02)):
            places = shapely.get_coordinates(shapely.line_interpolate_point(lines, share, normalized=True))
            ends |= {f"x_{end}": places[:, 0].tolist(), f"y_{end}": places[:, 1].tolist()}
        looks = {name: np.broadcast_to(own, len(lines)).tolist() for name, own in (("tint", colour), ("head", size))}
        head = NormalHead(size="head", fill_color="tint", line_color=None)
        self.plot.add_layout(Arrow(end=head, source=ColumnDataSource(ends | looks), line_color=None, level="glyph"))

    def label(self, places: Any, texts: Sequence[str], is_faint: bool = False) -> None:
        """Each text once, by its lon and lat, where there is room. Earlier ones go first, and faint ones last."""
        names = [{"name": text if len(text) <= MAX_LETTERS else f"{text[: MAX_LETTERS - 1]}…"} for text in texts]
        look = {"text_font_size": "11px", "text_align": "center", "text_baseline": "middle", "level": "annotation"}
        if is_faint:
            look |= {"name": "faint labels", "text_font_style": "italic", "text_color": "#6b7885", "level": "glyph"}
        else:
            look |= {"name": "labels", "text_color": charts.INK, "background_fill_color": "rgba(255, 255, 255, 0.7)"}
        firsts = sorted({text: at for at, text in reversed([*enumerate(texts)]) if text}.values())
        self._write([places[at] for at in firsts], [names[at] for at in firsts], "name", look)

    def number(self, places: Any, texts: Sequence[str], colour: str = "white") -> None:
        """A badge on each lon and lat. One that would cover an earlier one steps aside."""
        look = {"text_align": "center", "text_baseline": "middle", "text_font_size": "11px", "text_font_style": "bold"}
        badge = {"background_fill_color": colour, "border_line_color": charts.INK, "padding": 2, "border_radius": 6}
        style = look | badge | {"name": "badges", "level": "annotation", "text_color": charts.INK}
        self._write(places, [{"badge": text} for text in texts], "badge", style)

    def colour_bar(self, colours: Any, title: str) -> None:
        bar = ColorBar(
            color_mapper=colours.transform, title=title, title_text_font_style="normal", height=10, padding=4
        )
        self.plot.add_layout(bar, "below")

    def _write(self, places: Any, rows: list[dict[str, str]], column: str, style: dict[str, Any]) -> None:
        if rows:
            x, y = self.project(*np.transpose(places))
            data = charts.source(rows, x=x, y=y, dx=[0] * len(rows), dy=[0] * len(rows))
            self.plot.text("x", "y", column, x_offset="dx", y_offset="dy", source=data, **style)


def street_map(day: Day, lon: Any, lat: Any) -> Map:
    """On the dataset's streets, with the names of the longest, or else on its routes."""
    view, box = Map(lon, lat), dict(zip("wsen", map(float, (min(lon), min(lat), max(lon), max(lat))), strict=True))
    for layer, name in (("streets", "street_name"), ("route_shapes", "NULL")):
        if rows := day.rows(
            BACKGROUND.format(layer=layer, name=name, version=in_layer(layer), most=MAX_STREETS), **box
        ):
            view.background([row["line"] for row in rows])
            longest: dict[str, bytes] = {}
            for row in (row for row in rows if row["name"] and len(longest) < MAX_STREET_NAMES):
                longest.setdefault(row["name"], row["line"])
            middles = (
                shapely.line_interpolate_point(shapely.from_wkb([*longest.values()]), 0.5, normalized=True)
                if longest
                else []
            )
            view.label(shapely.get_coordinates(middles), [*longest], is_faint=True)
            break
    return view


def corners(day: Day, lon: Sequence[float], lat: Sequence[float]) -> list[str | None]:
    """A name for each place, from its nearest street and one that meets it, if any is within some 400 m."""
    return [row["corner"] for row in day.rows(CORNERS, lon=[*map(float, lon)], lat=[*map(float, lat)])]


def _northing(lat: Any) -> Any:
    return np.arcsinh(np.tan(np.radians(np.clip(np.asarray(lat, float), -MAX_LATITUDE, MAX_LATITUDE))))


def _core(values: Any) -> list[float]:
    """The extent, without outliers, and at least a kilometre."""
    low, high = np.percentile(values, [10, 90])
    reach = max(high - low, 500)
    near = values[(values >= low - reach) & (values <= high + reach)]
    middle = (near.min() + near.max()) / 2
    return [float(min(near.min(), middle - 500)), float(max(near.max(), middle + 500))]
