"""A taxi date in its report: scenarios side by side, waits, batch times, and where the demand was."""

from collections.abc import Iterator

import numpy as np
from bokeh.models import Span

from wayline.flows.report import flows
from wayline.reports import charts
from wayline.reports.day import OWN, SHARE, Day, Figure, Picture, Row, quantity
from wayline.reports.links import named
from wayline.taxi.report import fleet as fleet_report
from wayline.taxi.report import headlines
from wayline.taxi.report.scenarios import colours, of_file

WAIT_STEP_S = 5
BATCH_POINTS = 600
LEAST_COMPUTE_S = 1e-4
MEASURES = {
    "taxis": ("Taxis", ""),
    "capacity": ("Seats in each", ""),
    "max_wait_s": ("Longest wait allowed", "s"),
    "boarding_s": ("Time at each pickup", "s"),
    "demand_share": ("Served, of all trips", SHARE),
    "requests": ("Requests offered", ""),
    "served_share": ("Served, of those", SHARE),
    "worst_hour_share": ("Served in the worst hour", SHARE),
    "wait_mean_s": ("Mean wait", "s"),
    "wait_p90_s": ("Wait, 90th percentile", "s"),
    "delay_mean_s": ("Mean delay", "s"),
    "pooled_share": ("Pooled", SHARE),
    "loaded_km": ("Driven loaded", "km"),
    "empty_km": ("Driven empty", "km"),
    "unpooled_taxis": ("Taxis without pooling", ""),
    "unpooled_km": ("Driven without pooling", "km"),
    "saving_km": ("Driving saved", "km"),
    "chance_km": ("Give or take, by chance", "km"),
    "compute_p99_s": ("Batch time, 99th percentile", "s"),
    "batch_s": ("Deadline", "s"),
}
CHARTED = ("demand_share", "wait_mean_s", "empty_km", "saving_km")


def figures(day: Day) -> list[Figure]:
    """Of one scenario alone, so that a sweep over many does not flag a date many times."""
    if not (scenarios := _scenarios(day)):
        return []
    chosen, sized = _chosen(day, scenarios), headlines.sized_fleets(day)
    name = chosen["scenario"]
    fleets = sized.get(name) or (chosen is scenarios[0] and next(iter(sized.values()), None))
    return [
        *headlines.demand_figures(day, [name]),
        Figure(f"Mean wait ({name})", chosen["wait_mean_s"], "s"),
        *(headlines.fleet_figures(fleets[0]) if fleets else ()),
    ]


def pictures(day: Day) -> Iterator[Picture]:
    if scenarios := _scenarios(day):
        legend = [(row["link"], row["colour"]) for row in scenarios]
        yield _comparison(scenarios, legend)
        yield from fleet_report.pictures(day, scenarios, _chosen(day, scenarios), legend)
        yield _waits(day, scenarios, legend)
        yield _batches(day, scenarios, legend)
    yield from flows(day)


def _scenarios(day: Day) -> list[Row]:
    rows = day.rows(
        f"""SELECT *, trips_served::float8 / nullif(trips + never_offered, 0) AS demand_share,
                   unpooled_km - loaded_km - empty_km AS saving_km, 2 * saved_error_km AS chance_km
            FROM scenario_results WHERE {OWN}
            ORDER BY outdated, (sizes <> scenario) IS TRUE,
                     array_position(%(names)s::text[], sweep), taxis, scenario""",
        names=of_file(day),
    )
    rows = [row for row in rows if row["requests"] >= day.min_objects]
    own = colours(day)
    return [row | {"colour": own[name := row["scenario"]], "link": named("scenario", name, name)} for row in rows]


def _chosen(day: Day, scenarios: list[Row]) -> Row:
    return next((row for row in scenarios if row["scenario"] == day.scenario), scenarios[0])


