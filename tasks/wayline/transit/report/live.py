"""The live view: the vehicles as the collector last saw them, and the next arrivals at a stop."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from wayline.database.connection import Connection
from wayline.database.loading import unpacked
from wayline.errors import InputError
from wayline.reports import charts
from wayline.reports.day import Figure, Picture, Row, fetch
from wayline.reports.live import LATEST, LiveView
from wayline.reports.maps import Map
from wayline.transit.report.names import in_order, titles

MOST_ROWS, MOST_ARRIVALS, MOST_LABELS = 200, 20, 60
STATES = {
    "Early": charts.SKY,
    "On time": charts.GREEN,
    "Late": charts.RED,
    "No timetable": charts.BLUE,
    "No prediction": charts.GREY,
}


@dataclass(frozen=True)
class Names:
    routes: dict[str, str]
    stops: dict[str, str]
    now: datetime

    def clock(self, seconds: float) -> str:
        return f"{datetime.fromtimestamp(seconds, self.now.tzinfo):%H:%M:%S}"


def view(database: Connection, dataset: str, route: str, stop: str) -> LiveView:
    [latest] = fetch(database, f"SELECT * FROM {LATEST} WHERE dataset = %s", [dataset])
    vehicles, arrivals = unpacked(latest["vehicles"]), unpacked(latest["arrivals"])
    stops, lines = (unpacked(latest[name]).to_pylist() if latest[name] else list[Row]() for name in ("stops", "routes"))
    route_names = {row["route_id"]: row["route_name"] or row["route_id"] for row in lines}
    names = Names(
        in_order(titles("route", [{"id": key, "name": name} for key, name in route_names.items()])),
        titles("stop", [{"id": row["stop_id"], "name": row["stop_name"] or row["stop_id"]} for row in stops]),
        latest["made_at"].astimezone(ZoneInfo(latest["zone"])),
    )
    for noun, key, known in (("route", route, names.routes), ("stop", stop, names.stops)):
        if key and key not in known:
            raise InputError(f"Today's GTFS has no {noun} {key!r}.")
    if route:
        vehicles, arrivals = (rows.filter(pc.field("route_id") == route) for rows in (vehicles, arrivals))
        lines = [row for row in lines if row["route_id"] == route]
    served = {stop, *pc.unique(arrivals["stop_id"]).to_pylist()}
    choices = {
        "route": names.routes,
        "stop": in_order({key: name for key, name in names.stops.items() if key in served}),
    }
    place = next((row for row in stops if row["stop_id"] == stop), None)
    return LiveView(names.now, _parts(vehicles.to_pandas(), arrivals, lines, place, names), choices)


def _parts(
    vehicles: pd.DataFrame, arrivals: pa.Table, lines: list[Row], stop: Row | None, names: Names
) -> Iterator[Figure | Picture]:
    delay_s, is_predicted = vehicles["delay_s"], vehicles["trip_id"].notna()
    cases = zip(
        (~is_predicted, delay_s.isna(), vehicles["is_early"], vehicles["is_late"]),
        ("No prediction", "No timetable", "Early", "Late"),
        strict=True,
    )
    vehicles = vehicles.assign(state=pd.Series("On time", vehicles.index).case_when(list(cases)))
    yield Figure("Vehicles reporting", len(vehicles))
    yield Figure("With predictions", int(is_predicted.sum()))
    for state in ("Early", "Late"):
        yield Figure(state, int((vehicles["state"] == state).sum()))
    if stop:
        yield _next_arrivals(
            arrivals.filter(pc.field("stop_id") == stop["stop_id"]), names.stops[stop["stop_id"]], names
        )
    if len(vehicles):
        rows = [
            _told(row, names)
            for row in vehicles.sort_values(["delay_s", "vehicle_id"], ascending=False).to_dict("records")
        ]
        columns = ["vehicle_id", "time", "route_id", "trip_id", "stop_id", "delay_s", "gap_s", "state", "lon", "lat"]
        every = [
            row | {"time": row["time"].to_pydatetime(), "geom": shapely.Point(row["lon"], row["lat"]).wkb}
            for row in vehicles[columns].to_dict("records")
        ]
        yield _map(rows, lines, stop, every)
        header = ["Vehicle", "Route", "Towards", "Next stop", "Delay", "Gap", "Last heard"]
        note = (
            "Those furthest behind come first."
            " The gap is how long after the last of its route a vehicle will be at its next stop."
            + f" These are {MOST_ROWS} of {len(rows):,}."
            * (len(rows) > MOST_ROWS)
        )
        table = [header, *([row[name.lower().replace(" ", "_")] for name in header] for row in rows[:MOST_ROWS])]
        yield Picture("Vehicles", note, table=table, text_columns=4, rows=every)


def _told(row: Row, names: Names) -> Row:
    is_predicted = row["state"] != "No prediction"
    return {name: row[name] for name in ("lon", "lat", "state")} | {
        "vehicle": row["vehicle_id"],
        "route": names.routes.get(row["route_id"], ""),
        "towards": names.stops.get(row["last_stop_id"], ""),
        "next_stop": names.stops.get(row["stop_id"], "")
        + " (waiting to leave)" * bool(is_predicted and row["is_waiting"]),
        "delay": _minutes(row["delay_s"], "+"),
        "gap": _minutes(row["gap_s"]),
        "last_heard": f"{(names.now - row['time']).total_seconds():.0f} s ago",
    }


def _map(rows: list[Row], lines: list[Row], stop: Row | None, every: list[Row]) -> Picture:
    places = [*rows, *filter(None, [stop])]
    drawn = Map([row["lon"] for row in places], [row["lat"] for row in places])
    if lines:
        drawn.background([row["geom"] for row in lines], charts.GREY)
    x, y = drawn.project([row["lon"] for row in rows], [row["lat"] for row in rows])
    data = charts.source(rows, x=x, y=y, colour=[STATES[row["state"]] for row in rows])
    dots = drawn.plot.scatter(
        "x", "y", source=data, color="colour", line_color="white", size=12 if len(rows) < 500 else 6
    )
    told = (("Vehicle", "@vehicle"), ("Route", "@route"), ("Towards", "@towards"), ("Delay", "@delay"), ("Gap", "@gap"))
    charts.hover(drawn.plot, dots, *told)
    if stop:
        drawn.number([(stop["lon"], stop["lat"])], ["Stop"])
    named = [row for row in rows if row["route"]][:MOST_LABELS]
    drawn.label(
        [(row["lon"], row["lat"]) for row in named], [f"{row['vehicle']} {row['delay']}".strip() for row in named]
    )
    note = "The delay is that expected at the next stop. Early and late follow the setting `on_time`."
    legend = [(state, colour) for state, colour in STATES.items() if any(row["state"] == state for row in rows)]
    return Picture("Where they are", note, drawn.plot, legend, rows=every, is_map=True)


def _next_arrivals(arrivals: pa.Table, stop_name: str, names: Names) -> Picture:
    title, now_s = f"Next at {stop_name}", names.now.timestamp()
    if not (rows := arrivals.sort_by("predicted_s").to_pylist()[:MOST_ARRIVALS]):
        return Picture(title, "No vehicle is predicted here within the hour.")
    table = [
        [
            names.routes.get(row["route_id"], row["route_id"]),
            "Ends here" if row["last_stop_id"] == row["stop_id"] else names.stops.get(row["last_stop_id"], ""),
            row["vehicle_id"],
            f"{(row['predicted_s'] - now_s) // 60:.0f} min" if row["predicted_s"] - now_s >= 60 else "Now",
            f"{names.clock(row['earliest_s'])} to {names.clock(row['latest_s'])}",
            _minutes(row["delay_s"], "+"),
        ]
        for row in rows
    ]
    note = "The wait leans early, as riders see it. Four vehicles in five come within the interval."
    return Picture(
        title, note, table=[["Route", "Towards", "Vehicle", "In", "Interval", "Delay"], *table], text_columns=3
    )


def _minutes(seconds: float | None, sign: str = "") -> str:
    return "" if pd.isna(seconds) or seconds is None else f"{seconds / 60:{sign}z.1f} min"
