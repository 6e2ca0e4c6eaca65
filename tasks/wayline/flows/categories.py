"""Categories label local times: weekday or weekend, part of the day, holiday."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from wayline import keys
from wayline.errors import SettingsError
from wayline.flows.settings import LABEL_SEPARATOR, CategorySettings, Unit
from wayline.geodesy import Ints

OTHER = "other"
_DAY_S = 86_400


@dataclass(frozen=True)
class Category:
    """`function` takes an Arrow array of local times without a zone, and gives a label for each; null is `other`."""

    name: str
    function: Callable[[pa.Array], Any]

    @classmethod
    def from_settings(cls, name: str, settings: CategorySettings) -> Self:
        return cls(name, _Spans(settings.of, tuple(settings.intervals()), settings.default or OTHER))

    @classmethod
    def from_spans(cls, name: str, of: Unit, spans: Mapping[str, Any]) -> Self:
        """Each label has a list of values, a range as {"from": ..., "to": ...}, or "default"."""
        try:
            return cls.from_settings(name, CategorySettings(of=of, spans=dict(spans)))
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise SettingsError(f"category {name!r}: {problem}.") from None

    def labels(self, local: pa.Array) -> pa.Array:
        given = self.function(local)
        if not hasattr(given, "__len__") or isinstance(given, str) or len(given) != len(local):
            raise SettingsError(f"category {self.name!r} must give one label for each time in the array it is given.")
        if isinstance(given, pa.ChunkedArray):
            given = given.combine_chunks()
        labels = (given if isinstance(given, pa.Array) else pa.array(given, from_pandas=True)).cast(pa.string())
        if not isinstance(self.function, _Spans) and pc.match_substring(labels, LABEL_SEPARATOR).true_count:
            raise SettingsError(f"category {self.name!r} gives a label that contains {LABEL_SEPARATOR!r}. Rename it.")
        return labels.fill_null(OTHER)


@dataclass(frozen=True)
class _Spans:
    unit: Unit
    intervals: tuple[tuple[str, int, int], ...]
    default: str

    def __call__(self, local: pa.Array) -> pa.Array:
        """Labels change only at the ends of spans, so each stretch between two ends is decided once."""
        ends = sorted({end for _, *both in self.intervals for end in both})
        names = [self._label(value) for value in (min(ends, default=0) - 1, *ends)]
        return keys.labels(np.searchsorted(ends, _part(self.unit, local), side="right"), names)

    def _label(self, value: int) -> str:
        for label, start, end in self.intervals:
            if (start <= value < end) if start < end else (value >= start or value < end):
                return label
        return self.default


def _part(unit: Unit, local: pa.Array) -> Ints:
    if unit in ("day", "month"):
        return keys.integers(pc.day(local) if unit == "day" else pc.month(local))
    days, second = np.divmod(keys.integers(local) // keys.MICROSECONDS, _DAY_S)
    if unit == "weekday":
        return (days + 3) % 7 + 1
    return days if unit == "date" else second // 3600 if unit == "hour" else second
