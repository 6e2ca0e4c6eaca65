"""The fewest vehicles that can make some trips one after another, each at its time (Vazifeh et al. 2018).

That is the number of trips less the largest matching of each trip to one that a vehicle can make before it. The pairs
are too many to list, so a breadth-first search from all the unmatched trips at once tries them as it goes.
"""

import numpy as np
from numpy.typing import NDArray

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import compiled, compiled_lean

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
    follower, leader, has_looked = np.full(count + 1, -1), np.zeros(count, np.int64), np.zeros(count, np.bool_)
    free, reached_by = np.arange(count + 1), np.empty(count + 1, np.int64)
    queue, root_of = np.empty(count, np.int64), np.empty(count, np.int64)
    total, gained = 0, 1
    while gained:
        unseen, head, tail, gained = np.arange(count + 1), 0, 0, 0
        for trip in range(count):
            if not leader[trip]:
                queue[tail], root_of[trip], tail = trip, trip, tail + 1
        while head < tail:
            trip, head, found = queue[head], head + 1, 0
            if leader[root_of[trip]]:
                continue
            if not has_looked[trip]:  # The free ones only get fewer.
                found = _latest(free, ended[trip], before, start_s[trip], seconds_to[origin[trip]])
                has_looked[trip] = found == 0
            if found:
                free[found], reached_by[found], gained = found - 1, trip, gained + 1
                while found:
                    trip = reached_by[found]
                    follower[found], leader[trip], found = trip, found, leader[trip]
            elif total:
                found = _latest(unseen, ended[trip], before, start_s[trip], seconds_to[origin[trip]])
                while found:
                    unseen[found], reached_by[found] = found - 1, trip
                    queue[tail], root_of[follower[found]], tail = follower[found], root_of[trip], tail + 1
                    found = _latest(unseen, found - 1, before, start_s[trip], seconds_to[origin[trip]])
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
