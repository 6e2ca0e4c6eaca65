"""What a report on people may say of its quality checks."""

from collections.abc import Iterable
from pathlib import Path

from wayline.datasets.yaml_files import read_yaml
from wayline.kinds import Kind
from wayline.machine.home import shipped
from wayline.reports.day import Row


def passed_on(checks: list[Row], kind: Kind, too_few: bool) -> list[Row]:
    """A check's detail quotes rows. A user's own check may also observe one row's value, or list ids to look for.

    On a date of `too_few` people, the kind's own measures describe them, so only those of rows are shown.
    """
    if not kind.of_people:
        return checks
    of_kind = _names_in(kind.suites)
    of_rows = _names_in((shipped("expectations") / "common").iterdir()) | {f"{own.name}_rows" for own in kind.tables}
    values = dict.fromkeys(["observed", "least", "most"])

    def hidden(name: str) -> Row:
        if name in of_rows:
            return {}
        return (values if too_few else {}) if name in of_kind else values | {"expected": "what its suite asks"}

    return [check | {"detail": None} | hidden(check["check_name"]) for check in checks]


def _names_in(files: Iterable[Path]) -> set[str]:
    suites = (read_yaml(file) for file in files if file.suffix == ".yaml")
    return {item.get("meta", {}).get("name") for suite in suites for item in suite["expectations"]}
