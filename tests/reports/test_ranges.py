"""Reports on ranges of dates, in a browser: their figures against calculations of the tests' own."""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.driving import dataset_file
from tests.reports.browser import drawn, table
from tests.reports.test_pictures import HOSTILE, plotted
from tests.reports.test_verdicts import words, write_day
from tests.shared_data import shared
from wayline.database.selection import Scope
from wayline.errors import InputError, SettingsError
from wayline.reports.links import plain
from wayline.reports.ranges import range_page, range_view
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.transit.report.routes import patterns_of

MONDAY = date(2026, 3, 2)


def week(first):
    return first, first + timedelta(6)


def open_range(page, database, folder, scope, against=None):
    (file := folder / "range.html").write_text(range_page(database, scope, against))
    page.goto(file.as_uri())
    return drawn(page)


@pytest.fixture(scope="module")
def ktmb(pipeline, tmp_path_factory):
    inputs = {"source": str(shared("ktmb/positions")), "gtfs": str(shared("ktmb/gtfs.zip"))}
    file = dataset_file(tmp_path_factory.mktemp("ktmb"), name="ktmb", kind="transit", **inputs)
    pipeline.steps(file, date(2025, 11, 17), date(2025, 11, 30))
    return file


@pytest.mark.long
def test_ktmb_against_the_week_before(pipeline, ktmb, page, tmp_path):
    dates = ["--from", "2025-11-24", "--to", "2025-11-30", "--against", "2025-11-17:2025-11-23"]
    result = pipeline.command("report", ktmb, *dates)
    assert result.returncode == 0, result.stderr
    page.goto(f"file://{result.stdout.strip()}")
    assert {"Routes", "Stops and stations", "Where time is lost", "Running time from end to end"} < {*drawn(page)}

    visits = pipeline.table("stop_visits", "ktmb").query("counted and timepoint").dropna(subset="delay_s")
    visits = visits.assign(
        on_time=visits["delay_s"].between(-60, 300), is_now=visits["service_date"] >= date(2025, 11, 24)
    )
    now, findings = visits[visits["is_now"]], page.text_content("main")
    assert f"Of {len(now):,} timed stop visits, {now['on_time'].mean():.1%} were on time" in findings
    assert f"the 85th percentile {now['delay_s'].quantile(0.85) / 60:.1f} min" in findings
    trips = pipeline.table("scheduled_trips", "ktmb").query("in_coverage")
    trips = trips[trips["service_date"] >= date(2025, 11, 24)]
    assert f"Of {len(trips):,} scheduled trips, {(trips['status'] == 'observed').mean():.1%} were seen" in findings

    names = dict(pipeline.rows("SELECT route_id, route_name FROM route_shapes WHERE dataset = 'ktmb'"))
    routes = (
        table(page, "Routes").assign(Route=lambda rows: rows["Route"].str.removeprefix("Route ")).set_index("Route")
    )
    for route, own in visits.groupby("route_id"):
        if own.groupby("is_now")["service_date"].nunique().tolist() == [7, 7]:
            difference, margin = regression(own)
            expected = f"{own.query('is_now')['on_time'].mean():.1%}\n{difference:+.1f} ± {margin:.1f} points"
            assert re.sub(r"\n\S+ to \S+", "", routes["On time"][names.pop(route)]).startswith(expected)
    assert "KC05_KB18" not in names

    for title, noun in (("Routes", "route"), ("Stops and stations", "stop")):
        rows = table(page, title)
        changed = rows[rows.apply(lambda row: bool(re.search(", (worse|better)", "".join(row))), axis=1)].iloc[:, 0]
        assert re.search(
            rf"Of \d+ {noun}s compared, [1-9]" if len(changed) else rf"Nothing changed.* {noun}s compared", findings
        )
        assert all(f"{name}: " in findings for name in changed[:8])

    assert findings.count("Nothing changed") == 1
    assert page.locator("#findings ol > li").count() == 5
    assert page.locator("#routes .scroll").evaluate("own => own.scrollWidth <= own.clientWidth")

    # The GTFS has CHEMOR at the place of the station before it.
    query = "SELECT count(*), count(proposed_running_s) FROM running_times WHERE dataset = 'ktmb' AND trips >= 10"
    [(legs, proposals)] = pipeline.rows(f"{query} AND route_id = '100_9000' AND to_stop_name = 'CHEMOR'")
    assert (legs > 0, proposals) == (True, 0)

    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 390", timeout=60_000)
    page.set_viewport_size({"width": 1500, "height": 1000})


