"""Which stop radius suits a network, from where its buses really stand."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats
from wayline.transit.context.traces import Traces
from wayline.transit.reference.network import Network

REACH_M, BACKGROUND_FROM_M = 100, 60
FEWEST_STANDS = 30


def stand_distances(traces: Traces, pings: pa.Table, network: Network) -> pa.Table:
    """How many stands begin at each whole number of metres from the nearest stop along the trip."""
    patterns, stands = (
        network.patterns,
        keys.flags(pc.equal(pings["motion"][: len(traces.rows)].cast(pa.string()), "stop")),
    )
    stands[traces.edges[:-1]] = False
    pattern = traces.pattern[keys.run_numbers(traces.edges)]
    rows = np.flatnonzero(stands & ~np.roll(stands, 1) & ~np.isnan(traces.match.along_m))
    scale = keys.run_numbers(patterns.start) * 1e7 + patterns.along_m
    after = np.searchsorted(scale, pattern[rows] * 1e7 + traces.match.along_m[rows])
    calls = np.clip([after - 1, after], patterns.start[pattern[rows]], patterns.start[pattern[rows] + 1] - 1)
    away_m = np.linalg.norm(patterns.points[calls] - traces.points[rows], axis=2).min(axis=0, initial=REACH_M)
    return pa.table(
        {"metres": np.arange(REACH_M), "stands": np.bincount(away_m.astype(int), minlength=REACH_M)[:REACH_M]}
    )


def suggest_radius(stands: Floats) -> dict[str, int | None]:
    """Buses stand in traffic at any distance from a stop. The stands above that level are the ones at stops."""
    level = stands[BACKGROUND_FROM_M:].mean()
    at_stops = np.cumsum(stands[:BACKGROUND_FROM_M] - level)
    total = at_stops.max()
    if total < FEWEST_STANDS:
        return {"stands": max(round(total), 0), "median_m": None, "suggested_radius_m": None}
    median, most = (int(np.argmax(at_stops >= share * total)) + 1 for share in (0.5, 0.95))
    return {"stands": round(total), "median_m": median, "suggested_radius_m": most}
