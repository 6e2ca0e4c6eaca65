"""What real vehicle feeds suffer from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks import scores
from benchmarks.degrading.trial import Case, Harm

TRIP = ["date", "vehicle_id", "trip_id"]
ALSO_NAME_THE_TRIP = ["trip_id", "direction_id", "start_date"]
COMBINATIONS = 6


@dataclass(frozen=True)
class Feed:
    pings: pd.DataFrame
    """In order of vehicle and time."""
    has_shapes: bool = True

    @property
    def seconds(self) -> pd.Series:
        return scores.seconds(self.pings["time"])

    def some(self, share: float, key: list[str], random: Generator) -> np.ndarray:
        """Flags the pings of this share of the keys, and of one at least."""
        group = self.pings.groupby(key, dropna=False).ngroup().to_numpy()
        return np.isin(group, random.permutation(group.max() + 1)[: max(1, round(share * group.max()))])

    def without(self, gone: np.ndarray | pd.Series) -> "Feed":
        return replace(self, pings=self.pings[~gone])

    def changed(self, **columns: object) -> "Feed":
        return replace(self, pings=self.pings.assign(**columns))


def thinned(every_s: int, feed: Feed, random: Generator) -> Feed:
    vehicle = pd.factorize(feed.pings["vehicle_id"])[0]
    poll = (feed.seconds + random.integers(0, every_s, vehicle.max() + 1)[vehicle]) // every_s
    return feed.without(pd.DataFrame({"vehicle": vehicle, "poll": poll}).duplicated())


def lost(share: float, key: list[str], feed: Feed, random: Generator) -> Feed:
    return feed.without(feed.some(share, key, random))


def silent_for_a_trip(feed: Feed, random: Generator) -> Feed:
    """From the middle of a trip on, for as long as that takes."""
    trips = feed.seconds.groupby([feed.pings[name] for name in TRIP])
    start, length = trips.transform("mean"), trips.transform("max") - trips.transform("min")
    begins = feed.some(0.1, TRIP, random) & (feed.seconds >= start)
    return feed.without(feed.seconds <= (start + length).where(begins).groupby(feed.pings["vehicle_id"]).ffill())


def slowest_trips_lost(feed: Feed, _: Generator) -> Feed:
    trips = feed.seconds.groupby([feed.pings[name] for name in TRIP])
    lasted = (trips.transform("max") - trips.transform("min")).groupby(feed.pings["route_id"].fillna(""))
    return feed.without(lasted.rank(pct=True) > 0.85)


def ends_lost(feed: Feed, _: Generator) -> Feed:
    """Vehicles sign on late, and off early."""
    trips = feed.seconds.groupby([feed.pings[name] for name in TRIP])
    return feed.without(~trips.rank(pct=True).between(0.1, 0.9) & feed.pings["trip_id"].notna())


def outage(minutes: int, feed: Feed, random: Generator) -> Feed:
    """On each date."""
    start = feed.seconds.groupby(feed.pings["date"]).transform("quantile", random.uniform(0.25, 0.45))
    return feed.without((feed.seconds - start).between(0, 60 * minutes))


def frozen(feed: Feed, random: Generator) -> Feed:
    is_old = (random.random(len(feed.pings)) < 0.4) & feed.pings["vehicle_id"].duplicated()
    return feed.changed(**{name: feed.pings[name].mask(is_old).ffill() for name in ("lon", "lat", "speed_mps")})


def late(feed: Feed, random: Generator) -> Feed:
    """Each fix has the time at which it arrived."""
    return feed.changed(time=feed.pings["time"] + pd.to_timedelta(random.integers(0, 30, len(feed.pings)), "s"))


def noisy(feed: Feed, random: Generator) -> Feed:
    return replace(feed, pings=scores.with_drift(feed.pings, int(random.integers(1 << 30)), sigma_m=15))


def leaping(feed: Feed, random: Generator) -> Feed:
    leap = random.normal(0, 0.01, (2, len(feed.pings))) * (random.random(len(feed.pings)) < 0.02)
    return feed.changed(lon=feed.pings["lon"] + leap[0], lat=feed.pings["lat"] + leap[1])


def renamed(share: float, pattern: str | None, feed: Feed, random: Generator) -> Feed:
    """`pattern` has {} for the true id."""
    chosen = feed.some(share, TRIP, random) | (share == 1)
    pings = feed.pings.assign(**{name: feed.pings[name].mask(chosen) for name in ALSO_NAME_THE_TRIP})
    if pattern:
        pings["trip_id"] = pings["trip_id"].mask(chosen, feed.pings["trip_id"].map(pattern.format, na_action="ignore"))
    return replace(feed, pings=pings)


def stale(feed: Feed, random: Generator) -> Feed:
    """Drivers leave the last trip's id on."""
    chosen, vehicles = feed.some(0.3, TRIP, random), [feed.pings["date"], feed.pings["vehicle_id"]]
    return feed.changed(
        **{name: feed.pings[name].mask(chosen).groupby(vehicles).ffill() for name in ALSO_NAME_THE_TRIP}
    )


