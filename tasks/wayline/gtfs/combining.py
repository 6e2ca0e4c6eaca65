"""Several feeds at once: which are versions of one network, and one feed made of those that are not."""

import hashlib
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from itertools import combinations

import pandas as pd

from wayline.errors import InputError
from wayline.gtfs.feed import Feed

# Each kind of id, and the table that lists them.
_IDS = {"stop_id": "stops", "route_id": "routes", "trip_id": "trips", "shape_id": "shapes", "block_id": "trips"}
_REFERS_TO = {"parent_station": "stop_id"} | {f"{end}_{kind}": kind for end in ("from", "to") for kind in _IDS}
_PLACE_DECIMALS = 2
"""Stops within about a kilometre are in one place."""


def number_networks(feeds: Sequence[Feed]) -> list[int]:
    """A number for each feed, which is the same for the versions of one network."""
    routes = [_routes(feed) for feed in feeds] if len(feeds) > 1 else []
    numbers = list(range(len(feeds)))
    for one, other in combinations(range(len(feeds)), 2):
        if numbers[one] != numbers[other] and _are_versions(routes[one], routes[other]):
            kept, replaced = sorted((numbers[one], numbers[other]))
            numbers = [kept if number == replaced else number for number in numbers]
    return numbers


def combine(feeds: Sequence[Feed]) -> Feed:
    """An id that an earlier feed has too gets its own feed's name in front, as in `rail.zip:1`."""
    if len(feeds) == 1:
        return feeds[0]
    dates = max(feed.first_date for feed in feeds), min(feed.last_date for feed in feeds)
    first, days = feeds[0], pd.date_range(dates[0], min(dates[1], dates[0] + timedelta(366))) + pd.Timedelta(hours=12)
    for feed in feeds:
        if (days.tz_localize(feed.timezone).asi8 != days.tz_localize(first.timezone).asi8).any():
            raise InputError(
                f"{first.name} has its times in {first.timezone}, and {feed.name} in {feed.timezone}. "
                "Give each a dataset of its own."
            )
    sha256 = hashlib.sha256(" ".join(feed.sha256 for feed in feeds).encode()).hexdigest()
    name, share = " and ".join(feed.name for feed in feeds), max(feed.broken_share for feed in feeds)
    return Feed(name, sha256, first.timezone, *dates, share, partial(_table, tuple(feeds)))


def _are_versions(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Whether most routes of the smaller feed are in the other too.

    A route is the same if it has the same type, the same id or name, and a stop in the same place. Two agencies may
    each have a route 1, and a new version may number everything afresh.
    """
    smaller, larger = sorted((one, other), key=lambda routes: routes["route_id"].nunique())
    shared = smaller.merge(larger.drop(columns="route_id").drop_duplicates())
    return bool(2 * shared["route_id"].nunique() >= smaller["route_id"].nunique())


def _routes(feed: Feed) -> pd.DataFrame:
    """route_id and route_type, with each of the route's names and each place where it stops."""
    calls = feed.stop_times[["trip_id", "stop_id"]].merge(feed.trips[["trip_id", "route_id"]])
    stops = calls[["route_id", "stop_id"]].drop_duplicates().merge(feed.stops)
    places = stops[["route_id", "lon", "lat"]].round(_PLACE_DECIMALS).drop_duplicates()
    names = feed.routes.assign(given=feed.routes["route_id"]).melt(["route_id", "route_type"], value_name="name")
    return names.drop(columns="variable").dropna().merge(places)


def _table(feeds: Sequence[Feed], name: str) -> pd.DataFrame:
    parts = []
    for number, feed in enumerate(feeds):
        rows, earlier = getattr(feed, name).copy(), feeds[:number]
        prefix = f"{feed.name}:" if all(other.name != feed.name for other in earlier) else f"{feed.name}{number + 1}:"
        for column in rows.columns if earlier else ():
            if (kind := _REFERS_TO.get(column, column)) in _IDS:
                taken = pd.concat([getattr(other, _IDS[kind])[kind].dropna() for other in earlier])
                clash = rows[column].isin(taken)
                rows.loc[clash, column] = prefix + rows.loc[clash, column]
        if "service_id" in rows:
            rows["service_id"] = f"{number}:" + rows["service_id"]
        if name == "faults":
            rows["file"] = prefix + rows["file"]
        parts.append(rows)
    return pd.concat([rows for rows in parts if len(rows)] or parts[:1], ignore_index=True)
