"""What counts as a stay."""

import math
from dataclasses import dataclass
from typing import Literal

from wayline.errors import SettingsError

USUAL_GAP_MINUTES = {"published": 720.0, "robust": 5760.0}
"""The robust method judges each silence by its ends, so its limit has room for a long weekend."""


class _Usual(float):
    """A gap that the user has not chosen, and that therefore follows the method when a rule is copied with another."""


_ROBUST_GAP = _Usual(USUAL_GAP_MINUTES["robust"])


@dataclass(frozen=True)
class StayRule:
    """The method is robust, unless the convention is scikit-mobility's. `max_gap_minutes` is by default the method's.

    By the published method a stay ends at its last fix inside the radius, lasts at least `min_minutes`, and lies at
    the mean. By scikit-mobility's convention it ends at the first fix outside, lasts strictly longer, and lies at the
    median.
    """

    radius_m: float = 200
    min_minutes: float = 20
    max_gap_minutes: float | None = _ROBUST_GAP
    convention: Literal["wayline", "scikit-mobility"] = "wayline"
    method: Literal["published", "robust"] | None = None

    def __post_init__(self) -> None:
        if self.convention not in {"wayline", "scikit-mobility"}:
            raise SettingsError(f"convention is {self.convention!r}. Use 'wayline' or 'scikit-mobility'.")
        if self.method is None:
            object.__setattr__(self, "method", "robust" if self.convention == "wayline" else "published")
        if self.method not in USUAL_GAP_MINUTES:
            raise SettingsError(f"method is {self.method!r}. Use 'published' or 'robust'.")
        if self.method == "robust" and self.convention != "wayline":
            raise SettingsError("scikit-mobility's convention goes only with the published method")
        if isinstance(self.max_gap_minutes, _Usual):
            object.__setattr__(self, "max_gap_minutes", _Usual(USUAL_GAP_MINUTES[str(self.method)]))
        if not (self.radius_m > 0 and self.min_minutes >= 0 and self.max_gap_us > 0):
            raise SettingsError("radius_m and max_gap_minutes must be above 0, and min_minutes at least 0")

    @property
    def min_us(self) -> float:
        return self.min_minutes * 60e6

    @property
    def max_gap_us(self) -> float:
        return math.inf if self.max_gap_minutes is None else self.max_gap_minutes * 60e6

    @property
    def slack_m(self) -> float:
        """How much of the distance between two stays can take no time. scikit-mobility's end where the next begins."""
        return 2 * self.radius_m if self.convention == "wayline" else math.inf
