"""The settings that every kind of dataset has. A kind adds its own in `wayline.<kind>.settings`."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from wayline.datasets import divisions
from wayline.datasets.inputs import Inputs
from wayline.datasets.source import Source
from wayline.datasets.values import PATH_ALONE, Name, Section, Texts, Zone
from wayline.kinds import users_file


def _check_every(every: str) -> str:
    if not re.fullmatch(r"daily|[1-9][0-9]{0,2}m|([1-9]|1[0-2])h", every):
        raise ValueError("use daily, or a time between refreshes of the current date, from 1m to 12h")
    return every


class Check(Section):
    """Overrides for one expectation of a suite."""

    min_value: float | None = None
    max_value: float | None = None
    mostly: Annotated[float, Field(ge=0, le=1)] | None = None
    severity: Literal["blocking", "warning", "off"] | None = None


class Quality(Section):
    checks: dict[str, Check] = {}
    suites: Texts = []


class Schedule(Section):
    """Written as `daily`, as `5m`, or in full."""

    every: Annotated[str, AfterValidator(_check_every)]
    delay_minutes: Annotated[float, Field(ge=0, le=7 * 1440)] = 60.0
    """How long after the end of a date its run starts."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"every": value}

    @property
    def refresh_minutes(self) -> int | None:
        return None if self.every == "daily" else int(self.every[:-1]) * (60 if self.every.endswith("h") else 1)


class Dataset(Section):
    name: Name
    kind: str
    timezone: Zone | None = None
    source: Annotated[Source, PATH_ALONE]
    quality: Quality = Quality()
    schedule: Schedule | None = None
    retention_days: Annotated[float, Field(ge=1, le=36500)] | None = None
    periods: divisions.Periods = divisions.USUAL_PERIODS
    day_types: divisions.DayTypes = {}
    holidays: divisions.Holidays = {}
    _inputs: Inputs = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._inputs = Inputs(**context) if context else Inputs(Path.cwd() / f"{self.name}.yaml")

    @property
    def file(self) -> Path:
        return self._inputs.file

    @property
    def inputs(self) -> Inputs:
        return self._inputs

    @property
    def dag_id(self) -> str:
        return f"{self.kind}_{self.name}"

    @property
    def zone(self) -> str:
        """The time zone, which is known before a run starts."""
        return self.timezone or "UTC"

    @property
    def is_daily(self) -> bool:
        return bool(self.schedule and self.schedule.every == "daily")

    def resolve(self, path: str) -> Path:
        """Relative paths start at the dataset file. A URL gives its downloaded copy."""
        return self._inputs.resolve(path)

    def default_zone(self) -> str | None:
        """The time zone to use where the file gives none."""
        return None

    def own_code(self) -> list[Path]:
        """The user's files, other than data, that decide the results."""
        return [*map(self.resolve, self.quality.suites), *filter(None, [users_file(self.kind)])]

    @classmethod
    def as_stored(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A run's settings, with what an earlier release left unsaid because it had no choice."""
        return values

    def shared_settings(self) -> dict[str, Any]:
        """The settings that all published dates must have in common, by name and as JSON."""
        return {"timezone": self.zone}

    def settings_hash(self) -> str:
        """Of the settings that decide the results."""
        return fingerprint(self.model_dump_json(exclude={"schedule", "retention_days", *divisions.SETTINGS}))


def fingerprint(*values: Any) -> str:
    """A hash of settings and the like that is the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()
