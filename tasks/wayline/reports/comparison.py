"""Whether a measure differs between two sets of dates by more than it does from day to day.

Visits of one day share its weather and its traffic, so the day is the unit. Each day's value is fitted by its day type
and by the set that it is in, by least squares weighted with its observations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

from wayline.reports.day import SHARE

MIN_DAYS = 3
MIN_OBSERVATIONS = 30
"""Each set needs as many of both, on day types that the other has too."""
FALSE_DISCOVERIES = 0.05
"""The share of the changes named among those that are compared together that may be chance."""
DAYS = "days"
"""A column of ones, for a measure that is a count for each day."""


@dataclass(frozen=True)
class Measure:
    name: str
    unit: str
    total: str | Callable[[Any], Any]
    count: str
    """Both name columns that add up over days. The value is `total` over `count`, or what `total` makes of the sums."""
    least: float
    """A smaller difference is not worth naming, however sure it is."""
    better: Literal["higher", "lower", "nearer zero"] | None = None
    bounds: Callable[[Any], tuple[Any, Any]] | None = None
    """The least and the most that the value may be, from the same sums."""
    observation: str = "observation"
    """What `count` counts."""

    def of(self, sums: Any) -> Any:
        """For a table of sums. NaN where there is nothing to measure."""
        value = self.total(sums) if callable(self.total) else sums[self.total] / sums[self.count]
        return value.where(np.isfinite(value) & (sums[self.count] > 0))

    def between(self, sums: Any) -> tuple[Any, Any]:
        """NaN where it has no bounds."""
        value = self.of(sums)
        low, high = self.bounds(sums) if self.bounds else (np.nan, np.nan)
        return np.minimum(low, value), np.maximum(high, value)


@dataclass(frozen=True)
class Change:
    key: Any
    measure: Measure
    now: float
    before: float
    """Each over all of its set's observations."""
    count: float
    """The observations behind `now`."""
    difference: float
    """Like for like: between days of the same type. NaN with too few days or observations."""
    margin: float
    """Half the width of its 95% interval."""
    is_change: bool
    low: float = np.nan
    high: float = np.nan
    """The bounds of `now`."""
    low_before: float = np.nan
    high_before: float = np.nan
    is_open: bool = False
    """Whether they overlap those of `before`, so that the difference may lie in what the data does not show."""

    @property
    def is_judged(self) -> bool:
        return not np.isnan(self.difference)

    @property
    def has_moved(self) -> bool:
        return abs(self.difference) > max(self.margin, self.measure.least)

    @property
    def is_possible(self) -> bool:
        """Whether it would be a change, were it the only comparison made."""
        return self.has_moved and not (self.is_change or self.is_open)

    @property
    def direction(self) -> str:
        if self.measure.better is None:
            return "higher" if self.difference > 0 else "lower"
        gain = {
            "higher": self.difference,
            "lower": -self.difference,
            "nearer zero": abs(self.before) - abs(self.before + self.difference),
        }
        return "better" if gain[self.measure.better] > 0 else "worse"


def compare(daily: pd.DataFrame, key: str, measures: Sequence[Measure]) -> list[Change]:
    """`daily` has `key`, `date`, `day_type`, `is_now` and the measures' columns. Each key of now gets all."""
    days = daily.groupby([key, "is_now", "day_type", "date"]).sum(numeric_only=True).reset_index().assign(**{DAYS: 1})
    now, before = (days[days["is_now"] == side].groupby(key).sum(numeric_only=True) for side in (True, False))
    tables, fits = [], _fit(days, key, measures)
    for number, measure in enumerate(measures):
        values = {"now": measure.of(now), "before": measure.of(before), "count": now[measure.count]}
        values["low"], values["high"] = measure.between(now)
        values["low_before"], values["high_before"] = measure.between(before)
        table = pd.DataFrame(values | {"number": number, "least": measure.least}, now.index)
        tables.append(table.assign(measure=[measure] * len(table)))
    found = pd.concat(tables).rename_axis("key").reset_index().join(fits, ["number", "key"])
    found["is_open"] = (found["low"] <= found["high_before"]) & (found["high"] >= found["low_before"])
    judged, found["is_change"] = found["p"].notna(), False
    if judged.any():
        is_sure = stats.false_discovery_control(found.loc[judged, "p"].to_numpy(float)) <= FALSE_DISCOVERIES
        found.loc[judged, "is_change"] = is_sure & (found["difference"].abs() >= found["least"])[judged]
        found["is_change"] &= ~found["is_open"]
    return [Change(**row) for row in found.drop(columns=["p", "least", "number"]).to_dict("records")]


def _fit(days: pd.DataFrame, key: str, measures: Sequence[Measure]) -> pd.DataFrame:
    """`difference`, `margin` and `p` for each measure, by its number, and each key that can be judged."""
    common = {"key": days[key], "day_type": days["day_type"], "x": days["is_now"].astype(float)}
    rows = pd.concat(
        pd.DataFrame(common | {"number": number, "y": measure.of(days), "w": days[measure.count]}).assign(
            is_share=measure.unit == SHARE, is_count=measure.count == DAYS
        )
        for number, measure in enumerate(measures)
    ).reset_index(drop=True)
    each = ["number", "key"]
    rows = rows[rows["y"].notna()]
    rows = rows[rows.groupby([*each, "day_type"])["x"].transform("nunique") == 2]
    side = rows.groupby([*each, "x"])["w"]
    enough = (side.transform("size") >= MIN_DAYS) & ((side.transform("sum") >= MIN_OBSERVATIONS) | rows["is_count"])
    rows = rows[enough.groupby([rows["number"], rows["key"]]).transform("all").astype(bool)]

    types, w = [rows["number"], rows["key"], rows["day_type"]], rows["w"]
    x, y = (
        rows[name] - (w * rows[name]).groupby(types).transform("sum") / w.groupby(types).transform("sum")
        for name in "xy"
    )
    fitted = rows.assign(xx=w * x * x, xy=w * x * y, yy=w * y * y, wy=w * rows["y"]).groupby(each)
    sums, kinds = fitted[["xx", "xy", "yy", "w", "wy"]].sum(), fitted[["is_share", "is_count"]].first()
    freedom = fitted.size() - fitted["day_type"].nunique() - 1
    difference = sums["xy"] / sums["xx"]
    variance = (sums["yy"] - difference * sums["xy"]) / freedom
    # A few days may agree by chance, but shares and counts never vary less than independent events would make them.
    mean = sums["wy"] / sums["w"]
    least = np.select([kinds["is_share"].astype(bool), kinds["is_count"].astype(bool)], [mean * (1 - mean), mean], 0)
    error = np.sqrt(np.maximum(variance, least).clip(lower=1e-12) / sums["xx"])
    return pd.DataFrame(
        {
            "difference": difference,
            "margin": stats.t.ppf(0.975, freedom) * error,
            "p": pd.Series(2 * stats.t.sf((difference / error).abs(), freedom), sums.index),
        },
        dtype=float,
    )
