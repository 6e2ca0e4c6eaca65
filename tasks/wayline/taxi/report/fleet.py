"""The pictures that a planner sizes a fleet by: service against its size, by hour and by place, and its use."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby

from bokeh.models import NumeralTickFormatter, Span

from wayline.reports import charts
from wayline.reports.day import ON_DATES, OWN, SHARE, Day, Picture, Row, quantity
from wayline.reports.maps import corners, street_map
from wayline.reports.withheld import withheld
from wayline.taxi.report import headlines
from wayline.wording import counted

type Legend = list[tuple[str, str]]
MOST_DOTS, MOST_NAMED = 2000, 10
RIDES = f"FROM rides WHERE {ON_DATES} AND scenario = %(scenario)s"
HOUR = "extract(hour FROM request_time AT TIME ZONE %(zone)s)::int"
ENOUGH_RIDERS = "HAVING count(*) >= %(min_objects)s"
# The centre of a square of about 300 m. The mean of its pickups could be one door.
SQUARE = "round(pickup_lon / 0.003) * 0.003", "round(pickup_lat / 0.003) * 0.003"
BY_HOUR = f"""
    SELECT scenario, {HOUR} AS hour, count(*) AS requests, avg((status = 'served')::int)::float8 AS served
    FROM rides WHERE {OWN} GROUP BY 1, 2 {ENOUGH_RIDERS} ORDER BY 1, 2"""
SQUARES = f"""
    SELECT {SQUARE[0]} AS lon, {SQUARE[1]} AS lat, count(*) AS requests,
           count(*) FILTER (WHERE status = 'unserved') AS unserved
    {RIDES} GROUP BY 1, 2 {ENOUGH_RIDERS} ORDER BY 4 DESC, 3 DESC, 1, 2"""
ON_BOARD = f"""
    SELECT {charts.clock("moment")} AS time, least(passengers, 4) AS passengers, count(*) AS taxis
    FROM taxi_legs, generate_series(date_bin('5 min', start_time + interval '299.999999 s', '2000-01-01Z'),
                                    end_time - interval '1 us', '5 min') AS moment
    WHERE {OWN} AND scenario = %(scenario)s GROUP BY 1, 2 ORDER BY 1"""
LOADS = {
    "4 or more": "#08306b",
    "3": "#2171b5",
    "2": "#6baed6",
    "1 passenger": "#c6dbef",
    "Driving empty": charts.ORANGE,
}


def pictures(day: Day, scenarios: list[Row], chosen: Row, legend: Legend) -> Iterator[Picture]:
    [demand] = day.rows(f"SELECT * FROM taxi_demand WHERE {OWN}") or [{}]
    yield from _by_size(day, scenarios, legend, demand.get("minimum_fleet"))
    yield _by_hour(day, scenarios, legend)
    yield _occupancy(day, chosen)
    yield from unserved(day, chosen["scenario"])
    yield _assumptions(day, scenarios, demand)


def _by_size(day: Day, scenarios: list[Row], legend: Legend, minimum: int | None) -> Iterator[Picture]:
    def likeness(row: Row) -> str:
        return str([row["outdated"], *sorted(((row["settings"] or {}) | {"taxis": 0}).items())])

    sought = {row["sizes"]: row for row in scenarios if row["sizes"]}
    if not sought and len({row["taxis"] for row in scenarios}) < 2:
        return
    plots = []
    for name, title, form in (
        ("served_share", "Served, of the requests offered", "0.0%"),
        ("wait_mean_s", "Mean wait, s", "0"),
    ):
        plot = charts.chart("Taxis", title)
        points = [
            {key: row[key] for key in ("scenario", "taxis", "colour")} | {"y": row[name] or 0} for row in scenarios
        ]
        for _, (*alike,) in groupby(sorted(scenarios, key=lambda row: (likeness(row), row["taxis"])), likeness):
            plot.line([row["taxis"] for row in alike], [row[name] or 0 for row in alike], color=charts.GREY)
        dots = plot.scatter("taxis", "y", source=charts.source(points), color="colour", size=9)
        charts.hover(plot, dots, ("Scenario", "@scenario"), ("Taxis", "@taxis{0,0}"), (title, f"@y{{{form}}}"))
        plot.yaxis.formatter = NumeralTickFormatter(format=form)
        plots.append(plot)
    for share in {row["serve"] for row in sought.values() if not row["every_hour"]}:
        plots[0].add_layout(Span(location=share, dimension="width", line_color=charts.INK, line_dash="dashed"))
    notes = [headlines.told_fleet(row) for [row] in headlines.sized_fleets(day).values()]
    notes += [f"Without pooling or waiting, the trips need at least {minimum:,}."] if minimum else []
    notes += ["A line joins scenarios that differ only in their number of taxis."]
    yield Picture(
        "Service against fleet size",
        " ".join(notes),
        charts.side_by_side(plots),
        legend,
        rows=[{name: row[name] for name in ("scenario", "taxis", "served_share", "wait_mean_s")} for row in scenarios],
    )


def _by_hour(day: Day, scenarios: list[Row], legend: Legend) -> Picture:
    hours, plot = day.rows(BY_HOUR), charts.by_hour("Share of requests served")
    table = [["Scenario", "Worst hour", "Served then", "Requests then"]]
    for scenario in scenarios:
        if not (rows := [row for row in hours if row["scenario"] == scenario["scenario"]]):
            continue
        plot.line("hour", "served", source=(data := charts.source(rows)), color=scenario["colour"], line_width=2)
        dots = plot.scatter("hour", "served", source=data, color=scenario["colour"], size=6)
        charts.hover(plot, dots, ("Scenario", "@scenario"), ("Hour", "@hour"), ("Served", "@served{0.0%}"))
        worst = min(rows, key=lambda row: row["served"])
        when = f"{worst['hour']:02}:00 to {worst['hour'] + 1:02}:00" if worst["served"] < 1 else "none"
        table.append([scenario["link"], when, quantity(worst["served"], SHARE), quantity(worst["requests"])])
    plot.yaxis.formatter = NumeralTickFormatter(format="0.0%")
    note = "By the hour of the request. A share for the whole date can hide a peak that is served far worse."
    note += withheld(day, "requests", RIDES, HOUR, "*", scenario=scenarios[0]["scenario"])
    if not hours:
        return Picture("Service by hour", note, wide=False)
    return Picture("Service by hour", note, plot, legend, table, wide=False, text_columns=2, rows=hours)


def _occupancy(day: Day, scenario: Row) -> Picture:
    found = day.rows(ON_BOARD, scenario=scenario["scenario"])
    taxis, times = {(row["time"], row["passengers"]): row["taxis"] for row in found}, [row["time"] for row in found]
    steps = range(int(min(times)), int(max(times)) + 1, 300_000) if times else range(0)
    columns = {f"load{load}": [taxis.get((time, load), 0) for time in steps] for load in range(4, -1, -1)}
    plot = charts.over_time("Taxis")
    plot.varea_stack(list(columns), x="time", color=list(LOADS.values()), source=columns | {"time": list(steps)})
    plot.line(
        [steps[0], steps[-1]] if steps else [],
        [scenario["taxis"]] * 2 * bool(steps),
        color=charts.INK,
        line_dash="dashed",
    )
    charts.count_up(plot)
    note = f"The taxis of {scenario['scenario']} by the people on board. The rest, up to the dashed line, stand."
    every = [
        {
            "time": "{:02}:{:02}".format(*divmod(time // 60_000 % 1440, 60)),
            "date": day.date + timedelta(time // 86_400_000),
        }
        | {f"taxis_with_{load}{'_or_more' * (load == 4)}": taxis.get((time, load), 0) for load in range(5)}
        for time in steps
    ]
    return Picture(
        "Occupancy over time", note, plot if len(steps) > 1 else None, list(LOADS.items()), wide=False, rows=every
    )


def unserved(day: Day, scenario: str) -> Iterator[Picture]:
    """On a date or a range."""
    [total] = day.rows(f"SELECT count(*) FILTER (WHERE status = 'unserved') AS unserved {RIDES}", scenario=scenario)
    if not total["unserved"]:
        yield Picture("Unserved requests", f"{scenario} served every request.", wide=False)
        return
    squares = day.rows(f"{SQUARES} LIMIT {MOST_DOTS}", scenario=scenario)
    note = f"Where {scenario} left {counted(total['unserved'], 'request')} unserved, by squares of about 300 m."
    note += withheld(day, "requests, served or not", RIDES, ", ".join(SQUARE), "*", scenario=scenario)
    if not (rows := [row for row in squares if row["unserved"]]):
        yield Picture("Unserved requests", note)
        return
    lon, lat = ([row[axis] for row in squares] for axis in ("lon", "lat"))
    chart = street_map(day, lon, lat)
    x, y = chart.project(lon, lat)
    chart.plot.scatter(x, y, size=4, color=charts.GREY, line_color=None)
    x, y = x[: len(rows)], y[: len(rows)]
    widest = min(22, 300 / len(rows) ** 0.5)  # Many dots would merge into one patch.
    size = [2 + widest * (row["unserved"] / max(rows[0]["unserved"], 10)) ** 0.5 for row in rows]
    data = charts.source([{key: row[key] for key in ("requests", "unserved")} for row in rows], x=x, y=y, size=size)
    dots = chart.plot.scatter("x", "y", size="size", source=data, color=charts.RED, alpha=0.55, line_color=None)
    charts.hover(chart.plot, dots, ("Unserved", "@unserved{0,0} of @requests{0,0}"))
    legend = [("Unserved requests", charts.RED), ("Any requests", charts.GREY)]
    worst, lon, lat = rows[:MOST_NAMED], lon[: len(rows)][:MOST_NAMED], lat[: len(rows)][:MOST_NAMED]
    names = [
        name or f"{north:.3f}, {east:.3f}" for name, east, north in zip(corners(day, lon, lat), lon, lat, strict=True)
    ]
    chart.number([*zip(lon, lat, strict=True)], [str(rank) for rank in range(1, len(worst) + 1)])
    every = day.query(
        f"SELECT %(scenario)s::text AS scenario, *, ST_Point(lon, lat, 4326) AS geom FROM ({SQUARES}) AS own",
        scenario=scenario,
    )
    yield Picture("Unserved requests", note, chart.plot, legend, wide=False, rows=every, is_map=True)
    table = [["Place", "Unserved", "Requests", "Share unserved"]] + [
        [
            f"{rank}. {name}",
            quantity(row["unserved"]),
            quantity(row["requests"]),
            quantity(row["unserved"] / row["requests"], SHARE),
        ]
        for rank, (name, row) in enumerate(zip(names, worst, strict=True), 1)
    ]
    yield Picture(
        f"Where {scenario} fails most", "The squares that are numbered on the map.", table=table, wide=False, rows=every
    )


def _assumptions(day: Day, scenarios: list[Row], demand: Row) -> Picture:
    rows = [["Assumption", "On this date"]]
    if demand.get("trips"):
        parties = f"{demand['parties_assumed']:,} of {demand['trips']:,} trips"
        rows.append(["A missing party size is taken as 1, which leaves more seats for pooling.", parties])
    for column, assumption in (
        ("never_offered", "Trips without a place on the roads are never offered, so they take no taxi's time."),
        ("places_drawn", "A place that is only a zone is drawn evenly over its roads, and real ones cluster."),
        ("times_drawn", f"A time that was rounded to {(demand.get('rounded_to_s') or 0) // 60} min is drawn anew."),
    ):
        rows += [[assumption, f"{demand[column]:,} trips"]] if demand.get(column) else []
    if at_once := sum(not row["boarding_s"] for row in scenarios):
        rows.append(["Boarding takes no time.", f"{at_once} of {len(scenarios)} scenarios"])
    [error] = day.rows(
        f"""SELECT sum(trips_held_out)::bigint AS trips,
                   sum(mae_s * trips_held_out) / nullif(sum(trips_held_out), 0) AS mae_s
            FROM travel_time_factors WHERE {OWN}"""
    )
    told = (
        f"off by {error['mae_s']:,.0f} s on average, on {error['trips']:,} trips left out of the fit"
        if error["mae_s"] is not None
        else "not measured"
    )
    has_speeds = day.rows(f"SELECT FROM driving_speeds WHERE {OWN} LIMIT 1")
    traffic = (
        "Each street has its own speed, the hour slows all alike"
        if has_speeds
        else "Traffic is the same on every street within an hour"
    )
    rows.append([f"{traffic}, and the dispatcher knows it exactly.", told])
    rows.append(["Every rider accepts pooling, and every taxi works all day.", "all scenarios"])
    rows.append(["The files hold all the demand. For a sample, the fleet is that of the sample.", "all scenarios"])
    return Picture(
        "What these results assume", "A real fleet would probably need more taxis.", table=rows, text_columns=2
    )
