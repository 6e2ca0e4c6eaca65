"""Which service date a ping without a trip id belongs to, where one date's last trips overlap the next one's first.

Both dates look at exactly the same pings in exactly the same way, so they agree, in whichever order they are run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats
from wayline.transit.matching.options import cheapest, cost_of_no_trip, list_options
from wayline.transit.matching.vehicles import cut_days
from wayline.transit.network import Network, look_up
from wayline.transit.service_date import Day

MARGIN_S = 5400
"""The pings of this long before the next date's first departure, and after this date's last arrival, are looked at."""


@dataclass(frozen=True)
class Night:
    """From one date to the next. Instants are epoch seconds."""

    first_s: int
    last_s: int
    networks: Sequence[str]
    days: Sequence[Day]


def goes_with_later(pings: pa.Table, is_later: Flags, sides: list[tuple[Network, Day]], use_trip_ids: bool) -> Flags:
    """`pings` are in order of vehicle and time. One that is on no trip of either date stays where `is_later` says."""
    earlier, later = (_misfit(pings, network, day, use_trip_ids) for network, day in sides)
    is_free = keys.flags(pings["trip_id"].is_null()) | (not use_trip_ids)
    return np.where(is_free & (earlier != later), later < earlier, is_later)


def _misfit(pings: pa.Table, network: Network, day: Day, use_trip_ids: bool) -> Floats:
    """For each ping, the cost of the date's best run for its drive."""
    found = cut_days(pings, network, day, use_trip_ids)
    options = list_options(found.drives, found.fits, network, day)
    cost = look_up(options.cost, cheapest(options, len(found.drives)), np.inf)
    return look_up(
        np.where(cost < cost_of_no_trip(found.drives, found.fits, network), cost, np.inf), found.drive, np.inf
    )
