"""When a feed was heard."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints

OUTAGE_S = 3600
"""A feed without a ping for longer than this was not listening."""
SHORTEST_OUTAGE_S, SILENT_INTERVALS, FEWEST_VEHICLES = 600, 2.5, 5
"""Nor was one in which so many vehicles fall silent together for both that long, and as many then report again."""


@dataclass(frozen=True, eq=False)
class Coverage:
    edges_s: Floats
    """Where each period begins and ends, in turn. All times here are epoch seconds."""

    @classmethod
    def of(cls, minutes: pa.Table, interval_s: float, clock_s: float = 0.0) -> Self:
        """From the `vehicles` heard in each `minute`, by a clock that is `clock_s` late."""
        distinct, rows = np.unique(keys.integers(minutes["minute"]), return_inverse=True)
        seconds, heard = (
            60.0 * distinct - clock_s,
            np.r_[0, np.bincount(rows, keys.floats(minutes["vehicles"])).cumsum()],
        )
        own, round_s = np.arange(len(seconds)), max(interval_s, 1.0)
        before = heard[own + 1] - heard[np.searchsorted(seconds, seconds - round_s, "right")]
        after = heard[np.searchsorted(seconds, seconds + round_s)] - heard[own]
        silence_s = np.diff(seconds, prepend=-np.inf)
        is_sudden = np.minimum(np.roll(before, 1), after) >= FEWEST_VEHICLES
        opens = silence_s > np.where(is_sudden, max(SHORTEST_OUTAGE_S, SILENT_INTERVALS * interval_s), OUTAGE_S)
        return cls(np.stack([seconds[opens], seconds[np.roll(opens, -1)] + 60], axis=1).ravel())

    def covers(self, seconds: Ints) -> Flags:
        return np.searchsorted(self.edges_s, seconds, "right") % 2 == 1

    def spans(self, seconds: Ints | Floats) -> Flags:
        """Whether each lies between the first ping and the last, in an outage or not."""
        return (seconds >= self.edges_s.min(initial=np.inf)) & (seconds < self.edges_s.max(initial=-np.inf))

    def share(self, start_s: Floats, end_s: Floats) -> Floats:
        so_far_s = (np.diff(self.edges_s, prepend=0) * (np.arange(len(self.edges_s)) % 2)).cumsum()
        covered_s = np.interp(end_s + 1, self.edges_s, so_far_s) - np.interp(start_s, self.edges_s, so_far_s)
        return covered_s / (end_s + 1 - start_s)
