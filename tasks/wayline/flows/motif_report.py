"""The commonest motifs in a report, each drawn as a graph."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from bokeh.models import Arrow, NormalHead

from wayline.reports import charts
from wayline.reports.day import ON_DATES, SHARE, Day, Picture, Row, quantity
from wayline.reports.withheld import ENOUGH, in_place_of, withheld

MOTIF_COLUMNS, MOTIF_ROWS = 5, 2
MOTIFS = f"""
    SELECT label, count(*) AS slots, count(DISTINCT object_id) AS objects,
           (SELECT count(*) FROM motif_parts WHERE {ON_DATES}) AS total
    FROM motif_parts WHERE {ON_DATES} GROUP BY 1 {ENOUGH} ORDER BY 2 DESC, length(label), 1"""


def motif_graph(label: str) -> tuple[list[str], list[tuple[str, str]]]:
    """A label's places in order, and the distinct moves between them."""
    chains = [re.findall(r"[A-Z]\d*", chain) for chain in label.split(":")]
    places = dict.fromkeys(place for chain in chains for place in chain)
    return list(places), list(dict.fromkeys(move for chain in chains for move in pairwise(chain)))


def top_motifs(day: Day) -> list[Row]:
    return day.rows(f"{MOTIFS} LIMIT {MOTIF_COLUMNS * MOTIF_ROWS}")


def motif_pictures(day: Day) -> Iterator[Picture]:
    hidden = withheld(day, "motifs", f"FROM motif_parts WHERE {ON_DATES}", "label")
    if not (motifs := top_motifs(day)):
        yield from in_place_of("Top motifs", hidden)
        return
    nodes: list[Row] = []
    arrows: list[Row] = []
    captions = []
    for i, motif in enumerate(motifs):
        centre = complex(3.6 * (i % MOTIF_COLUMNS), -3.6 * (i // MOTIF_COLUMNS))
        own_nodes, own_arrows = _on_a_circle(motif["label"], centre)
        nodes, arrows = nodes + own_nodes, arrows + own_arrows
        label = motif["label"] if len(motif["label"]) <= 20 else f"{motif['label'][:19]}…"
        text = f"{label}\n{motif['slots']:,} ({quantity(motif['slots'] / motif['total'], SHARE)})"
        captions.append({"x": centre.real, "y": centre.imag - 1.6, "text": text})
    width, height = 3.6 * MOTIF_COLUMNS, 3.6 * -(-len(motifs) // MOTIF_COLUMNS)
    plot = charts.chart(height=round(60 * height), x_range=(-1.8, width - 1.8), y_range=(1.4 - height, 1.4))
    plot.update(width=round(60 * width), sizing_mode="scale_width", min_border=0)
    plot.axis.visible = plot.grid.visible = False
    data = charts.source(nodes)
    plot.circle("x", "loop_y", radius="loop", source=data, fill_color=None, line_color=charts.INK)
    plot.circle("x", "y", radius="radius", source=data, color="colour")
    _write(plot, "x", "y", "letter", source=data, text_color="white", text_font_style="bold")
    _write(plot, "x", "y", "text", source=charts.source(captions))
    if arrows:
        head = NormalHead(size=7, fill_color=charts.INK, line_color=charts.INK)
        plot.add_layout(Arrow(end=head, source=charts.source(arrows), line_color=charts.INK))
    note = (
        "The shape of an object's moves in one time slot of one date, and how often it occurs. Places are lettered"
        f" in order, from A.{hidden}"
    )
    yield Picture("Top motifs", note, plot, rows=day.query(MOTIFS))


def _on_a_circle(label: str, centre: complex) -> tuple[list[Row], list[Row]]:
    """A motif's nodes and arrows, with positions as complex numbers."""
    places, moves = motif_graph(label)
    at = {place: centre - 0.85 * np.exp(-2j * np.pi * i / len(places)) for i, place in enumerate(places)}
    radius = min(0.22, 1.6 / len(places))
    nodes = [
        {
            "x": point.real,
            "y": point.imag,
            "radius": radius,
            "letter": place if radius > 0.12 else "",
            "colour": charts.RED if place == "A" else charts.BLUE,
            "loop": 0.8 * radius * ((place, place) in moves),
            "loop_y": point.imag + 1.2 * radius,
        }
        for place, point in at.items()
    ]
    arrows = []
    for origin, destination in (move for move in moves if move[0] != move[1]):
        step = radius * np.exp(1j * np.angle(at[destination] - at[origin]))
        aside = -0.4j * step * ((destination, origin) in moves)
        start, end = at[origin] + 1.1 * step + aside, at[destination] - 1.15 * step + aside
        arrows.append({"x_start": start.real, "y_start": start.imag, "x_end": end.real, "y_end": end.imag})
    return nodes, arrows


def _write(plot: Any, *columns: str, **style: Any) -> None:
    plot.text(*columns, text_align="center", text_baseline="middle", text_font_size="12px", **style)
