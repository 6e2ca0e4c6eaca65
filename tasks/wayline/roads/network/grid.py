"""Finds the segment nearest to a place, in a grid of square cells."""

import numpy as np

from wayline.geodesy import EARTH_RADIUS_M, Floats, Ints
from wayline.machine.compiled import compiled_lean
from wayline.roads.network.arrays import ACROSS, CELL_M, EAST_M, LAT, LON, NORTH_M, SOUTH, STREET, UP, WEST

FINEST_M, MOST_CELLS = 40.0, 4_000_000
MOST_RINGS = 26
CLEAR_M = 0.25
"""Where another street is less than this much farther than the nearest, OSRM may choose either."""


def grid_of(points: Floats) -> tuple[Floats, Ints, Ints]:
    """The frame, the points by cell, and the bounds of the cells."""
    corner, north_m = points[:, :2].min(axis=0), np.radians(EARTH_RADIUS_M)
    scale = north_m * np.array([np.cos(np.radians(points[:, LAT].mean())), 1])
    metres = (points[:, :2] - corner) * scale
    cell_m = max(FINEST_M, np.sqrt(metres.max(axis=0).prod() / MOST_CELLS))
    cells = (metres // cell_m).astype(np.int64)
    (across, up), firsts = cells.max(axis=0) + 1, np.flatnonzero(np.diff(points[:, STREET]) == 0)
    low, size = np.minimum(cells[firsts], cells[firsts + 1]), np.abs(cells[firsts] - cells[firsts + 1]) + 1
    segment = np.repeat(np.arange(len(firsts)), counts := size.prod(axis=1))
    row, column = np.divmod(np.arange(len(segment)) - (np.cumsum(counts) - counts)[segment], size[segment, 0])
    cell = (low[segment, 1] + row) * across + low[segment, 0] + column
    order = np.argsort(cell, kind="stable")
    frame = np.array([*corner, *scale, cell_m, across, up])
    return frame, firsts[segment[order]], np.searchsorted(cell[order], np.arange(across * up + 1))


@compiled_lean
def nearest_segment(
    points: Floats, frame: Floats, cell_points: Ints, cell_bounds: Ints, lon: float, lat: float
) -> tuple[int, float, bool]:
    """Its first point, or -1 if all are far. Then the share of it before the place, and whether it is in the clear."""
    x, y, cell_m = (lon - frame[WEST]) * frame[EAST_M], (lat - frame[SOUTH]) * frame[NORTH_M], frame[CELL_M]
    if not abs(x) + abs(y) < 1e8:
        return -1, 0.0, False
    column, row, across, up = int(x // cell_m), int(y // cell_m), int(frame[ACROSS]), int(frame[UP])
    edge_m = min(x % cell_m, -x % cell_m, y % cell_m, -y % cell_m)
    east_m, north_m = frame[NORTH_M] * np.cos(np.radians(lat)), frame[NORTH_M]
    best, best_share, best_m, other_m = -1, 0.0, np.inf, np.inf
    for ring in range(max(-column, column - across + 1, -row, row - up + 1, 0), MOST_RINGS):
        for j in range(max(row - ring, 0), min(row + ring + 1, up)):
            is_side = abs(j - row) < ring
            low, high = (column - ring, column + ring + 1) if is_side else (max(column - ring, 0), column + ring + 1)
            for i in range(low, min(high, across), 2 * ring if is_side else 1):
                if i < 0:
                    continue
                for at in range(cell_bounds[j * across + i], cell_bounds[j * across + i + 1]):
                    first = cell_points[at]
                    ax, ay = (points[first, LON] - lon) * east_m, (points[first, LAT] - lat) * north_m
                    dx = (points[first + 1, LON] - points[first, LON]) * east_m
                    dy = (points[first + 1, LAT] - points[first, LAT]) * north_m
                    share = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
                    metres = np.sqrt((ax + share * dx) ** 2 + (ay + share * dy) ** 2)
                    if best >= 0 and points[first, STREET] != points[best, STREET]:
                        other_m = min(other_m, max(metres, best_m))
                    if metres < best_m:
                        best, best_share, best_m = first, share, metres
        if best_m + CLEAR_M <= ring * cell_m + edge_m:
            return best, best_share, other_m > best_m + CLEAR_M
    return -1, 0.0, False
