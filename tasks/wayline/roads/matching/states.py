"""What the matching kernel keeps of fixes and links, and the places on links that each fix may have been taken at."""

import numpy as np

from wayline.machine.compiled import compiled_lean
from wayline.roads.matching.road_map import Graph, Records
from wayline.roads.network.arrays import ACROSS, ALONG_M, CELL_M, EAST_M, LAT, LON, NORTH_M, SOUTH, STREET, UP, WEST

OFF_NETWORK, STRAY = -1, -2
FIX = np.dtype([(name, float) for name in ("time_s", "lon", "lat", "error_m")] + [("is_first", np.int64)])
"""`error_m` is the standard deviation in each direction. No way leads to a fix that `is_first`."""
MATCH = np.dtype([("at", np.int64), ("is_first", np.int64), ("along_m", float), ("aside_m", float)])
"""Of a fix: its link's place in the path, or `OFF_NETWORK` or `STRAY`; whether a piece of the path begins with it; and
where it is on the link and beside it."""
STATE = np.dtype(
    [
        *((name, float) for name in ("cost", "along_m", "aside_m", "miss")),
        *((name, np.int32) for name in ("link", "fix", "before", "way", "way_stop", "is_first")),
    ],
    align=True,
)
"""`miss` is the cost of its distance from the fix. A state for a stray fix is a copy that names the earlier `fix`. It
comes from the state `before`, over the links `way:way_stop` in a list, backwards."""
NOTE = np.dtype(
    [("cost", float), ("seconds", np.float32), ("metres", np.float32)]
    + [(name, np.int32) for name in ("search", "came_from", "source", "fix", "state")]
)
"""On a link: the best way to its start, if it is of the present `search`, and its `state`, if of the present `fix`."""
MOST_STATES = 1000
REACH_ERRORS, LEAST_REACH_M = 5.0, 50.0
TAILS = 15.0
"""The error of a fix has Student's distribution with so many degrees of freedom."""


@compiled_lean
def add_states(graph: Graph, fixes: Records, i: int, notes: Records, states: Records, first: int) -> int:
    """Adds a state for the nearest place of each link within reach, and returns the end of those."""
    points, frame, fix, stop = graph.points, graph.frame, fixes[i], first
    reach_m, cell_m = max(REACH_ERRORS * fix.error_m, LEAST_REACH_M), frame[CELL_M]
    east_m, north_m = frame[NORTH_M] * np.cos(np.radians(fix.lat)), frame[NORTH_M]
    x, y, wide_m = (fix.lon - frame[WEST]) * frame[EAST_M], (fix.lat - frame[SOUTH]) * north_m, reach_m / east_m
    left, right = (x - wide_m * frame[EAST_M]) // cell_m, (x + wide_m * frame[EAST_M]) // cell_m + 1
    left, right = min(max(left, 0), frame[ACROSS]), min(max(right, 0), frame[ACROSS])
    for row in range(int(max((y - reach_m) // cell_m, 0)), int(min((y + reach_m) // cell_m + 1, frame[UP]))):
        cell = row * int(frame[ACROSS])
        for at in range(graph.cell_bounds[cell + int(left)], graph.cell_bounds[cell + int(right)]):
            point = graph.cell_points[at]
            ax, ay = (points[point, LON] - fix.lon) * east_m, (points[point, LAT] - fix.lat) * north_m
            dx = (points[point + 1, LON] - points[point, LON]) * east_m
            dy = (points[point + 1, LAT] - points[point, LAT]) * north_m
            share = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
            squared = (ax + share * dx) ** 2 + (ay + share * dy) ** 2
            if squared > reach_m * reach_m:
                continue
            note = notes[int(points[point, STREET])]
            if note.fix != i + 1:
                if stop - first == MOST_STATES:
                    continue
                note.fix, note.state, states[stop].miss = i + 1, stop, np.inf
                stop += 1
            state = states[note.state]
            if squared < state.miss:
                state.miss, state.link = squared, int(points[point, STREET])
                state.along_m = points[point, ALONG_M] + share * (points[point + 1, ALONG_M] - points[point, ALONG_M])
                state.aside_m = np.copysign(np.sqrt(squared), ax * dy - ay * dx)
    for state in states[first:stop]:
        state.cost, state.fix = np.inf, i
        state.miss = (TAILS + 1) / 2 * np.log1p(state.miss / (TAILS * fix.error_m**2))
    return stop
