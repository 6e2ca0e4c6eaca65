"""The trigger form of a DAG, and the settings that a filled-in form gives a run."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from airflow.sdk import Param

from wayline.datasets.files import parse_dataset
from wayline.datasets.settings import Dataset
from wayline.datasets.values import NAME_PATTERN
from wayline.errors import SettingsError
from wayline.orchestration.dates import RANGE

FROM_FORM = "from_form"
"""An item that has this field is told when the form has changed it."""
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "enum")
THOUSANDS = r"[1-9]\d{0,2}(?:[, ]\d{3})+"
NUMBERS = {
    "integer": ("Write a whole number, such as 1000 or 1,000.", rf"(?:\d+|{THOUSANDS})"),
    "number": ("Write a number, such as 7.5 or 1,200.", rf"(?:\d+|{THOUSANDS})(?:\.\d+)?"),
}
NAME = "Use letters, digits, - and _ without spaces, such as 1000-taxis.", rf"(?!.*\.\.){NAME_PATTERN}"
A_RANGE = "Write the first and the last date with the year first, such as 2026-02-16 to 2026-02-20."
REFUSAL = "Other text is refused as a bad request."
NOT_FOR_BACKFILLS = "A backfill has its own From and To instead."


def form(dataset: Dataset, editable: Sequence[str]) -> dict[str, Any]:
    """`editable` names settings that are lists of named items, such as scenarios."""
    fields = {
        "date": Param(
            None,
            type=["null", "string"],
            format="date",
            title="One date, for a single run",
            description=f"Leave this and the range empty for every date in the input. {NOT_FOR_BACKFILLS}",
        ),
        "range": Param(
            None,
            type=["null", "string"],
            title="Or a range, for a single run",
            description=f"{A_RANGE} {REFUSAL} {NOT_FOR_BACKFILLS}",
            pattern=_pattern(A_RANGE, RANGE),
        ),
        "force": Param(
            False,
            type="boolean",
            title="Run unchanged dates too",
            description="Otherwise a published date is skipped unless its files or settings have changed. This also "
            "replaces a date whose files have been archived or have lost rows. A backfill takes this and any "
            "scenario only if you tick its box to override parameters.",
        ),
    }
    for setting in editable:
        fields |= _item_fields(dataset, setting)
    return fields


def edited(dataset: Dataset, editable: Sequence[str], params: Mapping[str, Any]) -> Dataset:
    """The form changes the item that it names, or the first. With a new name, it adds a changed copy of the first."""
    values = dataset.model_dump(mode="json")
    for setting in editable:
        prefix, items = _prefix(setting), values[setting]
        given = {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}
        if given := {key: _tidied(value) for key, value in given.items() if _tidied(value) not in (None, "")}:
            given |= {FROM_FORM: True} if FROM_FORM in _model(dataset, setting).model_fields else {}
            named = [item for item in items if item["name"] == given.get("name", items[0]["name"])]
            if named:
                named[0].update(given)
            else:
                items.append((items[0] if items else {"name": "form"}) | given)
    try:
        return parse_dataset(values, dataset.file)
    except SettingsError as error:  # The file was read without fault before.
        cause = str(error).replace(str(dataset.file), "").lstrip(": ")
        raise SettingsError(f"the form has a value that cannot be used: {cause}") from None


def _tidied(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return re.sub("[, ]", "", value) if re.fullmatch(NUMBERS["number"][1], value.strip()) else value.strip()


def _pattern(advice: str, pattern: str) -> str:
    """Airflow refuses other text before it starts a run. Its API quotes the pattern, so that opens with the advice."""
    return rf"(?# {advice} )^\s*(?:{pattern})?\s*$"


def _prefix(setting: str) -> str:
    return f"{setting.removesuffix('s')}_"


def _model(dataset: Dataset, setting: str) -> Any:
    return get_args(type(dataset).model_fields[setting].annotation)[0]


def _item_fields(dataset: Dataset, setting: str) -> dict[str, Param]:
    schema, fields = _model(dataset, setting).model_json_schema(), {}
    items = [item.model_dump() for item in getattr(dataset, setting)]
    for key, given in schema["properties"].items():
        spec = schema.get("$defs", {}).get(given.get("$ref", "").rpartition("/")[2], {}) | given
        if "type" not in spec or key == FROM_FORM:
            continue
        limits = {name: spec[name] for name in BOUNDS if name in spec}
        # A policy may be a file of Python, so the form offers only those that the dataset file trusts.
        if key == "policy":
            limits["enum"] = sorted({"optimal", "greedy", *(item[key] for item in items)})
        if spec["type"] == "boolean":  # A switch could not be left empty.
            spec, limits = spec | {"type": "string"}, {"enum": ["true", "false"]}
        if "enum" in limits:
            shown = {str(value): str(value) for value in limits["enum"]} | {"null": "As in the dataset file"}
            limits |= {"enum": [None, *limits["enum"]], "values_display": shown}
        limits["type"], hint = ["null", spec["type"]], ""
        if key == "name":
            limits["pattern"] = _pattern(*NAME)
            hint = f"{NAME[0]} {REFUSAL} A new name adds one beside the others. A known name, or none, replaces one. "
        elif spec["type"] in NUMBERS:
            # Airflow's field for numbers reads 1,000 as 1. With these types and examples, it shows a field for text.
            advice, pattern = NUMBERS[spec["type"]]
            is_above_zero = spec.get("minimum", 0) > 0 or "exclusiveMinimum" in spec
            limits |= {
                "type": ["null", "string", spec["type"]],
                "examples": [*{str(item[key]): None for item in items if isinstance(item[key], int | float)}],
            }
            limits["pattern"] = _pattern(advice, "(?=.*[1-9])" * is_above_zero + pattern)
        now = ", ".join(dict.fromkeys(str(item[key]) for item in items)) or spec.get("default", "required")
        fields[_prefix(setting) + key] = Param(
            None,
            title=spec["title"],
            description=f"{hint}In the dataset file, {key} is {now}.",
            section=f"Change or add one of the {setting}",
            **limits,
        )
    return fields
