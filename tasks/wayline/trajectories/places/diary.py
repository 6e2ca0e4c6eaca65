"""When each object was tracked, and the trips that it made from stay to stay in that time.

A rate such as trips a day needs both from one rule: time is tracked if a trip made in it would have been counted.
Stays and trips are in order of object and time. Times here are those of `clock`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wayline import keys
from wayline.flows.spark_jobs import DAY_S, SILENCES
from wayline.geodesy import Flags, Ints, distance_m
from wayline.trajectories.places.clock import HOUR_S, by_day, clock_s, dates, daytime_s
from wayline.trajectories.places.visits import stays_around

LONG_SILENCE_S = 6 * HOUR_S
"""A silence with this much daytime in it could hide a whole outing."""
SOON_S = 1800
"""A phone that sleeps when still falls silent this soon after it arrives, or wakes this shortly before it leaves."""
TRIPS = pa.schema(
    {
        "object_id": pa.string(),
        "start_time": keys.INSTANT,
        "end_time": keys.INSTANT,
        "mode": pa.string(),
        "distance_m": pa.float64(),
        "gap_s": pa.float64(),
        "from_stay": pa.bool_(),
        "to_stay": pa.bool_(),
        "basis": pa.string(),
        "start_error_s": pa.float64(),
    }
)
OUTSIDE = "outside"
"""The zone of a stay that is in no tile."""


@dataclass(frozen=True)
class Diary:
    objects: pa.Array
    """The ids for which `owner` stands."""
    spot: Ints
    """For each stay, a number for its place. Two places are one spot if the object went between them with no trip."""
    spans: pd.DataFrame
    """owner, start and end of the tracked time."""
    steps: pd.DataFrame
    """From each stay to its object's next: owner, stay (the row of the first), left, reached, is_trip (a trip that
    counts), earliest and latest (the trip began from the one to before the other), and mode."""


def keep_diary(stays: pa.Table, place: Ints, trips: pa.Table, zone: str, apart_m: float) -> Diary:
    """`place` numbers the places of all objects. Stays over `apart_m` apart imply a trip, if `trips` has none."""
    stays, trips = keys.with_fields(stays, SILENCES), keys.with_fields(trips, TRIPS)
    owner, objects = keys.ranks(stays["object_id"])
    start, end = clock_s(stays["start_time"], zone), clock_s(stays["end_time"], zone)
    travel = _travel(stays, trips, zone)
    first = np.flatnonzero(owner[1:] == owner[:-1])
    left, reached, between = end[first], start[first + 1], travel.reindex(first)

    silent_s = np.minimum(reached - left - between["known_s"].fillna(0).to_numpy(), daytime_s(left, reached))
    is_tracked = keys.flags(stays["linked"])[first + 1] & (silent_s < LONG_SILENCE_S)
    lon, lat, has_trip = keys.floats(stays["lon"]), keys.floats(stays["lat"]), between["start"].notna().to_numpy()
    is_near = distance_m(lon[first], lat[first], lon[first + 1], lat[first + 1]) <= apart_m
    is_trip = is_tracked & (has_trip | (place[first] != place[first + 1]) & ~is_near)

    # A stay of no length is a sighting, and does not tell when the object left.
    departure, error = (between[name].fillna(0).to_numpy(np.int64) for name in ("start", "error_s"))
    earliest = np.where(has_trip, np.maximum(departure - error, left), left)
    latest = np.where(has_trip, departure + error, np.where(start[first] == left, reached, left))
    latest = np.maximum(np.minimum(latest, reached), earliest + 1)
    steps = pd.DataFrame({"owner": owner[first], "stay": first, "left": left, "reached": reached, "is_trip": is_trip})
    steps = steps.assign(earliest=earliest, latest=latest, mode=between["mode"].fillna("unknown").to_numpy())

    lost_from, lost_until = _lost_within(stays, start, end, travel, zone)
    on_the_way = owner[first], left, np.where(is_tracked, np.maximum(reached, np.where(is_trip, latest, left)), left)
    spans = _joined((owner, start, lost_from), (owner, lost_until, end), on_the_way)
    return Diary(objects, _spots(place, first[is_tracked & ~is_trip]), spans, steps)


def _travel(stays: pa.Table, trips: pa.Table, zone: str) -> pd.DataFrame:
    """The trips after each stay, by its row. Where the trace was lost on the way, the pieces are one trip."""
    before, after = stays_around(stays, trips)
    rows = trips.select(["mode", "distance_m"]).to_pandas()
    start, end = clock_s(trips["start_time"], zone), clock_s(trips["end_time"], zone)
    # The robust method makes a trip no longer than its travel takes. The published one lets it fill a silence.
    is_fitted = keys.flags(stays["basis"].is_valid())[before] | (rows["mode"] == "air").to_numpy()
    rows["known_s"] = end - start - np.where(is_fitted, 0, np.nan_to_num(keys.floats(trips["gap_s"])))
    rows["start"], rows["error_s"], rows["stay"] = start, keys.floats(trips["start_error_s"]), before
    is_observed = keys.flags(pc.equal(trips["basis"], "observed"))
    rows = rows[(before >= 0) & (after >= 0)]
    travel = rows.drop_duplicates("stay").set_index("stay")[["start", "error_s"]].reindex(np.arange(len(stays)))
    travel["known_s"] = rows.groupby("stay")["known_s"].sum()
    travel["mode"] = rows.sort_values("distance_m", kind="stable").groupby("stay")["mode"].last()
    travel["seen_leaving"] = np.isin(travel.index, before[is_observed & keys.flags(trips["from_stay"])])
    travel["seen_arriving"] = np.isin(travel.index, after[is_observed & keys.flags(trips["to_stay"])])
    return travel


def _lost_within(stays: pa.Table, start: Ints, end: Ints, travel: pd.DataFrame, zone: str) -> tuple[Ints, Ints]:
    """The untracked part of each stay, which for most is empty."""
    silent_from, silent_until = clock_s(stays["gap_start"], zone), clock_s(stays["gap_end"], zone)
    is_asleep: Flags = travel["seen_arriving"].to_numpy() & (silent_from - start <= SOON_S)
    is_asleep &= silent_until - silent_from < DAY_S  # Batteries also die on arrival.
    is_asleep |= travel["seen_leaving"].to_numpy() & (end - silent_until <= SOON_S)
    is_lost = (daytime_s(silent_from, silent_until) >= LONG_SILENCE_S) & ~is_asleep
    # Only the longest silence is on record. If the others are long on average too, nothing of the stay is tracked.
    other_s = keys.floats(stays["gap_s"]) - (silent_until - silent_from)
    is_all_lost = is_lost & (other_s >= LONG_SILENCE_S * np.maximum(keys.floats(stays["points"]) - 2, 1))
    lost_from = np.select([is_all_lost, is_lost], [start, silent_from], end)
    return lost_from, np.where(is_lost & ~is_all_lost, silent_until, end)


def _joined(*parts: tuple[Ints, Ints, Ints]) -> pd.DataFrame:
    """The union of spans, each given as owner, start and end. They overlap when the clocks go back."""
    owner, start, end = (np.concatenate(column) for column in zip(*parts, strict=True))
    spans = pd.DataFrame({"owner": owner, "start": start, "end": end})[end > start].sort_values(["owner", "start"])
    reach = spans.groupby("owner")["end"].cummax().groupby(spans["owner"]).shift()
    number = (~(spans["start"] <= reach)).cumsum()
    return spans.groupby(number).agg({"owner": "first", "start": "first", "end": "max"}).reset_index(drop=True)


def _spots(place: Ints, unmoved: Ints) -> Ints:
    size = int(place.max(initial=0)) + 1
    links = coo_array((np.ones(len(unmoved), bool), (place[unmoved], place[unmoved + 1])), (size, size))
    return connected_components(links, directed=False)[1][place].astype(np.int64)


def tracked_parts(diary: Diary) -> pa.Table:
    """object_id, date, and from_s and until_s of that date's clock."""
    return _dated(diary, diary.spans["owner"], diary.spans["start"], diary.spans["end"])[1]


