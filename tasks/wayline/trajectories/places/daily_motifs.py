"""Daily motifs, after Schneider et al. (2013): the directed network of the places that a person visits in a day.

Networks that differ only in the names of their places have one label. As in the paper, a day starts at 03:00.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline.flows.spark_jobs import DAY_S
from wayline.trajectories.places.clock import HOUR_S, by_day, dates, daytime_s
from wayline.trajectories.places.diary import Diary

DAY_STARTS_S = 3 * HOUR_S
LEAST_DAYTIME_S = 12 * HOUR_S
"""Three quarters of the daytime."""
MOST_LINKS, OTHER = 12, "other"
"""The work of finding a label doubles with each link, and larger networks hardly ever recur."""

type Link = tuple[int, int]
type Walk = tuple[str, tuple[int, ...], frozenset[Link]]
"""Its letters, the places that they stand for, and the links that it has taken."""


def daily_motifs(diary: Diary) -> pa.Table:
    """object_id, date, label, places and trips, for the days that were tracked well enough."""
    steps = diary.steps.assign(origin=diary.spot[diary.steps["stay"]], destination=diary.spot[diary.steps["stay"] + 1])
    trips = steps[steps["is_trip"]]
    trips = trips.assign(day=((trips["earliest"] + trips["latest"]) // 2 - DAY_STARTS_S) // DAY_S)
    links: dict[tuple[int, int], list[Link]] = defaultdict(list)
    for owner, day, origin, destination in trips[["owner", "day", "origin", "destination"]].to_numpy().tolist():
        links[owner, day].append((origin, destination))
    unseen = steps[~steps["is_trip"] & (steps["origin"] != steps["destination"])]
    left_on, reached_on = ((unseen[name] - DAY_STARTS_S) // DAY_S for name in ("left", "reached"))
    broken = set(zip(unseen["owner"][left_on == reached_on], left_on[left_on == reached_on], strict=True))

    found = []
    for owner, day, is_whole in _tracked_days(diary):
        own = links.get((owner, day), [])
        walk = [own[0][0], *(destination for _, destination in own)] if own else [0]
        # A day that is tracked only in part, and does not end where it began, probably lacks a trip.
        if (owner, day) not in broken and own == list(pairwise(walk)) and (is_whole or walk[0] == walk[-1]):
            found.append((owner, day, label_of(walk), len(set(walk)), len(own)))
    rows = pd.DataFrame(found, columns=["owner", "day", "label", "places", "trips"])
    owners, days, places, counts = rows[["owner", "day", "places", "trips"]].to_numpy(np.int64).T
    whose = {"object_id": diary.objects.take(owners), "date": dates(days)}
    return pa.table(whose | {"label": pa.array(rows["label"], pa.string()), "places": places, "trips": counts})


def _tracked_days(diary: Diary) -> list[list[int]]:
    """The owner, the day, and whether all of it was tracked."""
    row, day, start, end = by_day(diary.spans["start"].to_numpy(), diary.spans["end"].to_numpy(), DAY_STARTS_S)
    parts = pd.DataFrame({"owner": diary.spans["owner"].to_numpy()[row], "day": day})
    days = parts.assign(all_s=end - start, daytime_s=daytime_s(start, end)).groupby(["owner", "day"]).sum()
    is_whole = days["all_s"][days["daytime_s"] >= LEAST_DAYTIME_S] == DAY_S
    return is_whole.reset_index().to_numpy(np.int64).tolist()


def label_of(walk: Sequence[int]) -> str:
    """The shortest walk along all of this one's links, with places lettered by first appearance.

    It is closed if one can be. Of equally short ones, it is the first in the alphabet.
    """
    number = {place: at for at, place in enumerate(dict.fromkeys(walk))}
    links = frozenset((number[one], number[other]) for one, other in pairwise(walk) if one != other)
    return "A" if not links else OTHER if len(links) > MOST_LINKS else _label(links)


@lru_cache(maxsize=100_000)
def _label(links: frozenset[Link]) -> str:
    """A search by breadth. Walks with the same ends and the same links behind them can go on in the same ways."""
    walks: list[Walk] = [("A", (place,), frozenset()) for place in set(chain(*links))]
    seen: set[tuple[int, int, frozenset[Link]]] = set()
    shortest = ""
    while walks:
        first: dict[tuple[int, int, frozenset[Link]], str] = {}
        longer = []
        for text, places, behind in sorted(walks, key=lambda walk: walk[0]):
            here = places[ascii_uppercase.index(text[-1])]
            if (state := (places[0], here, behind)) in seen or first.setdefault(state, text) != text:
                continue
            if behind == links and here == places[0]:
                return text
            shortest = shortest or text * (behind == links)
            for there in (there for origin, there in links if origin == here):
                known = places if there in places else (*places, there)
                longer.append((text + ascii_uppercase[known.index(there)], known, behind | {(here, there)}))
        walks, seen = longer, seen | first.keys()
    return shortest
