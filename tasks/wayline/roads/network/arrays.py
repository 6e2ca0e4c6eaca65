"""The arrays of a network, and their columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayline.geodesy import Floats, Ints

LON, LAT, ALONG_M, STREET = range(4)
"""Of points."""
SECONDS_PER_M, COST_PER_M, MARK_M, LENGTH_M, IS_OPEN = range(5)
"""Of links. `MARK_M` counts from the link's own start. An open link can be driven, and is part of the main network."""
TO, COST, TENTHS, IS_DOUBTFUL = range(4)
"""Of turns. A doubtful one begins a restriction that spans several ways, which only OSRM can judge."""
WEST, SOUTH, EAST_M, NORTH_M, CELL_M, ACROSS, UP = range(7)
"""Of the frame: its corner, the metres in a degree, and the size and the numbers of its cells."""
COST_OF_WEIGHT = 2560
"""OSRM takes the way of least weight. A cost is that weight in these units, less the tenths of a second that the way
takes. So of two ways that OSRM cannot tell apart, the slower is chosen."""


class Network(NamedTuple):
    points: Floats
    point_bounds: Ints
    """Street s has the points from `point_bounds[s]` up to the next street's."""
    links: Floats
    turns: NDArray[np.int32]
    turn_bounds: Ints
    landmarks: NDArray[np.int32]
    """For each link, the cost from each of some far links, and minus the cost to each. No column rises by more from
    one link to another than the cost between them (Goldberg and Harrelson 2005)."""
    frame: Floats
    cell_points: Ints
    """The first points of the segments that touch each cell of the frame."""
    cell_bounds: Ints
