"""The `source` section of a dataset file."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from wayline.datasets.values import Section, Texts, one_or_more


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
    path: str | None = None
    live: bool = False
    """The rows come from `wayline collect` instead of files."""
    columns: dict[str, str] = {}
    keep_columns: Texts = []
    ignore_offset: bool = False
    period: Period | None = None
    time_format: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.live == (self.path is not None):
            raise ValueError("give either path, or live: true for rows that `wayline collect` receives")
        return self
