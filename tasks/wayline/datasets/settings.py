"""The settings that every kind of dataset has. A kind adds its own in `wayline.<kind>.settings`."""

import hashlib
import json
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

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


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _path_alone(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, AfterValidator(_check_name)]
Zone = Annotated[str, AfterValidator(_check_zone)]
Texts = Annotated[list[str], BeforeValidator(_one_or_more)]
PATH_ALONE = BeforeValidator(_path_alone)
"""Lets `key: file` stand for `key: {path: file}`."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, serialize_by_alias=True)


class Period(Section):
    """Written as a date, as [first, last] or as {from: first, to: last}. Both ends count."""

    first: date = Field(alias="from")
    last: date = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, value: Any) -> Any:
        ends = _one_or_more(value)
        return value if isinstance(value, dict) or len(ends) not in {1, 2} else {"from": ends[0], "to": ends[-1]}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError("the first date is after the last")
        return self


class Source(Section):
    path: str
    columns: dict[str, str] = {}
    keep_columns: Texts = []
    ignore_offset: bool = False
    period: Period | None = None
    time_format: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None


class Check(Section):
    """Overrides for one expectation of a suite."""

    min_value: float | None = None
    max_value: float | None = None
    mostly: Annotated[float, Field(ge=0, le=1)] | None = None
    severity: Literal["blocking", "warning", "off"] | None = None


class Quality(Section):
    checks: dict[str, Check] = {}
    suites: Texts = []


class Dataset(Section):
    name: Name
    kind: str
    timezone: Zone | None = None
    source: Annotated[Source, PATH_ALONE]
    quality: Quality = Quality()
    _file: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._file = context["file"] if context else Path.cwd() / f"{self.name}.yaml"

    @property
    def file(self) -> Path:
        return self._file

    @property
    def dag_id(self) -> str:
        return f"{self.kind}_{self.name}"

    @property
    def zone(self) -> str:
        """The time zone, which reading a dataset file always settles."""
        return self.timezone or "UTC"

    def resolve(self, path: str) -> Path:
        """Relative paths start at the dataset file."""
        return self._file.parent / Path(path).expanduser()

    def default_zone(self) -> str | None:
        """The time zone to use where the file gives none."""
        return None

    def settings_hash(self) -> str:
        return fingerprint(self.model_dump_json())


def fingerprint(*values: Any) -> str:
    """A hash of settings and the like that is the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()