@pytest.mark.long
@pytest.mark.parametrize("routes", [[], ["Route SH"]])
def test_the_charts_of_a_route_with_many_patterns_have_all_its_late_visits(pipeline, ktmb, routes):
    with range_view(pipeline.database, Scope("ktmb", week(date(2025, 11, 24)), routes=routes)) as view:
        charts = [
            own for own in view.parts if re.match("Route SH.*delay at each stop", plain(getattr(own, "title", "")))
        ]
    query = """SELECT count(*) FROM measured_visits WHERE (dataset, route_id, punctuality) = ('ktmb', 'SH', 'late')
               AND service_date BETWEEN '2025-11-24' AND '2025-11-30'"""
    [(late,)] = pipeline.rows(query)
    assert sum(row["late_visits"] for chart in charts for row in chart.rows) == pytest.approx(
        late, rel=0 if routes else 0.03
    )
    assert late > 600


@pytest.mark.long
def test_28_km_in_five_minutes_are_blamed_on_the_gtfs(pipeline, ktmb):
    text = words(range_page(pipeline.database, Scope("ktmb", week(date(2025, 11, 24)), routes=["SH"])))
    assert "may be misplaced in the GTFS" in text
    assert "fall behind it, on KG TELANG → B.Betong" in text
    assert "timetable most on KG TELANG" not in text


def test_trips_that_pass_stops_join_their_pattern_and_a_short_turn_or_a_branch_has_its_own():
    sequences = ["ABCBA", "ABCD", "AXD", "ABD", "BCD"]
    rows = [
        {"direction_id": 0, "stops": [*stops], "dates": [MONDAY], "trips": [stops], "delays": [[*range(len(stops))]]}
        for stops in sequences
    ]
    patterns = {"".join(own.stops): own.trips.droplevel("date") for own in patterns_of(rows)}
    assert {stops: list(trips.index) for stops, trips in patterns.items()} == {
        "ABCBA": ["ABCBA"],
        "ABCD": ["ABCD", "ABD"],
        "AXD": ["AXD"],
        "BCD": ["BCD"],
    }
    assert patterns["ABCD"].loc["ABD"].dropna().to_dict() == {0: 0, 1: 1, 3: 2}


def regression(visits):
    """In points: the second week's coefficient in the daily share on time, and the margin of its 95% interval."""
    days = visits.groupby(["service_date", "is_now"])["on_time"].agg(["mean", "size"]).reset_index()
    types = pd.get_dummies([max(day.weekday(), 4) for day in days["service_date"]])
    root = np.sqrt(days["size"].to_numpy())
    design = np.c_[days["is_now"], types].astype(float) * root[:, None]
    fitted, [squares], *_ = np.linalg.lstsq(design, days["mean"] * root)
    variance = max(squares / 10, visits["on_time"].var(ddof=0)) * np.linalg.inv(design.T @ design)[0, 0]
    return 100 * fitted[0], 100 * stats.t.ppf(0.975, 10) * np.sqrt(variance)


def test_a_planted_slowdown_comes_first(pipeline, page, tmp_path):
    plan = TransitPlan(MONDAY, days=14, routes=3, trips_per_route=12, interval_s=10, duplicate_share=0, faults=False)
    truth = write_transit(City(blocks=6), plan, tmp_path)
    visits = truth.visits.sort_values(["service_date", "trip_id", "stop_sequence"])
    visits["left"] = visits.groupby(["service_date", "trip_id"])["departure"].shift()
    visits["from_stop"] = visits.groupby(["service_date", "trip_id"])["stop_id"].shift()
    origin, destination = visits["from_stop"].iloc[3], visits["stop_id"].iloc[3]
    slowed = visits[(visits["from_stop"] == origin) & (visits["stop_id"] == destination)]
    for day in plan.dates[7:]:
        pings = pd.read_csv(file := tmp_path / f"positions/{day}.csv.gz", dtype={"trip_id": str})
        for run in slowed[slowed["service_date"] == day].itertuples():
            own = pings["trip_id"] == run.trip_id
            # A jam in the middle half. A crawl in the last metres before a stop cannot be told from dwell.
            jam = np.interp([0.25, 0.75], [0, 1], [run.left, run.arrival])
            pings.loc[own, "timestamp"] += np.interp(pings["timestamp"][own], jam, [0, 45]).astype(int)
        pings.to_csv(file, index=False)
    pipeline.steps(dataset_file(tmp_path, truth.dataset_file, name="slowed"))

    open_range(page, pipeline.database, tmp_path, Scope("slowed", week(plan.dates[7])), week(MONDAY))
    names = dict(pipeline.rows("SELECT stop_id, stop_name FROM stops WHERE dataset = 'slowed'"))
    segment = f"{names[origin]} → {names[destination]}, along "
    changed = table(page, "Segments that changed")
    assert changed["Segment"][0].startswith(segment)
    assert 35 < int(re.search(r"\+(\d+) ± \d+ s, worse", changed["Mean running time"][0])[1]) < 55
    assert table(page, "Segments that lose the most")["Segment"][0].startswith(f"1. {segment}")
    assert re.search(rf"segments compared.* {re.escape(segment)}", page.inner_text("#findings"))

    open_range(page, pipeline.database, tmp_path, Scope("slowed", week(MONDAY), ["Weekday"], ["R1"]))
    assert "rests on 5 of its 7 dates" in page.inner_text("#dates")
    assert page.inner_text("h1").startswith("slowed: Route R1,")


