"""What reports say of published, blocked, failed and skipped dates, from run to run."""

import html
import re
import shutil
from datetime import date, timedelta

import pytest

from tests.driving import dataset_file
from wayline.datasets.files import load_dataset
from wayline.reports import calendar, files, steps
from wayline.reports.files import report_file, report_folder
from wayline.reports.pages import report_page
from wayline.reports.steps import report as report_step
from wayline.runs import ledger

NAME = "verdicts"
MON, TUE, WED, THU, FRI, SAT, SUN = WEEK = [date(2026, 3, 2) + timedelta(day) for day in range(7)]


def write_day(folder, day, people=30, spoilt=0):
    """Each goes from home to work and back. Only the first then goes on to a place of their own."""
    places = [(6, 52.1), (7, 52.1), (9, 52.15), (16, 52.15), (18, 52.1), (19, 52.1)]
    rows = [f"p{i},{day}T{hour:02}:00:00Z,{lat},5.1" for i in range(people) for hour, lat in places]
    rows += [f"p0,{day}T{hour}:00:00Z,52.3,5.1" for hour in (21, 22)]
    rows += [f"lost{i},{day}T12:00:00Z,{91 + i},5.1" for i in range(1, spoilt)]
    rows += [f"lost,{day}T12:00:00Z,north,5.1"] * bool(spoilt)
    (folder / f"{day}.csv").write_text("\n".join(["object_id,time,lat,lon", *rows]))


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page)).split())


def text(day, name=NAME):
    return words(report_file(name, day).read_text())


def verdict(day, name=NAME):
    return re.search("<h1>(.*)</h1>", report_file(name, day).read_text())[1]


@pytest.fixture(scope="module")
def week(reported, tmp_path_factory):
    """Wednesday is thin, Saturday is mostly spoilt, and Sunday has no rows."""
    folder = tmp_path_factory.mktemp(NAME)
    for day in WEEK[:6]:
        write_day(folder, day, people=5 if day == WED else 30, spoilt=400 if day == SAT else 0)
    file = dataset_file(folder, name=NAME, kind="trajectories", timezone="UTC", source="*.csv", min_objects=2)
    return file, reported(file, MON, SUN)


def test_each_date_leads_with_its_verdict(week):
    assert [verdict(day) for day in (MON, WED, SAT, SUN)] == [
        "Published",
        "Published with warnings",
        "Blocked",
        "Failed",
    ]
    assert "Read from the source 182 100.0%" in text(MON)
    assert "Warning: So few rows were kept (32) that part of the input may be missing." in text(WED)
    assert "has no rows on this date" in text(SUN)
    assert "Nothing is published for this date." in text(SUN)


def test_results_come_first_and_checks_are_in_words(week):
    assert (
        text(MON).index("Moves")
        < text(MON).index("Rows read")
        < text(MON).index("Flow map")
        < text(MON).index("Quality checks")
    )
    assert "passed rows_accounted_for 0 none" in text(MON)


def test_blank_latitudes_get_their_own_advice_once(pipeline, reported, tmp_path):
    rows = [f"p,{MON}T10:{minute:02}:00Z,,5.1" for minute in range(30)] + [f"p,{MON}T11:00:00Z,52,5.1"]
    (tmp_path / "a.csv").write_text("\n".join(["object_id,time,lat,lon", *rows]))
    reported(dataset_file(tmp_path, name="blanks", kind="trajectories", timezone="UTC", source="a.csv"))
    problems = pipeline.latest("blanks").problems
    assert problems.count("The latitude is blank in 30 rows. Export the file again") == 1
    assert "source.decimal" not in problems


def test_the_calendar_flags_the_thin_date_and_says_why(pipeline, week):
    assert [day for day, entry in calendar.load(pipeline.database, NAME).items() if entry.unusual] == [WED]
    assert all("Rows read: 32, against a median of 182 on 4 other weekdays." in text(day) for day in (WED, FRI))
    assert f'href="{WED}.html"' in report_file(NAME, FRI).read_text()


def test_what_one_person_did_is_withheld(pipeline, week):
    [(own_tile,)] = pipeline.rows("SELECT DISTINCT tile_id FROM stays WHERE dataset = %s AND lat > 52.2", NAME)
    [(work,)] = pipeline.rows(
        "SELECT DISTINCT tile_id FROM stays WHERE dataset = %s AND lat BETWEEN 52.14 AND 52.16", NAME
    )
    page = report_file(NAME, MON).read_text()
    assert work in page
    assert r"ABA\n29 (96.7%)" in page
    assert own_tile not in page
    assert "lost1" not in text(SAT)


def test_a_blocked_date_keeps_its_evidence_when_the_lake_is_gone(pipeline, week, home, tmp_path):
    for table in ("rejects", "row_counts", "day_inputs"):
        shutil.rmtree(home / "lake" / NAME / table / str(SAT))
    result = pipeline.command("report", week[0], "--date", SAT, "-o", tmp_path / "blocked.html")
    assert result.returncode == 0, result.stderr
    page = words((tmp_path / "blocked.html").read_text())
    assert "Blocked: 68.7% of the rows were rejected, duplicates aside." in page
    assert "blocked reject_share 0.687 at most 0.5" in page
    assert "Read from the source 582 100.0% impossible_position 399 68.6% missing_position 1 0.2% Kept" in page
    assert "Unreadable values of lat : 1" in page


