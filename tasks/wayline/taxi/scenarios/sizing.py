"""The search for the smallest fleet that serves a share of the requests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

MAX_TRIALS = 24
LEAST_UNSERVED = 1e-4
LUCK = 0.02


@dataclass(frozen=True)
class Search:
    first_pair: tuple[float, float]
    """In proportion to the guess."""
    growth: tuple[float, float]
    close: float
    """It ends when a fleet meets the target, and one that is at most this much smaller misses it."""


FROM_AFAR = Search((0.8, 1.0), (1.35, 1.8), 0.02)
FROM_NEAR = Search((0.95, 1.05), (1.1, 1.35), 0.14)
"""For the same question under slightly other conditions, whose answer is then interpolated."""


def answer(served: Mapping[int, float], target: float, least: int = 1) -> int | None:
    return min((taxis for taxis, share in served.items() if share >= target and taxis >= least), default=None)


def beyond_luck(found: int, with_other_seeds: Sequence[int | None]) -> int:
    """Where service hardly grows with the fleet, one seed can reach the target early. Then all others need more."""
    usual = min((taxis for taxis in with_other_seeds if taxis), default=found)
    return usual if usual - found > max(LUCK * found, 1) else found


def interpolated(served: Mapping[int, float], target: float) -> int | None:
    """Where the target is met, between the answer and the next smaller fleet that was tried."""
    enough = answer(served, target)
    short = max((taxis for taxis in served if taxis < (enough or 0)), default=0)
    return math.ceil(_crossing(served, target, short, enough)) if enough and short else enough


def next_trials(
    served: Mapping[int, float], target: float, guess: int, most: int, search: Search = FROM_AFAR, least: int = 1
) -> list[int]:
    """Up to two fleets to simulate side by side, given the share that each has served so far. None at the end."""
    enough = answer(served, target, least)
    short = max((taxis for taxis in served if taxis < (enough or math.inf)), default=0)
    if len(served) >= MAX_TRIALS or enough == least or (enough and enough - short <= max(search.close * enough, 1)):
        return []
    if not served:
        wanted = [guess * share for share in search.first_pair]
    elif not enough:
        wanted = [math.ceil(short * growth) for growth in search.growth]
    elif not short:
        wanted = [enough / growth for growth in search.growth]
    else:
        middle = _crossing(served, target, short, enough)
        reach = max(0.45 * search.close * middle, (enough - short) / (12 if served[enough] < 1 else 5))
        middle = min(max(middle, short + 1.5 * reach), enough - 1.5 * reach)
        wanted = [middle - reach, middle + reach]
    low, high = short + 1, enough - 1 if enough else most
    return sorted({int(np.clip(round(taxis), low, high)) for taxis in wanted}) if low <= high else []


def _crossing(served: Mapping[int, float], target: float, short: int, enough: int) -> float:
    """The unserved share falls with the fleet at a rate between a steady and an exponential one."""
    few, aim, many = (max(1 - share, LEAST_UNSERVED) ** 0.5 for share in (served[short], target, served[enough]))
    return short + (enough - short) * ((few - aim) / (few - many) if few > many else 0.5)
