"""Expectations that span rows. Each sets a row against the earlier ones of its key and date, and gives it a measure.

Great Expectations then holds that measure to `max_value`, so `mostly` and a dataset's overrides work as for any other.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from wayline import keys
from wayline.datasets.values import Texts
from wayline.geodesy import distance_m


class Law(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    MEASURE: ClassVar[str]

    key: Texts
    max_value: float = 0
    mostly: float | None = None

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """Those that it reads besides the key. The first puts a key's rows in order."""

    @abstractmethod
    def measure(self, rows: pd.DataFrame) -> Any:
        """`rows` are in order. They have the `columns` as numbers, with times in seconds, and the key as index."""

    def expectation(self) -> dict[str, Any]:
        limits = self.model_dump(include={"max_value", "mostly"}, exclude_none=True)
        return {"type": "expect_column_values_to_be_between", "kwargs": {"column": self.MEASURE, **limits}}

    def measured(self, rows: pa.Table) -> pa.Table:
        """Whole keys, with the measure added. It is null for a key's first row, and for one that lacks a value."""
        frame = pd.DataFrame({name: _numbers(rows[name]) for name in self.columns})
        key = sorted({"date", *self.key})
        frame.index = rows.select(key).to_pandas().groupby(key, observed=True).ngroup()
        usable = np.flatnonzero(frame.notna().all(axis=1).to_numpy() & frame.index.notna())
        usable = usable[np.lexsort([frame[name].to_numpy()[usable] for name in reversed(self.columns)])]
        values = np.full(len(rows), np.nan)
        values[usable] = self.measure(frame.iloc[usable])
        return rows.append_column(self.MEASURE, pa.array(values.round(9), from_pandas=True))

    def on_partition(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if held := list(batches):
            yield from self.measured(pa.Table.from_batches(held)).to_batches()


class Increase(Law):
    MEASURE = "fall"
    column: str
    order_by: str

    @property
    def columns(self) -> list[str]:
        return [self.order_by, self.column]

    def measure(self, rows: pd.DataFrame) -> Any:
        return _highest_before(rows[self.column]) - rows[self.column]


class NoOverlap(Law):
    MEASURE = "overlap_s"
    start: str
    end: str

    @property
    def columns(self) -> list[str]:
        return [self.start, self.end]

    def measure(self, rows: pd.DataFrame) -> Any:
        return np.minimum(_highest_before(rows[self.end]), rows[self.end]) - rows[self.start]


class Speed(Law):
    MEASURE = "step_mps"
    max_value: float
    time: str = "time"
    lon: str = "lon"
    lat: str = "lat"
    slack_m: float = 0
    """So much of each step is put down to the error of the positions."""

    @property
    def columns(self) -> list[str]:
        return [self.time, self.lon, self.lat]

    def measure(self, rows: pd.DataFrame) -> Any:
        before = rows.groupby(level=0).shift()
        step_m = distance_m(*(side[name].to_numpy() for side in (before, rows) for name in (self.lon, self.lat)))
        return (step_m - self.slack_m).clip(0) / (rows[self.time] - before[self.time]).clip(lower=0.001)


LAWS: dict[str, type[Law]] = {
    "expect_column_values_to_increase_within_key": Increase,
    "expect_spans_to_not_overlap": NoOverlap,
    "expect_speed_to_be_at_most": Speed,
}


def _numbers(column: keys.Column) -> Any:
    if pa.types.is_timestamp(column.type):
        return column.cast(keys.INSTANT).cast(pa.int64()).to_pandas() / keys.MICROSECONDS
    return keys.floats(column)


def _highest_before(values: pd.Series) -> pd.Series:
    return values.groupby(level=0).cummax().groupby(level=0).shift()
