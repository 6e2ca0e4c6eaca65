"""The search for the smallest fleet that serves a share of the requests."""

import math
from collections.abc import Mapping

import numpy as np

CLOSE = 0.02
"""The search ends when a fleet meets the target, and one that is at most this much smaller misses it."""
MAX_TRIALS = 24
FIRST_PAIR, GROWTH = (0.8, 1.0), (1.35, 1.8)
LEAST_UNSERVED = 1e-4


def answer(served: Mapping[int, float], target: float) -> int | None:
    return min((taxis for taxis, share in served.items() if share >= target), default=None)


def next_trials(served: Mapping[int, float], target: float, guess: int, most: int) -> list[int]:
    """Up to two fleets to simulate side by side, given the share that each has served so far. None at the end."""
    enough = answer(served, target)
    short = max((taxis for taxis in served if taxis < (enough or math.inf)), default=0)
    if len(served) >= MAX_TRIALS or (enough and enough - short <= max(CLOSE * enough, 1)):
        return []
    if not served:
        wanted = [guess * share for share in FIRST_PAIR]
    elif not enough:
        wanted = [math.ceil(short * growth) for growth in GROWTH]
    elif not short:
        wanted = [enough / growth for growth in GROWTH]
    else:
        # The unserved share falls with the fleet at a rate between a steady and an exponential one.
        few, aim, many = (max(1 - share, LEAST_UNSERVED) ** 0.5 for share in (served[short], target, served[enough]))
        middle = short + (enough - short) * ((few - aim) / (few - many) if few > many else 0.5)
        reach = max(0.45 * CLOSE * middle, (enough - short) / (12 if served[enough] < 1 else 5))
        middle = min(max(middle, short + 1.5 * reach), enough - 1.5 * reach)
        wanted = [middle - reach, middle + reach]
    low, high = short + 1, enough - 1 if enough else most
    return sorted({int(np.clip(round(taxis), low, high)) for taxis in wanted}) if low <= high else []