def test_the_tab_of_a_run_lists_its_dates_with_links_to_its_own_reports(database, week):
    from wayline.reports.run_tab import run_page

    page, _ = run_page(database, f"trajectories_{NAME}", "test", None, lambda: "failed")
    assert all(f'href="{day}?run={week[1]}"' in page for day in WEEK)
    assert f"{FRI} Fri Published {SAT} Sat Blocked blocked by gate_clean" in words(page)
    assert f"{WED} Wed Published with warnings 1 warning." in words(page)
    page, has_reports = run_page(database, f"trajectories_{NAME}", "another", None, lambda: "running")
    assert ("It waits for its first step" in page, 'http-equiv="refresh"' in page, has_reports) == (True, True, True)


def test_the_command_says_which_dates_have_reports(pipeline, week):
    result = pipeline.command("report", week[0], "--date", "2020-01-01")
    assert result.returncode == 1
    assert f"no report for 2020-01-01. Its reports run from {MON} to {SUN}." in result.stderr


def test_other_processes_write_the_same_reports(pipeline, week, monkeypatch):
    def words():
        return {day: re.sub(r"(?s)<script.*?</script>|<[^>]*>", "", report_file(NAME, day).read_text()) for day in WEEK}

    entries = calendar.load(pipeline.database, NAME)
    files.write_reports(pipeline.database, NAME, WEEK, entries)
    expected = words()
    shutil.rmtree(report_folder(NAME))
    monkeypatch.setattr(files, "FILES_OF_A_PROCESS", 3)
    files.write_reports(pipeline.database, NAME, WEEK, entries)
    assert words() == expected


def test_a_long_run_writes_the_dates_that_need_attention_and_leaves_no_stale_file(pipeline, week, monkeypatch):
    monkeypatch.setattr(steps, "MAX_FILES", 4)
    pipeline.database.execute("UPDATE run_days SET pruned = true WHERE run_id = %s AND date = %s", [week[1], SAT])
    assert "4 of 7" in ledger.look_back(week[1], "report", report_step)
    assert sorted(report_folder(NAME).iterdir()) == [report_file(NAME, day) for day in (WED, FRI, SAT, SUN)]
    assert "impossible_position 399" in text(SAT)
    assert pipeline.command("report", week[0], "--date", MON).stdout.strip() == str(report_file(NAME, MON))
    assert verdict(MON) == "Published"


def test_runs_of_one_second_sort_in_the_order_of_their_starts(database, tmp_path):
    dataset = load_dataset(dataset_file(tmp_path, name="quick", kind="trajectories", timezone="UTC", source="a.csv"))
    ids = [ledger.begin(dataset, None, "test") for _ in range(8)]
    database.execute("DELETE FROM runs WHERE dataset = 'quick'")
    assert ids == sorted(set(ids))


def test_reruns_of_a_published_date(pipeline, reported, week):
    file, first_run = week
    write_day(file.parent, THU, spoilt=400)
    blocked_run = reported(file, THU)
    assert verdict(THU) == "Blocked"
    assert f"The tables still hold this date as an earlier run published it: {first_run}" in text(THU)
    assert "not this run's rows" in text(THU)

    write_day(file.parent, THU)
    skipped_run = reported(file, THU, force=False)
    assert pipeline.rows("SELECT state FROM run_days WHERE run_id = %s", skipped_run) == [("unchanged",)]
    assert verdict(THU) == "Published"
    assert first_run in text(THU)
    entries = calendar.load(pipeline.database, NAME)
    earlier = words(report_page(pipeline.database, NAME, THU, entries, {}, blocked_run))
    assert "Blocked: 68.7% of the rows" in earlier
    assert "The date's latest verdict is published" in earlier


def test_a_neighbour_is_reported_again_with_its_own_checks(reported, week):
    file, first_run = week
    write_day(file.parent, SAT)
    mending_run = reported(file, SAT)
    assert verdict(SAT) == verdict(FRI) == "Published"
    assert f"run {first_run}" in text(FRI)
    assert f"updated by run {mending_run}" in text(FRI)
    assert "passed enough_rows 182" in text(FRI)


def test_a_quiet_date_within_the_data_is_no_failure(pipeline, reported, tmp_path):
    for day in (MON, WED):
        write_day(tmp_path, day)
    reported(dataset_file(tmp_path, name="quiet", kind="trajectories", timezone="UTC", source="*.csv"), TUE)
    assert pipeline.rows("SELECT state FROM runs WHERE dataset = 'quiet'") == [("success",)]
    assert verdict(TUE, "quiet") == "Nothing recorded"


def fail(run, days):
    run.add_days(days)
    raise OSError("no answer from https://me:hunter2@example.org/feed.csv?key=hunter3 with password=hunter4")


@pytest.mark.parametrize("days", [[], [MON]])
def test_a_task_that_fails_is_reported_without_its_passwords(database, tmp_path, days):
    name = f"broken{len(days)}"
    file = dataset_file(tmp_path, name=name, kind="transit", timezone="UTC", source="*.csv")
    run_id = ledger.begin(load_dataset(file), None, "test")
    with pytest.raises(OSError, match="no answer"):
        ledger.perform(run_id, "ingest", lambda run: fail(run, days))
    summary = ledger.look_back(run_id, "report", report_step)
    assert summary.startswith("1 of 1" if days else "no new reports")
    for day in days:
        assert verdict(day, name) == "Failed"
        assert "ingest: OSError: no answer from https://***@example.org/feed.csv?***" in text(day, name)
        assert "hunter" not in report_file(name, day).read_text()
