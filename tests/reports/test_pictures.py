"""Each kind's report in a browser without a network: it draws, its numbers are the tables', and text stays text."""

import json
import re
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
from shapely.geometry import box, mapping

from tests.driving import dataset_file
from tests.reports.browser import drawn, table
from tests.reports.test_verdicts import write_day
from wayline.cli.report import report
from wayline.database.selection import Scope
from wayline.flows.motif_report import motif_graph
from wayline.reports.files import report_file
from wayline.reports.ranges import range_page
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand
from wayline.synthetic.transit import TransitPlan, write_transit

DAY = date(2026, 3, 2)
MARKUP = "<img src=x onerror=window.ran=1>"
HOSTILE = f"$$x$${MARKUP}</script><script>window.ran=1</script><!--"
# Puts a chart's first item of this column under the pointer.
LOCATE = """([column, x, y]) => {
    const view = [...Bokeh.index.all_views()].find(view => view.model.data_source?.get_column(column) != null)
    view.parent.el.scrollIntoView()
    const box = view.parent.el.getBoundingClientRect()
    const at = name => view.model.data_source.get_column(name)[0]
    const middle = name => at(name).length ? (at(name)[0] + at(name)[1]) / 2 : at(name)
    return [box.x + view.coordinates.x_scale.compute(middle(x)), box.y + view.coordinates.y_scale.compute(middle(y))]
}"""
# Whether a map has several badges, and none covers another.
APART = """() => {
    const view = [...Bokeh.index.all_views()].find(view => view.model.name == "badges")
    const {x, y, dx, dy} = view.model.data_source.data, {x_scale, y_scale} = view.coordinates
    const places = [...x].map((_, at) => [x_scale.compute(x[at]) + dx[at], y_scale.compute(y[at]) + dy[at]])
    return places.length > 1 && places.every((a, i) => a[0] < 2000
        && places.every((b, j) => i == j || Math.hypot(a[0] - b[0], a[1] - b[1]) > 14))
}"""


def plotted(page, column):
    """The values of a column in each of the charts' sources that has it."""
    return page.evaluate(
        """column => Bokeh.documents.flatMap(document => [...document.all_models])
            .filter(model => model.get_column?.(column) != null).map(model => [...model.get_column(column)])""",
        column,
    )


def show(page, name):
    page.goto(report_file(name, DAY).as_uri())
    return drawn(page)


def assert_shown_as_text(page, column, x, y):
    """In a tooltip, which Bokeh builds when the pointer comes."""
    page.mouse.move(*page.evaluate(LOCATE, [column, x, y]), steps=3)
    page.locator(".bk-tooltip-row-value", has_text=HOSTILE).first.wait_for(timeout=60_000)
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert "window.ran=1" not in page.locator("script").all_text_contents()