def shapeless(feed: Feed, _: Generator) -> Feed:
    return replace(feed, has_shapes=False)


def clock(hours: int, share: float, key: list[str], feed: Feed, random: Generator) -> Feed:
    chosen = feed.some(share, key, random) | (share == 1)
    return feed.changed(time=feed.pings["time"] + pd.to_timedelta(hours * chosen, "h"))


def coupled(feed: Feed, random: Generator) -> Feed:
    """A second unit reports from some vehicles."""
    second = feed.pings[feed.some(0.3, ["vehicle_id"], random)]
    return replace(
        feed, pings=pd.concat([feed.pings, second.assign(vehicle_id=second["vehicle_id"] + "b")], ignore_index=True)
    )


RATES: dict[str, Harm[Feed]] = {f"a ping every {m} min": partial(thinned, 60 * m) for m in (1, 2, 5, 15)}
LOSSES: dict[str, Harm[Feed]] = {
    "vehicles silent for a trip": silent_for_a_trip,
    "vehicles silent for a day": partial(lost, 0.15, TRIP[:2]),
    "whole trips lost": partial(lost, 0.1, TRIP),
    "the slowest trips lost": slowest_trips_lost,
    "the ends of trips lost": ends_lost,
    "an outage of 20 min": partial(outage, 20),
    "an outage of 90 min": partial(outage, 90),
}
FIXES: dict[str, Harm[Feed]] = {"frozen fixes": frozen, "late fixes": late, "noisy fixes": noisy, "leaps": leaping}
IDS: dict[str, Harm[Feed]] = {
    "no trip ids": partial(renamed, 1, None),
    "some ids blank": partial(renamed, 0.4, None),
    "stale ids": stale,
    "placeholder ids": partial(renamed, 0.6, "******"),
    "unknown ids": partial(renamed, 0.3, "v2-{}"),
}
OTHERS: dict[str, Harm[Feed]] = {
    "no shapes": shapeless,
    "a clock an hour late": partial(clock, 1, 1, ["date"]),
    "a clock an hour early": partial(clock, -1, 1, ["date"]),
    "one route's clock an hour late": partial(clock, 1, 0, ["route_id"]),
    "coupled vehicles": coupled,
}
HARMS = RATES | LOSSES | FIXES | IDS | OTHERS
MISSED_AND_UNSEEN = Case("a tenth not run, and a tenth unseen", [partial(lost, 0.1, TRIP)], [partial(lost, 0.1, TRIP)])


def combined(*names: str) -> Case[Feed]:
    return Case(", ".join(names), [HARMS[name] for name in names])


def cases(seed: int) -> Iterator[Case[Feed]]:
    """Each harm alone, and then three of different sorts at a time. Ids are lost after others have used them."""
    yield from (*map(combined, HARMS), MISSED_AND_UNSEEN)
    random, sorts = np.random.default_rng(seed), (LOSSES, FIXES, RATES, IDS, OTHERS)
    for _ in range(COMBINATIONS):
        yield combined(*(str(random.choice(list(sorts[n]))) for n in sorted(random.permutation(len(sorts))[:3])))
