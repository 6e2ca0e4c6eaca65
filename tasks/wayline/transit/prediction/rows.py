"""The rows of the table `predictions`, whoever has made them."""

import pyarrow as pa

from wayline import keys
from wayline.geodesy import Ints
from wayline.transit.reference.network import Network

TIMES = {f"{name}_time": f"{name}_s" for name in ("predicted", "expected", "earliest", "latest")}


def prediction_table(
    network: Network,
    source: str,
    made_s: Ints,
    vehicle_id: keys.Column,
    trip: Ints,
    index: Ints,
    times_s: dict[str, Ints],
) -> pa.Table:
    """`trip` is a row of the network, and `index` the number of its stop. Instants are epoch seconds.

    A time that `times_s` lacks is null.
    """
    call, none = network.patterns.start[network.trip_pattern[trip]] + index, pa.nulls(len(trip), keys.INSTANT)
    return pa.table(
        {
            "source": pa.repeat(source, len(trip)),
            "made_at": keys.instants(made_s * keys.MICROSECONDS),
            "vehicle_id": vehicle_id,
            **{name: network.trips[name].take(trip) for name in ("route_id", "trip_id")},
            "stop_sequence": network.patterns.stop_sequence[call],
            "stop_id": network.stops["stop_id"].take(network.patterns.stop[call]),
            **{name: keys.instants(times_s[name] * keys.MICROSECONDS) if name in times_s else none for name in TIMES},
        }
    )