def test_transit(pipeline, reported, page, tmp_path):
    truth = write_transit(City(), TransitPlan(DAY, routes=2, trips_per_route=6, interval_s=15), tmp_path)
    with zipfile.ZipFile(tmp_path / "gtfs.zip") as old, zipfile.ZipFile(tmp_path / "odd.zip", "w") as new:
        for name in old.namelist():
            table = pd.read_csv(old.open(name), dtype=str)
            for column in {"route_id", "route_short_name", "stop_name"} & set(table):
                table[column] = HOSTILE + table[column]
            new.writestr(name, table.to_csv(index=False))
    pings = pd.read_csv(next((tmp_path / "positions").iterdir()), dtype=str)
    pings["vehicle_id"] = HOSTILE + pings["vehicle_id"]
    pings.assign(**{HOSTILE: 1, MARKUP: 2}).to_csv(tmp_path / f"{MARKUP}.csv", index=False)
    source = {"path": "*.csv", "keep_columns": [HOSTILE]}
    reported(dataset_file(tmp_path, truth.dataset_file, name="odd-buses", gtfs="odd.zip", source=source))

    titles = show(page, "odd-buses")
    assert titles == [
        "Segment speeds",
        "Time and distance",
        "Punctuality by hour",
        "Delays",
        "Punctuality by route",
        "What the feed shows",
    ]
    speeds = pipeline.rows(
        """SELECT 3.6 * max(length_m) / avg(running_s) FROM stop_visits JOIN segments USING (dataset, segment_id)
           WHERE dataset = 'odd-buses' AND running_s > 0 GROUP BY segment_id ORDER BY 1 DESC"""
    )
    assert plotted(page, "speed") == [pytest.approx([speed for (speed,) in speeds], abs=0.051)]
    assert (
        sum(map(len, plotted(page, "trip")))
        == pipeline.table("stop_visits", "odd-buses")["trip_id_performed"].nunique()
    )
    punctuality = pipeline.table("on_time_performance", "odd-buses")
    assert f"{punctuality['on_time'].sum() / punctuality['visits'].sum():.1%}" in page.inner_text("#verdict")
    assert all(text in page.text_content("#rows") for text in (HOSTILE, f"{MARKUP}.csv", "impossible_position"))
    assert f"Columns not used: {MARKUP}" in page.inner_text("#lineage")
    assert page.locator("tr", has_text="Stayed within one tile").get_attribute("class") == "part"
    assert page.locator(".bk-tab").first.inner_text().startswith(HOSTILE[:30])
    assert_shown_as_text(page, "speed", "xs", "ys")
    by_hour = punctuality.groupby("hour")[["on_time", "visits"]].sum()
    assert plotted(page, "words") == [
        [f"{100 * own:.0f}" * (own >= 0.06) for own in by_hour["on_time"] / by_hour["visits"]]
    ]

    (file := tmp_path / "range.html").write_text(range_page(pipeline.database, Scope("odd-buses", (DAY, DAY))))
    page.goto(file.as_uri())
    assert sum(title.startswith(HOSTILE) for title in drawn(page)) >= 2
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_trajectories(reported, page, tmp_path):
    """Three tiles astride the antimeridian, under names of the user's."""
    squares = {f"{HOSTILE}{i}": west for i, west in enumerate([179.98, 179.99, -180])}
    features = [
        {"type": "Feature", "properties": {"id": name}, "geometry": mapping(box(west, -17, west + 0.01, -16.99))}
        for name, west in squares.items()
    ]
    (tmp_path / "tiles.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    a, b, c = squares
    moves = [("x", 7, a, b), ("x", 17, b, a), ("y", 7, a, b), ("y", 18, b, a), ("z", 7, a, c), ("z", 9, b, b)]
    moves = [(f"{who}{number}", *rest) for who, *rest in moves for number in range(5)]
    rows = [(who, f"{DAY}T{hour:02}:30", f"{DAY}T{hour + 1:02}:10", *ends) for who, hour, *ends in moves]
    columns = ["object_id", "departure_time", "arrival_time", "origin", "destination"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "moves.csv", index=False)
    source, tiles = {"path": "moves.csv", "view": "moves"}, {"path": "tiles.geojson", "id_column": "id"}
    reported(
        dataset_file(
            tmp_path, name="odd-moves", kind="trajectories", timezone="Pacific/Fiji", source=source, tiles=tiles
        )
    )

    titles = show(page, "odd-moves")
    assert titles == [
        "Flow map",
        "The busiest tiles",
        "Inflow and outflow by hour",
        "The busiest tiles by hour",
        "Top motifs",
    ]
    assert plotted(page, "moves") == [[5, 10, 10]]
    assert max(abs(x) for path in plotted(page, "xs")[0] for x in path) < 3000
    hours = dict(zip(plotted(page, "hour")[0], plotted(page, "inflow")[1], strict=True))
    assert {hour: moves for hour, moves in hours.items() if moves} == {8: 15, 10: 5, 18: 5, 19: 5}
    assert plotted(page, "text") == [["ABA\n10 (66.7%)", "AB:CC\n5 (33.3%)"]]
    assert_shown_as_text(page, "size", "x", "y")
    page.evaluate("""() => {
        const view = [...Bokeh.index.all_views()].find(view => view.model.name == "badges")
        const {x_range, y_range} = view.parent.model
        for (const range of [x_range, y_range]) {
            range.have_updated_interactively = true
            range.setv({start: -1e6, end: 1e6})
        }
    }""")
    page.wait_for_function(APART, timeout=60_000)


def test_taxi(pipeline, reported, page, tmp_path):
    truth = write_demand(City(), DemandPlan(DAY, trips=120), tmp_path)
    scenarios = [{"name": "many", "taxis": 30, "batch_s": 30}, {"name": "few", "taxis": 2, "batch_s": 30}]
    reported(dataset_file(tmp_path, truth.dataset_file, name="two-fleets", scenarios=scenarios[::-1]))

    assert [title for title in show(page, "two-fleets") if title != "Where few fails most"][:9] == [
        "Scenarios side by side",
        "Service against fleet size",
        "Service by hour",
        "Occupancy over time",
        "Unserved requests",
        "What these results assume",
        "Waits",
        "Batch time against the deadline",
        "Flow map",
    ]
    many, few = pipeline.table("scenario_results", "two-fleets").set_index("scenario")["served_share"][["many", "few"]]
    assert many > few
    assert all(requests >= 5 for own in plotted(page, "requests") for requests in own)
    assert "requests, served or not" in page.inner_text("#unserved_requests")
    assert f"Served, of those\t{few:.1%}\t{many:.1%}" in page.inner_text("#scenarios_side_by_side")
    assert [shares[-1] for shares in plotted(page, "share")] == pytest.approx([few, many])
    assert f"of {len(pipeline.table('dispatch_batches', 'two-fleets'))} batches" in page.inner_text(
        "#batch_time_against_the_deadline"
    )


def test_a_motif_is_drawn_with_each_place_and_move_once():
    assert motif_graph("ABABZA1:CC") == (
        ["A", "B", "Z", "A1", "C"],
        [("A", "B"), ("B", "A"), ("B", "Z"), ("Z", "A1"), ("C", "C")],
    )


def test_a_persons_day_is_on_the_streets_and_on_tiles_only_if_a_server_is_set(reported, page, tmp_path, monkeypatch):
    street = {"type": "LineString", "coordinates": [[5.1, 52.09], [5.1, 52.31]]}
    (tmp_path / "streets.geojson").write_text(
        json.dumps({"type": "Feature", "properties": {"name": "Long Lane"}, "geometry": street})
    )
    write_day(tmp_path, DAY, people=1)
    settings = {"timezone": "UTC", "source": "*.csv", "streets": "streets.geojson"}
    reported(file := dataset_file(tmp_path, name="on-streets", kind="trajectories", **settings))
    report(file, str(DAY), saved := tmp_path / "person.html", person="p0")
    page.goto(saved.as_uri())
    drawn(page)
    assert set(table(page, f"Monday {DAY}").query("What.str.startswith('stay')")["Where"].str[-9:]) == {"Long Lane"}
    assert sorted(badge for own in plotted(page, "badge") for badge in own) == ["2", "4", "Start: 1, 3"]
    assert ["Long Lane"] in plotted(page, "name")

    monkeypatch.setenv("WAYLINE_MAP_TILES", "https://tiles.test/{z}/{x}/{y}.png")
    report(file, str(DAY), saved, person="p0")
    tiled, asked = page.context.browser.new_page(), []
    tiled.route("https://tiles.test/**", lambda route: (asked.append(route.request.url), route.abort()))
    with tiled.expect_request("https://tiles.test/**"):
        tiled.goto(saved.as_uri())
    drawn(tiled)
    tiled.close()
    zoom, x, y = np.array([re.findall(r"\d+", url) for url in asked], int).T
    lon, lat = 360 * (x + 0.5) / 2**zoom - 180, np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * (y + 0.5) / 2**zoom))))
    assert (lon.mean(), lat.mean()) == pytest.approx((5.1, 52.2), abs=0.2)