def test_traces_with_missing_blocked_and_thin_dates(pipeline, reported, page, tmp_path):
    days = [MONDAY + timedelta(day) for day in range(7)]
    for day in days[:6]:
        write_day(tmp_path, day, people=5 if day == days[2] else 30, spoilt=400 if day == days[5] else 0)
    settings = {"timezone": "UTC", "source": "*.csv", "holidays": {str(days[4]): HOSTILE}}
    reported(dataset_file(tmp_path, name="weeks", kind="trajectories", **settings), days[0], days[5])

    titles = open_range(page, pipeline.database, tmp_path, Scope("weeks", week(MONDAY)))
    assert {"Flow map", "Motif ranks", "Hours with a fix, by date"} < set(titles)
    said = page.inner_text("#dates")
    assert (
        f"5 of its 7 dates. Missing: {days[6]}. Blocked: {days[5]}. Thin, with under half the usual rows: {days[2]}."
        in said
    )
    assert f"{HOSTILE} on {days[4]}" in said
    assert f"So few rows were kept (32) that part of the input may be missing. On {days[2]}." in said
    assert "enough_rows" not in said
    assert sum(plotted(page, "moves")[0]) == len(moves := pipeline.table("moves", "weeks")) - 9
    assert f"There were {len(moves)} moves" in page.inner_text("main")
    assert f"Withheld: 9 of {len(moves)} moves" in page.inner_text("main")
    assert table(page, "Motif ranks").iloc[0, 1:3].tolist() == ["ABA", "120"]
    periods = table(page, "Moves by day type and period").set_index(["Day type", "Period"])["Moves a day"]
    assert periods["holiday", "all day"] == str((moves["date"] == days[4]).sum())
    assert "at least 0 and at most 0" not in page.text_content("#checks")

    with pytest.raises(InputError, match=r"on 2026-02-23 to 2026-03-01\. Its dates run from 2026-03-02"):
        range_page(pipeline.database, Scope("weeks", week(MONDAY)), week(MONDAY - timedelta(7)))
    with pytest.raises(SettingsError, match="overlap"):
        range_page(pipeline.database, Scope("weeks", week(MONDAY)), week(days[6]))


def test_taxis_by_hour(pipeline, page, tmp_path):
    truth = write_demand(City(), DemandPlan(MONDAY, trips=120), tmp_path)
    scenarios = [{"name": "few", "taxis": 3, "batch_s": 30}]
    pipeline.steps(dataset_file(tmp_path, truth.dataset_file, name="hourly", scenarios=scenarios))

    titles = open_range(page, pipeline.database, tmp_path, Scope("hourly", (MONDAY, MONDAY)))
    assert {"Demand by hour", "Service by hour", "Waits by hour", "Flow map"} < set(titles)
    rides = pipeline.table("rides", "hourly").assign(served=lambda rows: rows["status"] == "served")
    hours = rides.groupby(pd.to_datetime(rides["request_time"], utc=True).dt.floor("h"))
    hours = hours.filter(lambda hour: len(hour) >= 5).groupby(lambda row: rides["request_time"][row].hour)
    assert hours.size().tolist() in plotted(page, "requests")
    assert plotted(page, "served")[0] == pytest.approx(hours["served"].mean().tolist())
    assert plotted(page, "p90")[0] == pytest.approx((hours["wait_s"].quantile(0.9) / 60).tolist(), nan_ok=True)
    assert f"few served {rides['served'].mean():.1%} of the offered requests." in page.inner_text("#findings")


def test_more_people_tracked_is_no_change_in_their_travel(pipeline, tmp_path):
    days = [MONDAY + timedelta(day) for day in (0, 1, 2, 7, 8, 9)]
    for day in days:
        write_day(tmp_path, day, people=20 if day in days[:3] else 60)
    pipeline.steps(dataset_file(tmp_path, name="joined", kind="trajectories", timezone="UTC", source="*.csv"))
    text = words(range_page(pipeline.database, Scope("joined", week(days[3])), week(MONDAY)))
    assert "In the tracking, there is a change: objects a day 60 against 20" in text
    assert not re.search(r"moves (a day|for each object and day) [\d.]+ against", text)
