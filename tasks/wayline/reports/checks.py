"""What a report says of its quality checks, and what one on people may not."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from wayline.datasets.yaml_files import read_yaml
from wayline.kinds import Kind
from wayline.machine.home import shipped
from wayline.reports.day import SHARE, Row, quantity
from wayline.wording import observed

COLUMNS = (
    "check_name",
    "severity",
    "success",
    "observed",
    "least",
    "most",
    "expected",
    "description",
    "passed",
    "warned",
)


def sentence(check: Row, kind: Kind) -> str:
    """What a failed check found in the data, from `meta.says` in its suite, or else from its description.

    `check` has what it `observed` on one date, or the `failed_least` and `failed_most` of several.
    """
    values = [own for name in ("observed", "failed_least", "failed_most") if (own := check.get(name)) is not None]

    def between(texts: Iterable[str]) -> str:
        return " to ".join(dict.fromkeys(texts))

    number = between(observed(value, check["expected"]) for value in values)
    if values and (says := _checks_in((*_common(), *kind.suites)).get(check["check_name"], {}).get("says")):
        share, minutes = between(quantity(own, SHARE) for own in values), between(f"{own / 60:,.0f}" for own in values)
        return str(says).replace("{share}", share).replace("{number}", number).replace("{minutes}", minutes)
    found = f"This was {number}" if values else "This was out of bounds"
    return f"{check['description'] or 'A check of your own failed.'} {found}, and should be {check['expected']}."


def check_rows(checks: list[Row]) -> list[Row]:
    """For a download, from what `passed_on` has left."""
    return [{name: check[name] for name in COLUMNS if name in check} for check in checks]


def passed_on(checks: list[Row], kind: Kind, too_few: bool) -> list[Row]:
    """A check's detail quotes rows. A user's own check may also observe one row's value, or list ids to look for.

    On a date of `too_few` people, the kind's own measures describe them, so only those of rows are shown.
    """
    if not kind.of_people:
        return checks
    of_kind = _checks_in(kind.suites)
    of_rows = _checks_in(_common()).keys() | {f"{own.name}_rows" for own in kind.tables}

    values = dict.fromkeys(["observed", "least", "most", "failed_least", "failed_most"])

    def hidden(name: str) -> Row:
        if name in of_rows:
            return {}
        return (values if too_few else {}) if name in of_kind else values | {"expected": "what its suite asks"}

    return [
        check | {name: own for name, own in ({"detail": None} | hidden(check["check_name"])).items() if name in check}
        for check in checks
    ]


def _common() -> list[Path]:
    return sorted((shipped("expectations") / "common").iterdir())


def _checks_in(files: Iterable[Path]) -> dict[str, dict[str, Any]]:
    """The `meta` of each, by its name."""
    suites = (_suite(file, file.stat().st_mtime_ns) for file in files if file.suffix == ".yaml")
    metas = (item.get("meta") or {} for suite in suites for item in suite["expectations"])
    return {meta.get("name", ""): meta for meta in metas}


@cache
def _suite(file: Path, changed_at: int) -> Any:
    return read_yaml(file)
