"""An analyst, a researcher and a planner each do their whole job in the browser, on synthetic data."""

import html
import io
import re
from contextlib import ExitStack
from datetime import date, timedelta
from urllib.parse import unquote

import jwt
import pandas as pd
import pyogrio
import pytest
from playwright.sync_api import expect

from tests.driving import dataset_file, registered_alone
from tests.reports.browser import PATIENCE_MS, browser_page, drawn, table
from tests.reports.test_verdicts import words, write_day
from wayline.datasets.files import load_dataset
from wayline.orchestration.dag_runs import reload_dags
from wayline.services import state
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand
from wayline.synthetic.transit import TransitPlan, write_transit

pytestmark = pytest.mark.long

FRI, SAT, SUN, MON = DAYS = [date(2026, 3, 6) + timedelta(days) for days in range(4)]
BUSES, PEOPLE, CABS = "/wayline/transit_jammed/", "/wayline/trajectories_walkers/", "/wayline/taxi_hailed/"
BOTH_DAYS = f"from={FRI}&to={SAT}"
JAM_S = 400


def with_a_jam(truth, folder):
    """Every trip of R2 in one direction loses time between its second and third stop. Returns their ids."""
    visits = truth.visits[truth.visits["trip_id"].str.contains("R2")].sort_values(
        ["service_date", "trip_id", "stop_sequence"]
    )
    trips = [own for _, own in visits.groupby(["service_date", "trip_id"])]
    ends = tuple(trips[0]["stop_id"].iloc[1:3])
    for day in (FRI, SAT):
        pings = pd.read_csv(file := folder / f"positions/{day}.csv.gz", dtype={"trip_id": str})
        for trip in (
            own for own in trips if own["service_date"].iloc[0] == day and tuple(own["stop_id"].iloc[1:3]) == ends
        ):
            left, arrival = trip["departure"].iloc[1], trip["arrival"].iloc[2]
            own = pings["trip_id"] == trip["trip_id"].iloc[0]
            share = ((pings["timestamp"][own] - left) / (arrival - left) * 2 - 0.5).clip(0, 1)
            pings.loc[own, "timestamp"] += (JAM_S * share).astype(int)
        pings.to_csv(file, index=False)
    return ends


@pytest.fixture(scope="module")
def datasets(pipeline, scheduler, services, tmp_path_factory):
    """Their files by name, and the stops of the jam. Nobody was tracked on Sunday."""
    folder = tmp_path_factory.mktemp("jobs")
    plan = TransitPlan(FRI, days=2, routes=2, trips_per_route=10, interval_s=15, duplicate_share=0, faults=False)
    truth = write_transit(City(blocks=6), plan, folder / "buses")
    jam = with_a_jam(truth, folder / "buses")
    for day in (FRI, SAT, MON):
        write_day(folder, day, people=6)
    demand = write_demand(City(), DemandPlan(FRI, trips=200), folder / "hailed").dataset_file
    fleets = [{"name": name, "taxis": taxis, "batch_s": 30} for name, taxis in (("large", 40), ("small", 2))]
    files = {
        "jammed": dataset_file(folder / "buses", truth.dataset_file, name="jammed"),
        "walkers": dataset_file(folder, name="walkers", kind="trajectories", timezone="UTC", source="*.csv"),
        "hailed": dataset_file(folder / "hailed", demand, name="hailed", scenarios=fleets),
    }
    pipeline.reported(files["jammed"])
    pipeline.reported(files["walkers"], FRI, MON)
    pipeline.reported(files["hailed"])
    with ExitStack() as registered:
        for file in files.values():
            registered.enter_context(registered_alone(load_dataset(file)))
        reload_dags(services)
        yield files, jam


def token_of(api, role):
    """Airflow's own, for a user of another role."""
    token = api.headers["Authorization"].removeprefix("Bearer ")
    claims, header = jwt.decode(token, options={"verify_signature": False}), jwt.get_unverified_header(token)
    return jwt.encode(claims | {"role": role, "sub": role}, state.secret("jwt-key"), header["alg"], header)


