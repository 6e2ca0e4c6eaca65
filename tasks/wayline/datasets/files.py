"""Reads a dataset file, with errors that name the key and suggest what was meant."""

import difflib
import importlib
import re
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.home import shipped


def kinds() -> list[str]:
    """A kind is a module in dags/ and a subpackage of the same name."""
    return sorted(path.stem for path in shipped("dags").glob("[a-z]*.py"))


def load_dataset(path: Path) -> Dataset:
    path = path.resolve()
    values = read_yaml(path)
    dataset = parse_dataset(values, path)
    if dataset.timezone is None:
        zone = dataset.default_zone()
        if zone is None:
            raise SettingsError(f"{path}: timezone is missing. Add the zone of the data, such as America/New_York.")
        dataset = parse_dataset({**values, "timezone": zone}, path)
    return dataset


def parse_dataset(values: Mapping[str, Any], path: Path) -> Dataset:
    kind = values.get("kind")
    if kind not in kinds():
        found = "is missing" if kind is None else f"is {kind!r}"
        raise SettingsError(f"{path}: kind {found}. Use one of: {', '.join(kinds())}.")
    model: type[Dataset] = importlib.import_module(f"wayline.{kind}.settings").Settings
    try:
        return model.model_validate(values, context={"file": path})
    except ValidationError as error:
        problems = [_explain(model, problem) for problem in error.errors()]
        raise SettingsError(f"{path}: " + "\n  ".join(problems)) from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        try:
            text = data.decode("utf-16" if data[:2] in {b"\xff\xfe", b"\xfe\xff"} else "utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
        values = yaml.load(text, _Loader)
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SettingsError(
            f"{path}, line {line}: {error.problem}. The file must be YAML, indented with spaces."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{path} is not a YAML file: {str(error).splitlines()[0]}") from None
    if not isinstance(values, dict):
        raise SettingsError(f"{path} must be a YAML file with lines such as `name: metrobus`")
    return values


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(choices)}."


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key. Leaves `off`, `no`, `007` and `06:00` as text, which YAML 1.1 would not."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and re.fullmatch(r"(?i)yes|no|on|off|0\d+|\d+(:\d+)+", value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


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
    if isinstance(problem["input"], dict):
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
