"""The fewest vehicles that can make some trips one after another, each at its time (Vazifeh et al. 2018).

That is the number of trips less the largest matching of each trip to one that a vehicle can make before it. The pairs
are too many to list, so the search for the matching (Pothen and Fan's) tries them as it goes.
"""

import numpy as np
from numpy.typing import NDArray

from wayline.compiled import compiled, compiled_lean
from wayline.geodesy import Floats, Ints

POOLING_EXPONENT = 0.89


def fewest_vehicles(
    start_s: Floats, end_s: Floats, origin: Ints, destination: Ints, seconds_to: NDArray[np.float32], factor: Floats
) -> int:
    """The drive from trip i to trip j takes `factor[i] * seconds_to[origin[j], destination[i]]`."""
    end_s = np.maximum(end_s, start_s + 1)
    by_start, by_end = np.argsort(start_s, kind="stable"), np.argsort(end_s, kind="stable")
    ended = np.searchsorted(end_s[by_end], start_s[by_start], "right")
    before = np.column_stack([end_s, factor, destination])[by_end]
    return len(start_s) - _matched(start_s[by_start], origin[by_start], ended, before, seconds_to)


def pooled_guess(fewest: int) -> int:
    """A rule of thumb for a fleet that pools, which gains the more the denser the trips are."""
    return max(round(fewest**POOLING_EXPONENT), 1)


@compiled
def _matched(start_s: Floats, origin: Ints, ended: Ints, before: Floats, seconds_to: NDArray[np.float32]) -> int:
    """Earlier trips are numbered from 1 here, so that 0 can stand for none."""
    count = len(start_s)
    follower, is_matched, has_looked = np.full(count + 1, -1), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    free, path, taken = np.arange(count + 1), np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    total, gained = 0, 1
    while gained:
        unseen, gained, is_first = np.arange(count + 1), 0, total == 0
        for root in np.flatnonzero(~is_matched):
            depth, path[0], taken[0] = 0, root, ended[root] + 1
            while depth >= 0:
                trip, found = path[depth], 0
                if not has_looked[trip]:  # The free ones only get fewer.
                    found = _latest(free, ended[trip], before, start_s[trip], seconds_to[origin[trip]])
                    has_looked[trip] = found == 0
                if found:
                    taken[depth], free[found], is_matched[root], gained = found, found - 1, True, gained + 1
                    for step in range(depth + 1):
                        follower[taken[step]] = path[step]
                    break
                if not is_first:
                    found = _latest(unseen, taken[depth] - 1, before, start_s[trip], seconds_to[origin[trip]])
                if found:
                    taken[depth], unseen[found], depth = found, found - 1, depth + 1
                    path[depth], taken[depth] = follower[found], ended[follower[found]] + 1
                else:
                    depth -= 1
        total += gained
    return total


@compiled_lean
def _latest(left: Ints, at: int, before: Floats, start_s: float, seconds_from: NDArray[np.float32]) -> int:
    """The last trip up to `at` after which a vehicle comes in time. `left[i]` leads to one that is still left."""
    while at:
        if left[at] != at:
            left[at] = left[left[at]]
            at = left[at]
        elif before[at - 1, 0] + before[at - 1, 1] * seconds_from[int(before[at - 1, 2])] <= start_s:
            break
        else:
            at -= 1
    return at
