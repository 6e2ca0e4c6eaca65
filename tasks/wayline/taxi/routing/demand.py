"""What a date's scenarios are made from, and the fleet that its trips need without pooling."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.roads.path_cover import fewest_vehicles
from wayline.roads.router import Router
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.spots import ENTRY, EXIT, FROM_ENTRY_S, TO_EXIT_S
from wayline.taxi.ingest.layout import ENDS, PLACES
from wayline.taxi.routing.calibration import TravelFactors, seconds
from wayline.taxi.scenarios.simulation import places_of

OF_TRIPS = ["object_id", "request_time", "passengers", *PLACES, *(f"{end}_zone" for end in ENDS), "extra"]
UNPLACED = ("missing_position", "impossible_position", "unknown_zone", "ends_before_start")
"""The rejects of cleaning that are trips of the date all the same, and so part of its demand."""
OF_ROADS = ["trip_id", "request_time", *PLACES, "free_flow_s", "direct_m"]


def rows_hash(rows: pa.Table, columns: Sequence[str]) -> str:
    """Of these columns, in any order of the rows."""
    hashes = pd.util.hash_pandas_object(rows.select(columns).to_pandas(), index=False).to_numpy()
    return hashlib.sha256(np.sort(hashes).tobytes()).hexdigest()


def minimum_fleet(trips: pa.Table, router: Router, factors: TravelFactors) -> int:
    """Each party has a taxi to itself from its request, and boards at once. Empty drives are timed on the matrix."""
    pickups, dropoffs = (places_of(trips, end) for end in ENDS)
    matrix = TravelMatrix(router, np.concatenate([pickups, dropoffs]))
    first, last = np.split(matrix.cover(np.concatenate([pickups, dropoffs])), 2)
    asked_s = seconds(trips["request_time"])
    arrived_s = asked_s + keys.floats(trips["free_flow_s"]) * factors.at(asked_s)
    factor = factors.at(arrived_s)
    return fewest_vehicles(
        asked_s - first[:, FROM_ENTRY_S] * factors.at(asked_s),
        arrived_s + last[:, TO_EXIT_S] * factor,
        first[:, ENTRY].astype(np.int64),
        last[:, EXIT].astype(np.int64),
        matrix.seconds_to,
        factor,
    )
