"""The `source` section of a dataset file."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, TypeAdapter, field_validator, model_validator

from wayline.datasets.values import Locations, Section, Texts, check_pattern, one_or_more
from wayline.reading.projection import to_degrees


class Period(Section):
    """Written as a date, as [first, last] or as {from: first, to: last}. Both ends count."""

    first: date = Field(alias="from")
    last: date = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, value: Any) -> Any:
        ends = one_or_more(value)
        return value if isinstance(value, dict) or len(ends) not in {1, 2} else {"from": ends[0], "to": ends[-1]}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError("the first date is after the last")
        return self


class Source(Section):
    path: str | list[str] | None = None
    live: bool = False
    """The rows come from `wayline collect` instead of files."""
    columns: dict[str, str] = {}
    id_from_path: str | None = None
    """`file`, `folder` or a regular expression, for files that each hold one person or vehicle."""
    keep_columns: Texts = []
    ignore_offset: bool = False
    period: Period | None = None
    time_format: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    crs: str | None = None
    """That of the positions. With any, they are taken as they are, however far they lie from the time zone."""

    @property
    def paths(self) -> list[str]:
        return list(one_or_more(self.path or []))

    @field_validator("path", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        if value in (None, "", []):
            return None
        paths = TypeAdapter(Locations, config=Section.model_config).validate_python(value)
        return paths[0] if len(paths) == 1 else paths

    @field_validator("crs")
    @classmethod
    def _known_crs(cls, crs: str | None) -> str | None:
        if crs is not None:
            to_degrees(crs)
        return crs

    @field_validator("id_from_path")
    @classmethod
    def _known_rule(cls, rule: str | None) -> str | None:
        if rule is not None and rule not in {"file", "folder"} and "(" not in rule:
            raise ValueError("use file, folder, or a regular expression with brackets around the id")
        return rule if rule is None or rule in {"file", "folder"} else check_pattern(rule)

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.live == (self.path is not None):
            raise ValueError("give either path, or live: true for rows that `wayline collect` receives")
        if self.id_from_path and (self.live or self.columns.keys() & {"object_id", "vehicle_id"}):
            raise ValueError("id_from_path is for files, and goes in place of a column of ids")
        return self