def trip_parts(diary: Diary, tile_id: keys.Column, role: keys.Column) -> pa.Table:
    """As `tracked_parts` for the time in which each trip began, with the share of the trip in each second of it.

    `tile_id` and `role` are those of the stays.
    """
    trips = diary.steps[diary.steps["is_trip"]]
    row, parts = _dated(diary, trips["owner"], trips["earliest"], trips["latest"])
    trips, zone = trips.iloc[row], tile_id.fill_null(OUTSIDE)
    stay = trips["stay"].to_numpy()
    home, work = (np.isin(diary.spot, diary.spot[keys.flags(pc.equal(role, own))]) for own in ("home", "work"))
    owners_at_home = diary.steps["owner"][home[diary.steps["stay"]] | home[diary.steps["stay"] + 1]]
    purposes = {
        "unknown": ~trips["owner"].isin(owners_at_home).to_numpy(),
        "home_work": home[stay] & work[stay + 1] | work[stay] & home[stay + 1],
        "home_other": home[stay] | home[stay + 1],
    }
    return keys.with_columns(
        parts,
        per_s=1 / (trips["latest"] - trips["earliest"]).to_numpy(float),
        purpose=pa.array(np.select(list(purposes.values()), list(purposes), "not_home"), pa.string()),
        mode=pa.array(trips["mode"], pa.string()),
        origin=zone.take(stay),
        destination=zone.take(stay + 1),
    )


def _dated(diary: Diary, owner: pd.Series, start: pd.Series, end: pd.Series) -> tuple[Ints, pa.Table]:
    row, day, opens, closes = by_day(start.to_numpy(), end.to_numpy())
    whose = {"object_id": diary.objects.take(owner.to_numpy()[row]), "date": dates(day)}
    return row, pa.table(whose | {"from_s": opens - day * DAY_S, "until_s": closes - day * DAY_S})