def _comparison(scenarios: list[Row], legend: list[tuple[str, str]]) -> Picture:
    plots = []
    for name in CHARTED:
        title, unit = MEASURES[name]
        rows = [
            {"x": x, "value": row[name] or 0, "text": quantity(row[name], unit)}
            | {key: row[key] for key in ("scenario", "colour")}
            for x, row in enumerate(scenarios)
        ]
        plot = charts.chart(y_label=title if unit == SHARE else f"{title}, {unit}", height=190)
        bars = plot.vbar("x", top="value", width=0.7, color="colour", source=charts.source(rows))
        plot.xaxis.visible = plot.xgrid.visible = False
        charts.count_up(plot, "0%" if unit == SHARE else "0,0")
        if any((row[name] or 0) < 0 for row in scenarios):
            plot.y_range.start = float("nan")  # Bokeh's way to say that the data decide.
        charts.hover(plot, bars, ("Scenario", "@scenario"), (title, "@text"))
        plots.append(plot)
    table = [["Scenario", *(row["link"] for row in scenarios)], ["Policy", *(row["policy"] for row in scenarios)]]
    table += [[title, *(quantity(row[name], unit) for row in scenarios)] for name, (title, unit) in MEASURES.items()]
    note = (
        "The same requests under each scenario. Driving saved is what the same policy drives for the served requests"
        " with each party alone, in a fleet that is large enough for that, minus all that was driven."
    )
    if outdated := [row["link"] for row in scenarios if row["outdated"]]:
        table.insert(1, ["Trips and roads", *("older" if row["outdated"] else "current" for row in scenarios)])
        note += f" The exceptions were made from older trips or roads, and need running again: {', '.join(outdated)}."
    every = [{name: row[name] for name in ("scenario", "policy", "outdated", *MEASURES)} for row in scenarios]
    if len(scenarios) == 1:
        return Picture("Scenarios side by side", note, table=table, rows=every)
    return Picture("Scenarios side by side", note, charts.side_by_side(plots), legend, table, rows=every)


def _waits(day: Day, scenarios: list[Row], legend: list[tuple[str, str]]) -> Picture:
    plot, every = charts.chart("Wait in minutes", "Requests picked up", y_range=(0, 1.02)), []
    for scenario in scenarios:
        rows = day.rows(
            f"""SELECT ceil(wait_s / {WAIT_STEP_S}) * {WAIT_STEP_S} / 60 AS minutes,
                       sum(count(*)) OVER (ORDER BY min(wait_s))::float8 / %(requests)s AS share
                FROM rides WHERE {OWN} AND scenario = %(scenario)s AND status = 'served' GROUP BY 1 ORDER BY 1""",
            scenario=scenario["scenario"],
            requests=scenario["requests"],
        )
        every += [
            {"scenario": scenario["scenario"], "wait_minutes": row["minutes"], "picked_up_share": row["share"]}
            for row in rows
        ]
        if rows:
            line = plot.line("minutes", "share", source=charts.source(rows), color=scenario["colour"], line_width=2)
            charts.hover(plot, line, ("Within", "@minutes{0.0} min"), ("Picked up", "@share{0.0%}"))
    charts.count_up(plot, "0%")
    note = "The share of all requests picked up within each time. What a line lacks of 100% went unserved."
    return Picture("Waits", note, plot if plot.renderers else None, legend, wide=False, rows=every)


def _batches(day: Day, scenarios: list[Row], legend: list[tuple[str, str]]) -> Picture:
    rows = day.rows(f"""
        SELECT scenario, min({charts.clock("batch_time")}) AS time, max(compute_s) AS seconds, count(*) AS batches,
               count(*) FILTER (WHERE compute_s > batch_s) AS late
        FROM (SELECT *, ntile({BATCH_POINTS}) OVER (PARTITION BY scenario ORDER BY batch_time) AS part
              FROM dispatch_batches WHERE {OWN}) AS b
        JOIN (SELECT scenario, batch_s FROM scenario_results WHERE {OWN}) AS s USING (scenario)
        GROUP BY scenario, part ORDER BY 2""")
    seconds = [max(row["seconds"], LEAST_COMPUTE_S) for row in rows] + [row["batch_s"] for row in scenarios]
    plot = charts.over_time("Seconds to decide", y_axis_type="log", y_range=(min(seconds) / 2, max(seconds) * 2))
    plot.yaxis.formatter.min_exponent = 5
    for i, scenario in enumerate(scenarios):
        own = [row for row in rows if row["scenario"] == scenario["scenario"]]
        x, y = (charts.series([row[name] for row in own]) for name in ("time", "seconds"))
        plot.scatter(x, np.maximum(y, LEAST_COMPUTE_S), color=scenario["colour"], size=3, alpha=0.6)
        dashes = {"line_dash": [6, 6], "line_dash_offset": 6 * (i % 2), "line_width": 2}
        plot.add_layout(Span(location=scenario["batch_s"], dimension="width", line_color=scenario["colour"], **dashes))
    late, batches = (sum(row[name] for row in rows) for name in ("late", "batches"))
    note = (
        f"{late:,} of {batches:,} batches missed their deadline, the dashed line. A dot is the slowest of its stretch."
    )
    every = day.query(f"SELECT scenario, batch_time, compute_s FROM dispatch_batches WHERE {OWN} ORDER BY 1, 2")
    return Picture("Batch time against the deadline", note, plot if rows else None, legend, wide=False, rows=every)