@pytest.fixture(scope="module")
def browser(scheduler, datasets):
    """No page may ask another host for anything, and no script may fail."""
    expect.set_options(timeout=PATIENCE_MS // 10)
    with browser_page(base_url=scheduler) as page:
        faults = []
        page.on("request", lambda own: own.url.startswith((scheduler, "data:", "blob:")) or faults.append(own.url))
        page.on("pageerror", faults.append)
        yield page
        assert not faults


@pytest.fixture
def page(browser, api, scheduler):
    browser.context.add_cookies([{"name": "_token", "value": token_of(api, "admin"), "url": scheduler}])
    return browser


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value.suggested_filename, started.value.path()


def test_an_analyst_finds_the_worst_route_where_it_loses_time_and_its_running_times(pipeline, datasets, page):
    names = dict(pipeline.rows("SELECT stop_id, stop_name FROM stops WHERE dataset = 'jammed'"))
    origin, destination = (names[stop] for stop in datasets[1])
    page.goto("/dags/transit_jammed/plugin/dag-reports")
    tab = page.frame_locator("iframe")
    tab.get_by_role("button", name="Show report").click()
    findings = tab.locator("#findings ol > li")
    findings.filter(has_text="least punctual route").get_by_role("link").click()
    expect(tab.locator("h1")).to_contain_text(f"jammed: Route R2, {FRI} to {SAT}")

    page.reload()
    expect(tab.locator("h1")).to_contain_text("Route R2")
    expect(findings.filter(has_text="falls behind")).to_contain_text(f"{origin} → {destination}")
    assert 1 < findings.count() <= 5
    assert drawn(tab)[0] == "Where time is lost"
    _, file = download(page, tab.get_by_role("link", name="Where time is lost as GeoPackage"))
    segments = pyogrio.read_arrow(file.rename(file.with_suffix(".gpkg")))[1].to_pandas()
    assert tuple(segments.loc[segments["speed_km_h"].idxmin(), ["from_stop_id", "to_stop_id"]]) == datasets[1]
    assert segments["geom"].notna().all()

    name, file = download(page, tab.get_by_role("link", name="Running times as Excel"))
    assert name == f"jammed_Route_R2_{FRI}_to_{SAT}_table_running_times.xlsx"
    exported = file.with_name("exported.xlsx")
    pipeline.command("export", datasets[0]["jammed"], "running_times", "--route", "Route R2", "-o", exported)
    times = pd.read_excel(io.BytesIO(file.read_bytes()))
    pd.testing.assert_frame_equal(times, pd.read_excel(exported))
    assert (times["p50_s"] - times["scheduled_s"]).max() > JAM_S / 2

    findings.filter(has_text="falls behind").get_by_role("link", name=destination).first.click()
    expect(tab.locator("h1")).to_contain_text(f"jammed: {destination}")
    visits = pd.read_csv(download(page, tab.get_by_role("link", name="Visits as CSV"))[1])
    query = "SELECT count(delay_s), avg(delay_s)::float8 FROM measured_visits WHERE (dataset, stop_id) = ('jammed', %s)"
    assert [(len(visits), pytest.approx(visits["delay_s"].mean()))] == pipeline.rows(query, datasets[1][1])


def test_a_researcher_sees_a_persons_day_which_a_viewer_cannot_and_downloads_the_matrix(
    pipeline, datasets, page, api, scheduler
):
    page.goto(f"{PEOPLE}{FRI}")
    page.get_by_role("combobox", name="Person").select_option("p0")
    page.get_by_role("button", name="Show person").click()
    expect(page.locator("h1")).to_have_text("p0")
    assert drawn(page) == [f"Friday {FRI}", "That day on a map"]
    assert table(page, f"Friday {FRI}").query("What.str.startswith('stay')")["Time"].str[:2].tolist() == [
        "06",
        "09",
        "18",
        "21",
    ]
    address = page.url
    assert "p0" not in re.split("[=&/?]", address)
    page.goto(f"{PEOPLE}range?{BOTH_DAYS}")
    name, file = download(page, page.get_by_role("link", name="Origin-destination matrix as CSV"))
    exported = pipeline.command("export", datasets[0]["walkers"], "od_matrix", "--from", FRI, "--to", SAT).stdout
    assert (name, file.read_text()) == (f"walkers_{FRI}_to_{SAT}_complete_table_od_matrix.csv", exported)
    assert pd.read_csv(file)["objects"].min() == 1

    page.context.add_cookies([{"name": "_token", "value": token_of(api, "viewer"), "url": scheduler}])
    for view in (address, f"{address}&part=that_day_on_a_map&format=gpkg"):
        assert page.goto(view).status == 403
        expect(page.locator("main")).to_contain_text("Only those who may edit this DAG")
    assert page.request.post(f"{PEOPLE}person", form={"id": "p0"}).status == 403
    assert page.request.get(f"{PEOPLE}table?name=stays&{BOTH_DAYS}").status == 404
    [(lonely,)] = pipeline.rows("SELECT DISTINCT tile_id FROM stays WHERE dataset = 'walkers' AND lat > 52.2")
    for view in ("", str(FRI), f"range?{BOTH_DAYS}"):
        text = page.request.get(PEOPLE + view).text()
        files = [
            page.request.get(PEOPLE + html.unescape(link)) for link in re.findall(r'href="([^"]*format=csv)"', text)
        ]
        assert all(own.ok for own in files)
        assert len(files) > 9 or not view
        assert not re.search(rf"\bp0\b|{lonely}", words(text) + "".join(own.text() for own in files))
    matrix = pd.read_csv(io.StringIO(page.request.get(f"{PEOPLE}table?name=od_matrix&{BOTH_DAYS}").text()))
    assert matrix["objects"].min() >= 5


def test_a_planner_compares_two_fleets_and_sees_where_the_smaller_fails(pipeline, page):
    served = pipeline.table("scenario_results", "hailed").set_index("scenario")
    page.goto(f"{CABS}{FRI}")
    expect(page.locator("#verdict")).to_contain_text("Served (large)")
    side_by_side = table(page, "Scenarios side by side").set_index("Scenario")
    assert side_by_side.loc["Served, of those"].to_dict() == served["served_share"].map("{:.1%}".format).to_dict()
    page.get_by_role("combobox", name="Scenario").select_option("small")
    page.get_by_role("button", name="Show scenario").click()
    expect(page.locator("#verdict")).to_contain_text("Served (small)")
    assert "Unserved requests" in drawn(page)
    unserved = served["requests"]["small"] - served["served"]["small"]
    expect(page.locator("#unserved_requests")).to_contain_text(f"Where small left {unserved} requests unserved")
    worst = table(page, "Where small fails most").iloc[0]
    streets = {name for (name,) in pipeline.rows("SELECT street_name FROM streets WHERE dataset = 'hailed'")}
    assert set(worst["Place"].removeprefix("1. ").split(" & ")) <= streets
    squares = pd.read_csv(download(page, page.get_by_role("link", name="Unserved requests as CSV"))[1])
    assert (squares["unserved"].max(), squares["requests"].min() >= 5) == (int(worst["Unserved"]), True)

    def colours():
        return re.findall(r'background: (#\w+)"></i><a [^>]*>(\w+)</a>', page.content())

    on_the_date = set(colours())
    page.goto(f"{CABS}range?from={FRI}&to={FRI}&scenario=small")
    assert (set(colours()), len(on_the_date)) == (on_the_date, 2)


def test_the_menu_shows_each_datasets_last_good_date_gaps_and_troubles(api, datasets):
    text = words(api.get("/wayline/").text.partition('id="walkers"')[2].partition("</section>")[0])
    assert f"Last good date {MON} , with 3 dates published." in text
    assert f"Gaps Nothing recorded, 1 date: {SUN} ." in text
    assert f"3 dates are published with warnings: {FRI} to {SAT} , {MON} ." in text


def test_the_range_form_has_only_the_fields_that_apply_and_takes_what_reports_say(api, datasets):
    def fields(dataset):
        return set(re.findall(r'<select name="(\w+)"', api.get(dataset).text)) - {"against", "day_type"}

    assert [fields(own) for own in (BUSES, PEOPLE, CABS)] == [{"route"}, {"id"}, {"scenario"}]
    page = words(api.get(f"{BUSES}range?{BOTH_DAYS}&route=route+r2&day_type=Weekend").text)
    assert "jammed: Route R2" in page
    assert "rests on 1 of its 2 dates" in page


@pytest.mark.parametrize(
    ("address", "sentence"),
    [
        (f"{FRI}?run=nope", f"jammed has no run 'nope' of {FRI}."),
        ("2020-01-01", f"jammed has no report for 2020-01-01. Its reports run from {FRI} to {SAT}."),
        ("nope", "There is no such page, and 'nope' is not a date."),
        ("no/pe", "There is no such page."),
        (f"range?from={SAT}&to={FRI}", f"The range starts on {SAT}, which is after its last date, {FRI}."),
        (f"range?from=06/03/2026&to={FRI}", "The first date of the range is '06/03/2026'. Write a date such as"),
        (f"range?{BOTH_DAYS}&against_to={FRI}", "Give both the first and the last date of the range to compare with."),
        (f"range?{BOTH_DAYS}&route=9%00", "This address has a character that no name can have."),
        (f"range?{BOTH_DAYS}&stop=nope", "jammed has no stop 'nope' on these dates."),
        (f"{FRI}?part=nope", "This page has no such table"),
        (f"{FRI}?part=delays&format=pdf", "This comes in no format 'pdf'."),
        ("person?key=nope", "Choose the person again."),
        ("run?id=nope", "Airflow has no such run."),
    ],
)
def test_a_bad_address_gets_a_sentence_and_a_way_back(api, datasets, address, sentence):
    answer = api.get(BUSES + address, headers={"Accept": "text/html"})
    assert (answer.is_client_error, sentence in words(answer.text)) == (True, True), words(answer.text)
    back = re.findall(r'<a href="([^"]*)"', answer.text)[0]
    assert api.get(answer.url.join(back)).status_code == 200


def test_every_picture_has_its_rows_and_every_link_leads_somewhere(api, datasets):
    for dataset in (BUSES, CABS):
        answer = api.get(f"{dataset}{FRI}")
        for picture in re.findall(r'(?s)<section id="\w+" class="picture.*?</section>', answer.text):
            assert ("format=xlsx" in picture) == bool(re.search('role="figure"|<td', picture)), picture[:80]
        links = {
            html.unescape(link)
            for link in re.findall(r'href="([^"#]*(?:csv|gpkg|route=\w+|scenario=\w+))"', answer.text)
        }
        answers = {link: api.get(answer.url.join(link)) for link in links}
        assert [link for link, own in answers.items() if not own.is_success] == []
        names = [unquote(own.headers["Content-Disposition"]) for link, own in answers.items() if "format=" in link]
        assert len(set(names)) == len(names) > 10


@pytest.mark.parametrize("width", [1300, 390])
def test_pages_fit_their_width_have_labels_and_follow_the_theme(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{BUSES}range?from={SAT}&to={SAT}&against_from={FRI}&against_to={FRI}")
    drawn(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#routes .scroll").evaluate("own => own.scrollWidth <= own.clientWidth") or width < 600
    assert page.locator("select, input:not([type=hidden])").evaluate_all("all => all.every(own => own.labels.length)")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 16, 18)"
    page.emulate_media(color_scheme="light")
    expect(page.locator("body")).to_have_css("background-color", "rgb(243, 245, 247)")
    page.set_viewport_size({"width": 1500, "height": 1000})
