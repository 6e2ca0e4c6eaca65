"""A *spot* places a point between two anchors of a matrix: that at which a taxi leaves its street, and that at which a
taxi enters it, each with the seconds to or from there. It is the first four columns of a row."""

import numpy as np
from numpy.typing import NDArray

from wayline.geodesy import Floats
from wayline.machine.compiled import compiled, compiled_inline

EXIT, TO_EXIT_S, ENTRY, FROM_ENTRY_S = range(4)
SPOT = 4

type Seconds = NDArray[np.float32]


@compiled_inline
def between_s(seconds_to: Seconds, origins: Floats, i: int, destinations: Floats, j: int) -> float:
    ahead_s = destinations[j, FROM_ENTRY_S] - origins[i, FROM_ENTRY_S]
    if origins[i, EXIT] == destinations[j, EXIT] and origins[i, ENTRY] == destinations[j, ENTRY] and ahead_s >= 0:
        return ahead_s
    across_s = seconds_to[int(destinations[j, ENTRY]), int(origins[i, EXIT])]
    return origins[i, TO_EXIT_S] + across_s + destinations[j, FROM_ENTRY_S]


@compiled
def row_by_row_s(seconds_to: Seconds, origins: Floats, destinations: Floats) -> Floats:
    seconds = np.empty(len(origins))
    for i in range(len(origins)):
        seconds[i] = between_s(seconds_to, origins, i, destinations, i)
    return seconds
