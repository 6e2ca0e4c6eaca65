"""Maps without a tile server: the dataset's own streets and tiles are the background."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from bokeh.models import BoxZoomTool, ColorBar, ScaleBar

from wayline.reports import charts

DEGREE_M = 111_195
LETTER_PX, LINE_PX, MAX_LETTERS = 7, 24, 28
NARROW_PX = 450
"""Labels are spaced for a map of this size."""


class Map:
    """A chart in metres east and north of a centre, which is true to shape at the scale of a city."""

    def __init__(self, lon: Sequence[float], lat: Sequence[float]) -> None:
        """The first view holds these positions, short of any few that lie far from the rest."""
        self._lon, self._lat = lon[0], float(np.median(lat))
        self.plot = charts.chart(height=620, zoom=True, match_aspect=True, background_fill_color="#f8f9fa")
        self.plot.axis.visible = self.plot.grid.visible = False
        self.plot.select_one(BoxZoomTool).match_aspect = True
        x, y = (_core(values) for values in self.project(lon, lat))
        self._pixel_m, self._written = max(x[1] - x[0], y[1] - y[0]) / NARROW_PX, list[Any]()
        frame = self.plot.scatter(x, y, alpha=0)
        self.plot.x_range.renderers = self.plot.y_range.renderers = [frame]
        self.plot.x_range.range_padding = self.plot.y_range.range_padding = 0.15
        style = {"bar_line_color": charts.INK, "background_fill_alpha": 0.7, "border_line_color": None}
        self.plot.add_layout(
            ScaleBar(range=self.plot.x_range, unit="m", location="bottom_left", bar_length=0.12, **style)
        )

    def project(self, lon: Any, lat: Any) -> tuple[Any, Any]:
        east = (np.asarray(lon, float) - self._lon + 180) % 360 - 180
        x, y = east * np.cos(np.radians(self._lat)), np.asarray(lat, float) - self._lat
        return charts.series(np.round(x * DEGREE_M)), charts.series(np.round(y * DEGREE_M))

    def paths(self, geometries: Sequence[bytes]) -> dict[str, list[list[int]]]:
        """The `xs` and `ys` of lines in WKB."""
        found = [self.project(*shapely.get_coordinates(line).T) for line in shapely.from_wkb(geometries)]
        return {name: [path[i].astype(int).tolist() for path in found] for i, name in enumerate(["xs", "ys"])}

    def background(self, geometries: Sequence[bytes], colour: str = "#d5d9de") -> None:
        """Lines in WKB, drawn as one with breaks: thousands cost little that way."""
        points, line = shapely.get_coordinates(shapely.get_parts(shapely.from_wkb(geometries)), return_index=True)
        broken = np.insert(points, np.flatnonzero(np.diff(line)) + 1, np.nan, axis=0)
        self.plot.line(*self.project(*broken.T), color=colour)

    def label(self, places: Any, texts: Sequence[str], **style: Any) -> None:
        """Writes each text above its lon and lat, unless that would cover one written earlier in the first view."""
        rows = []
        for x, y, text in zip(*self.project(*np.transpose(places)), texts, strict=True):
            half = LETTER_PX * min(len(text), MAX_LETTERS) * self._pixel_m / 2
            box = shapely.box(x - half, y, x + half, y + LINE_PX * self._pixel_m)
            if not shapely.intersects(box, self._written).any():
                self._written.append(box)
                rows.append(
                    {"x": x, "y": y, "name": text if len(text) <= MAX_LETTERS else f"{text[: MAX_LETTERS - 1]}…"}
                )
        if rows:
            look = {"text_font_size": "11px", "text_align": "center", "y_offset": -9, "text_color": charts.INK} | style
            backing = {"background_fill_color": "white", "background_fill_alpha": 0.85}
            self.plot.text("x", "y", "name", source=charts.source(rows), **backing, **look)

    def colour_bar(self, colours: Any, title: str) -> None:
        bar = ColorBar(color_mapper=colours.transform, title=title, title_text_font_style="normal", width=12)
        self.plot.add_layout(bar, "right")


def _core(values: Any) -> list[float]:
    """The extent, without outliers, and at least a kilometre."""
    low, high = np.percentile(values, [10, 90])
    reach = max(high - low, 500)
    near = values[(values >= low - reach) & (values <= high + reach)]
    middle = (near.min() + near.max()) / 2
    return [float(min(near.min(), middle - 500)), float(max(near.max(), middle + 500))]
