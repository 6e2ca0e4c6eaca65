"""Reads a dataset file, with errors that name the key and suggest what was meant."""

import difflib
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from wayline.datasets.downloads import Fetching, NotDownloaded
from wayline.datasets.settings import Dataset
from wayline.datasets.yaml_files import read_yaml
from wayline.errors import SettingsError
from wayline.kinds import kind_named, kind_names
from wayline.machine.home import home_dir

IN_HOME = "$WAYLINE_HOME/"
PLACEHOLDER = "FILL_IN"
"""What `init` writes where it cannot tell."""


def load_dataset(path: Path, fetching: Fetching = Fetching.IF_ABSENT) -> Dataset:
    """`fetching` is for a URL that gives the time zone. If that may not be fetched, `timezone` is None."""
    path = path.resolve()
    values = _in_home(read_yaml(path))
    if unfilled := list(_placeholders(values)):
        raise SettingsError(
            f"{path}: replace {PLACEHOLDER} in {', '.join(unfilled)}. The comments there say with what."
        )
    dataset = parse_dataset(values, path)
    if dataset.timezone is None:
        try:
            zone = parse_dataset(values, path, fetching).default_zone()
        except NotDownloaded:
            return dataset
        if zone is None:
            raise SettingsError(f"{path}: timezone is missing. Add the zone of the data, such as America/New_York.")
        dataset = parse_dataset({**values, "timezone": zone}, path)
    return dataset


def parse_dataset(values: Mapping[str, Any], path: Path, fetching: Fetching = Fetching.ALWAYS) -> Dataset:
    kind = values.get("kind")
    kind = kind.lower() if isinstance(kind, str) else kind
    if kind not in kind_names():
        found = "is missing" if kind is None else f"is {kind!r}"
        raise SettingsError(f"{path}: kind {found}. Use one of: {', '.join(kind_names())}.")
    model: type[Dataset] = kind_named(kind).settings
    try:
        return model.model_validate({**values, "kind": kind}, context={"file": path, "fetching": fetching})
    except ValidationError as error:
        problems = [_explain(model, problem) for problem in error.errors()]
        raise SettingsError(f"{path}: " + "\n  ".join(problems)) from None


def parse_stored(values: dict[str, Any], path: Path) -> Dataset:
    """From the settings of a run, which may be of an earlier release."""
    return parse_dataset(kind_named(values["kind"]).settings.as_stored(values), path)


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(choices)}."


def _in_home(value: Any, depth: int = 3) -> Any:
    """A path may start at the home, as those of the examples do to reach the demo's files."""
    if isinstance(value, str) and value.startswith(IN_HOME):
        return f"{home_dir()}/{value.removeprefix(IN_HOME)}"
    if isinstance(value, list) and depth:
        return [_in_home(own, depth - 1) for own in value]
    return {key: _in_home(own, depth - 1) for key, own in value.items()} if isinstance(value, dict) and depth else value


def _placeholders(values: Mapping[str, Any], depth: int = 3) -> Iterator[str]:
    for key, value in values.items():
        if value == PLACEHOLDER:
            yield str(key)
        elif isinstance(value, dict) and depth:
            yield from (f"{key}.{inner}" for inner in _placeholders(value, depth - 1))


def _explain(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    place = problem["loc"]
    key = ".".join(str(part) for part in place)
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a setting. {suggestion(str(place[-1]), _keys_at(model, place[:-1]))}"
    if problem["type"] == "missing":
        return f"{key} is missing."
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = f"give it settings such as {', '.join(_keys_at(model, place)[:3])}"
    # A URL may hold a password.
    if isinstance(problem["input"], dict) or "://" in str(problem["input"]):
        return f"{key}: {message}." if key else f"{message}."
    return f"{key} is {problem['input']!r}: {message[0].lower()}{message[1:]}."


def _keys_at(model: type[BaseModel], place: tuple[Any, ...]) -> list[str]:
    for part in place:
        if part in model.model_fields:
            model = next(_sections(model.model_fields[part].annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)
