"""The suites that apply to a dataset, with its overrides. Needs no import of Great Expectations."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wayline.datasets.files import suggestion
from wayline.datasets.settings import Check, Dataset
from wayline.datasets.yaml_files import read_yaml
from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.machine.home import shipped
from wayline.tables.contract import Table

MEASURES = "measures"
SEVERITIES = {"blocking": "critical", "warning": "warning"}


@dataclass(frozen=True)
class Suite:
    file: Path
    name: str
    gate: str
    table: str
    """`MEASURES`, which has one row for each date, or one of the run's tables in the lake."""
    expectations: list[dict[str, Any]]
    """In Great Expectations' own form, each with a `meta.name`."""
    is_users: bool = False


def load_suites(dataset: Dataset) -> list[Suite]:
    kind = kind_named(dataset.kind)
    files = [*sorted((shipped("expectations") / "common").iterdir()), *kind.suites]
    suites = [_read_suite(file, kind.gates) for file in files if file.suffix in {".yaml", ".json"}]
    suites += [
        replace(_read_suite(dataset.resolve(file), kind.gates), is_users=True) for file in dataset.quality.suites
    ]
    names = [item["meta"]["name"] for suite in suites for item in suite.expectations]
    for suite in suites:
        for item in suite.expectations:
            if names.count(name := item["meta"]["name"]) > 1 and suite is not suites[0]:
                raise SettingsError(f"{suite.file}: two checks are named {name}. Give one another meta.name.")
    names += [rows_check(table) for table in kind.tables if table.stored == "daily"]
    for name in dataset.quality.checks:
        if name not in names:
            raise SettingsError(f"{dataset.file}: quality.checks.{name} is not a check. {suggestion(name, names)}")
    for suite in suites:
        changed = (_overridden(item, dataset.quality.checks.get(item["meta"]["name"])) for item in suite.expectations)
        suite.expectations[:] = [item for item in changed if item]
    return suites


def rows_check(table: Table) -> str:
    """The name of the check that holds a table's rows to its contract."""
    return f"{table.name}_rows"


def _read_suite(file: Path, gates: list[str]) -> Suite:
    values = read_yaml(file)
    meta, items = values.get("meta"), values.get("expectations")
    if not isinstance(meta, dict) or meta.get("gate") not in gates:
        raise SettingsError(f"{file}: meta.gate must be one of {', '.join(gates)}")
    if not isinstance(items, list):
        raise SettingsError(f"{file}: expectations must be a list")
    name, expectations = f"{file.parent.name}_{file.stem}", []
    for number, item in enumerate(items, 1):
        if not (isinstance(item, dict) and "type" in item and isinstance(item.get("kwargs"), dict)):
            raise SettingsError(f"{file}: expectation {number} needs a type and kwargs")
        severity = item.get("severity", "critical")
        own_meta = {"name": f"{file.stem}_{number}", **(item.get("meta") or {})}
        expectations.append(item | {"severity": SEVERITIES.get(severity, severity), "meta": own_meta})
    return Suite(file, str(values.get("name") or name), meta["gate"], meta.get("table", MEASURES), expectations)


def _overridden(item: dict[str, Any], check: Check | None) -> dict[str, Any] | None:
    if check is None:
        return item
    if check.severity == "off":
        return None
    kwargs = item["kwargs"] | check.model_dump(exclude_none=True, exclude={"severity"})
    return item | {"kwargs": kwargs, "severity": SEVERITIES[check.severity] if check.severity else item["severity"]}
