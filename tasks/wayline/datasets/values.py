"""The kinds of value that settings take."""

import re
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from wayline.datasets.urls import public

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name) or ".." in name:
        raise ValueError("use up to 63 letters, digits, '_', '-' and single dots, starting with a letter or digit")
    return name


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("use a time zone name such as America/New_York or UTC") from None
    return name


def check_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    if groups != 1:
        raise ValueError("put one pair of brackets around the part to keep, as in 'MTA_(.*)'")
    return pattern


def one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _path_alone(value: Any) -> Any:
    return {"path": value} if isinstance(value, str | list) else value


type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, AfterValidator(_check_name)]
Zone = Annotated[str, AfterValidator(_check_zone)]
Texts = Annotated[list[str], BeforeValidator(one_or_more)]
Location = Annotated[str, AfterValidator(public)]
"""A path, or a URL without its secrets. `Dataset.resolve` gives the file."""
Locations = Annotated[list[Location], BeforeValidator(one_or_more)]
PATH_ALONE = BeforeValidator(_path_alone)
"""Lets `key: file` stand for `key: {path: file}`."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, serialize_by_alias=True)
