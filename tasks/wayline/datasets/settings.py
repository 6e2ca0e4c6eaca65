"""The settings that every kind of dataset has. A kind adds its own in `wayline.<kind>.settings`."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr

from wayline.datasets.source import Source
from wayline.datasets.values import PATH_ALONE, Name, Section, Texts, Zone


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
