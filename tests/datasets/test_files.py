from datetime import date

import pytest

from wayline.datasets.files import load_dataset, parse_dataset
from wayline.datasets.registry import register, registered
from wayline.errors import SettingsError
from wayline.quality.suites import load_suites

BASE = "name: bus\nkind: transit\ntimezone: UTC\nsource: {path: p.csv}\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "bus.yaml").write_text(text, encoding=encoding)
    return load_dataset(tmp_path / "bus.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "cleening: {}", "cleening is not a setting. Did you mean cleaning?"),
        (BASE + "cleaning: {max_missing: 5}", "cleaning.max_missing is not a setting. Did you mean max_missing_s?"),
        (BASE + "streets: {path: a, name_col: b}", "Did you mean name_column?"),
        (BASE + "cleaning: {max_missing_s: -5}", "cleaning.max_missing_s is -5: input should be greater than 0"),
        (BASE + "cleaning: 5", "cleaning is 5: give it settings such as max_missing_s"),
        (BASE + "name: tram", "line 5: name is given twice"),
        (BASE + "\tgtfs: a", "line 5"),
        (BASE.replace("bus", "../bus"), "name is '../bus': use up to 63 letters"),
        (BASE.replace("UTC", "Mars"), "timezone is 'Mars'"),
        (BASE.replace("timezone: UTC\n", ""), "timezone is missing"),
        (BASE.replace("transit", "buses"), "kind is 'buses'. Use one of:"),
        (BASE.replace("p.csv", "p.csv, trip_id_pattern: a.*"), "put one pair of brackets"),
        (BASE.replace("p.csv", "p.csv, period: [2026-02-02, 2026-02-01]"), "the first date is after the last"),
        ("just words", "must be a YAML file"),
    ],
)
def test_a_wrong_file_says_what_and_where(tmp_path, text, message):
    with pytest.raises(SettingsError, match=r"bus\.yaml") as error:
        load(tmp_path, text)
    assert message in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_load(tmp_path, encoding):
    dataset = load(tmp_path, BASE.replace("p.csv", "é.csv").replace("\n", "\r\n"), encoding)
    assert dataset.resolve(dataset.source.path) == tmp_path / "é.csv"


def test_a_runs_copy_of_the_settings_reads_back_the_same(tmp_path):
    dataset = load(tmp_path, BASE.replace("p.csv", "p.csv, period: 2026-02-01").replace("bus", "007") + "gtfs: g.zip")
    assert (dataset.name, dataset.gtfs, dataset.source.period.last) == ("007", ["g.zip"], date(2026, 2, 1))
    assert parse_dataset(dataset.model_dump(mode="json"), dataset.file) == dataset


def test_a_dataset_file_overrides_thresholds_and_severities(tmp_path):
    checks = "{reject_share: {max_value: 0.7, severity: warning}, enough_rows: {severity: off}}"
    suites = load_suites(load(tmp_path, BASE + f"quality: {{checks: {checks}}}"))
    found = {item["meta"]["name"]: item for suite in suites for item in suite.expectations}
    assert (found["reject_share"]["kwargs"]["max_value"], found["reject_share"]["severity"]) == (0.7, "warning")
    assert "enough_rows" not in found
    with pytest.raises(SettingsError, match="Did you mean near_route"):
        load_suites(load(tmp_path, BASE + "quality: {checks: {near_rout: {min_value: 0}}}"))


def test_a_broken_file_takes_no_other_dag_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WAYLINE_HOME", str(tmp_path / "home"))
    register(load(tmp_path, BASE))
    (tmp_path / "home/datasets/broken.yaml").write_text("name: [")
    assert [(dataset.dag_id, dataset.file) for dataset in registered()] == [("transit_bus", tmp_path / "bus.yaml")]


def test_a_file_copied_from_a_web_page_loads(tmp_path):
    copied = BASE.replace("transit", "Transit").replace("{path: p.csv}", "\n  path: p.csv").replace(" ", "\u00a0")
    assert load(tmp_path, copied) == load(tmp_path, BASE)


def test_a_path_may_start_at_the_home(tmp_path, home):
    dataset = load(tmp_path, BASE.replace("p.csv", "[$WAYLINE_HOME/a.csv, b/$WAYLINE_HOME/c.csv]"))
    assert [*map(dataset.resolve, dataset.source.paths)] == [home / "a.csv", tmp_path / "b/$WAYLINE_HOME/c.csv"]
