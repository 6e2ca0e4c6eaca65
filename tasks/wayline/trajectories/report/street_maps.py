"""Maps of the links: how far each is below free flow at the worst time of day, and its speed at all times."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapely
from bokeh.transform import linear_cmap

from wayline.reports import charts
from wayline.reports.day import Picture
from wayline.reports.maps import PALETTE, Map, street_map
from wayline.trajectories.report.congestion import CONGESTED, TIME, Congestion

MOST_LINKS, MOST_NAMES, NUMBERED = 8000, 40, 10
LEVELS = {0.35: "#67001f", 0.55: "#d6402b", CONGESTED: "#f4a942", np.inf: "#4393c3"}
"""The colours of speeds up to these shares of free flow."""
SHOWN = ["street_name", "way_id", "length_m", "free_flow_mps", "geom"]


def congestion_map(found: Congestion) -> Iterator[Picture]:
    cells = found.enough(found.by_period).join(found.links[[*SHOWN, "corridor"]], "link_id")
    if not len(cells):
        return
    cells = cells.assign(share=cells["speed_mps"] / cells["free_flow_mps"])
    periods = cells.groupby(TIME)[["passes"]].sum().join(found.hours_lost(*TIME)).fillna(0)
    day_type, period = periods.sort_values(["hours_lost", "passes"]).index[-1]
    own = cells[(cells["day_type"] == day_type) & (cells["period"] == period)]
    drawn = own.nlargest(MOST_LINKS, "metres").sort_values("share", ascending=False)
    colours = np.array([*LEVELS.values()])[np.searchsorted([*LEVELS], drawn["share"], "right")]
    view = _drawn(found, drawn, "colour", colour=colours.tolist())
    ranked = found.corridors.index[found.corridors["hours_lost"] > 0][:NUMBERED]
    worst = own.iloc[(own["seconds"] - own["free_s"]).argsort()].groupby("corridor").last()
    numbered = {str(rank): key for rank, key in enumerate(ranked, 1) if key in worst.index}
    places = _middles(worst.loc[list(numbered.values())])
    view.number(places, list(numbered))
    view.label(places, found.corridors.loc[list(numbered.values()), "name"].tolist())
    limits = [f"{limit:.0%}" for limit in LEVELS][:-1]
    names = [f"Under {limits[0]} of free flow", *(f"under {limit}" for limit in limits[1:]), f"{limits[-1]} or more"]
    note = (
        f"Median speed as a share of free flow in the period that loses the most time: {day_type}, {period}. The"
        f" numbers are the corridors' ranks. {_extent(found, drawn, own)}"
    )
    rows = _rows(cells[["link_id", *TIME, "passes", "objects", "speed_mps", *SHOWN]])
    yield Picture(
        "Congestion map", note, view.plot, [*zip(names, LEVELS.values(), strict=True)], rows=rows, is_map=True
    )


def speed_map(found: Congestion) -> Picture:
    drawn = found.links.nlargest(MOST_LINKS, "metres").sort_values("speed_mps", ascending=False)
    slow, fast = 5 * (np.percentile(3.6 * drawn["speed_mps"], [5, 95]) // 5)
    view = _drawn(found, drawn, colours := linear_cmap("speed", PALETTE, slow, fast + 5))
    view.colour_bar(colours, "Speed in km/h")
    busiest = drawn.sort_values("metres", ascending=False).dropna(subset="street_name").drop_duplicates("corridor")
    view.label(_middles(busiest[:MOST_NAMES]), busiest["street_name"][:MOST_NAMES].tolist())
    rows = _rows(found.links.reset_index()[["link_id", "passes", "objects", "speed_mps", *SHOWN]])
    note = f"Median speed at all times. {_extent(found, drawn, found.links)}"
    return Picture("Street speeds", note, view.plot, rows=rows, is_map=True)


def _drawn(found: Congestion, links: pd.DataFrame, colours: Any, **more: Any) -> Map:
    """Later links lie on top."""
    lines = shapely.simplify(shapely.from_wkb(links["geom"]), 0.00003)
    view = street_map(found.day, *shapely.get_coordinates(lines).T)
    told = {"street": links["street_name"].fillna("unnamed"), "passes": links["passes"], "objects": links["objects"]}
    speeds = {name: (3.6 * links[own]).round(1) for name, own in (("speed", "speed_mps"), ("free", "free_flow_mps"))}
    data = charts.source(_rows(pd.DataFrame(told | speeds)), **view.paths(shapely.to_wkb(lines)), **more)
    drawn = view.plot.multi_line("xs", "ys", source=data, color=colours, line_width=3, line_cap="round")
    facts = [
        ("Speed", "@speed{0} km/h"),
        ("Free flow", "@free{0} km/h"),
        ("Passes", "@passes"),
        ("Vehicles", "@objects"),
    ]
    charts.hover(view.plot, drawn, ("Street", "@street"), *facts)
    return view


def _extent(found: Congestion, drawn: pd.DataFrame, links: pd.DataFrame) -> str:
    text = f"It has the {len(drawn):,} busiest of {len(links):,} links. " * (len(drawn) < len(links))
    return (
        f"{text}The slower direction is on top. A link stays grey unless {found.day.min_objects} or more vehicles or"
        " people drove it."
    )


def _middles(links: pd.DataFrame) -> Any:
    lines = shapely.from_wkb(links["geom"].to_numpy(object))
    return shapely.get_coordinates(shapely.line_interpolate_point(lines, 0.5, normalized=True))


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = table.astype(object).where(table.notna(), None).to_dict("records")
    return rows
