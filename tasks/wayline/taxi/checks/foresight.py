"""The part of the audit that looks for taxis which acted on requests that had not been made."""

import pandas as pd
import pyarrow as pa

LEAST_MOVES = 10


def foreseen(rides: pa.Table, legs: pa.Table) -> int:
    """Drives to a pickup that began before its request, and idle drives to the very place of a request to come.

    The second happens by chance too, so it counts only if most idle drives to a place without a past request do it.
    """
    asked = rides.select(["taxi_id", "request_time", "pickup_time", "pickup_lon", "pickup_lat"]).to_pandas()
    driven = legs.select(["taxi_id", "purpose", "diverted", "start_time", "end_time", "to_lon", "to_lat"]).to_pandas()
    driven = driven[~driven["diverted"]]
    first = asked.groupby(["taxi_id", "pickup_time"])["request_time"].min()
    fetching = driven[driven["purpose"] == "pickup"].join(first, on=["taxi_id", "end_time"])
    first = asked.groupby(["pickup_lon", "pickup_lat"])["request_time"].min()
    idle = driven[driven["purpose"] == "rebalance"].join(first, on=["to_lon", "to_lat"])
    idle = idle[~(idle["request_time"] <= idle["start_time"])].drop_duplicates(["to_lon", "to_lat"])
    hits = int(idle["request_time"].count())
    early = int((fetching["request_time"] - fetching["start_time"]).gt(pd.Timedelta(1, "ms")).sum())
    return early + hits * (hits >= LEAST_MOVES and 2 * hits > len(idle))
