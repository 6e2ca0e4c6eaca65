"""Bokeh charts in the reports' style, and what a page needs to show them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from bokeh.layouts import row
from bokeh.models import ColumnDataSource, DatetimeTickFormatter, HoverTool, NumeralTickFormatter
from bokeh.plotting import figure
from bokeh.resources import Resources

from wayline.reports.day import Row
from wayline.reports.links import plain

# Okabe and Ito's colours, which stay apart for colour-blind readers, and four more.
COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#8c7a00",
    "#444444",
    "#7b3294",
    "#a6611a",
    "#80cdc1",
    "#b2182b",
)
BLUE, ORANGE, GREEN, _, SKY, RED = COLOURS[:6]
INK, GREY, FAINT = "#1f2933", "#9aa5b1", "#e4e7eb"
SMALLEST_WRITTEN = 0.06


def clock(column: str) -> str:
    """SQL for an instant as the milliseconds since the date's midnight, by the local clock."""
    return f"extract(epoch FROM ({column} AT TIME ZONE %(zone)s) - %(date)s::timestamp)::float8 * 1000"


def chart(x_label: str = "", y_label: str = "", height: int = 300, zoom: bool = False, **options: Any) -> Any:
    tools = "pan,box_zoom,wheel_zoom,reset,save" if zoom else ""
    plot: Any = figure(height=height, sizing_mode="stretch_width", tools=tools, outline_line_color=None, **options)
    plot.toolbar.logo, plot.toolbar_location = None, "above" if zoom else None
    plot.xaxis.axis_label, plot.yaxis.axis_label = x_label, y_label
    for axis in plot.axis:
        axis.update(axis_line_color=GREY, major_tick_line_color=GREY, minor_tick_line_color=None)
        axis.update(axis_label_text_font_style="normal", axis_label_text_font_size="12px")
    plot.grid.grid_line_color = FAINT
    return plot


def over_time(y_label: str, **options: Any) -> Any:
    """A chart whose x is what `clock` gives."""
    plot = chart("Local time", y_label, x_axis_type="datetime", **options)
    scales = dict.fromkeys(["minutes", "hourmin", "hours", "days", "months", "years"], "%H:%M")
    plot.xaxis.formatter = DatetimeTickFormatter(**scales, minsec="%T", seconds="%T", context=None)
    return plot


def by_hour(y_label: str, **options: Any) -> Any:
    """A chart whose x is the hour, 0 to 23."""
    plot = chart("Local hour", y_label, x_range=(-0.6, 23.6), **options)
    plot.xaxis.ticker, plot.xgrid.visible = list(range(0, 24, 2)), False
    return plot


def side_by_side(plots: Sequence[Any]) -> Any:
    """As many in a row as the page has room for."""
    for plot in plots:
        plot.update(sizing_mode=None, width_policy="max", height_policy="fixed", styles={"flex": "1 1 240px"})
    return row(list(plots), sizing_mode="stretch_width", styles={"flex-wrap": "wrap"})


def count_up(plot: Any, form: str = "0,0") -> None:
    """Start y at zero, and write its ticks in this Numbro format."""
    plot.y_range.start = 0
    plot.yaxis.formatter = NumeralTickFormatter(format=form)
    plot.yaxis.ticker.min_interval = 0 if "%" in form else 1


def source(rows: Sequence[Row], **more: Any) -> ColumnDataSource:
    """Columns from a query's rows, of which there is at least one."""
    return ColumnDataSource({name: [_shown(row[name]) for row in rows] for name in rows[0]} | more)


def _shown(value: Any) -> Any:
    return plain(value) if isinstance(value, str) else value


def write_shares(
    plot: Any, x: Sequence[Any], y: Sequence[Any], shares: Sequence[float], sign: str = "%", colour: str = "white"
) -> None:
    """At these places. The page leaves out those that have no room."""
    texts = [{"words": f"{100 * share:.0f}{sign}" if share >= SMALLEST_WRITTEN else ""} for share in shares]
    look = {"text_font_size": "10px", "text_align": "center", "text_baseline": "middle", "text_color": colour}
    data = source(texts, x=list(x), y=list(y), dx=[0] * len(texts), dy=[0] * len(texts))
    plot.text("x", "y", "words", x_offset="dx", y_offset="dy", source=data, name="shares", **look)


def series(values: Any) -> Any:
    """Numbers in the compact form that long lines need. None breaks the line."""
    return np.asarray(values, np.float32)


def hover(plot: Any, renderers: Any, *tooltips: tuple[str, str], **options: Any) -> None:
    chosen = renderers if isinstance(renderers, list) else [renderers]
    plot.add_tools(HoverTool(renderers=chosen, tooltips=list(tooltips), visible=False, limit=3, **options))


@cache
def scripts() -> list[str]:
    """BokehJS without its widgets, tables and TeX."""
    return Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw
