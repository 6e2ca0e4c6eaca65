"""Trips, legs and visits, as results of the library."""

from collections import deque
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.errors import SettingsError
from wayline.flows.tessellations import Tessellation
from wayline.roads.matching.road_map import Roads
from wayline.trajectories.library import interchange
from wayline.trajectories.library.results import Table
from wayline.trajectories.library.rows import with_tiles
from wayline.trajectories.places.metrics import with_duration
from wayline.trajectories.places.visits import find_tours, mobility_measures, visit_frequency
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.streets.passes import Matching
from wayline.trajectories.trips.legs import find_trips
from wayline.trajectories.trips.modes import MODES, ModeRule


class Trips(Table):
    """object_id, start_time, end_time, mode, distance_m, gap_s, points, from_stay, to_stay, its two ends, geom,
    basis and start_error_s.
    """

    def mode_flows(self, tessellation: Tessellation, *, min_objects: int = 1) -> Table:
        """origin, destination, mode, trips and objects, of the trips from a stay in a tile to one in another."""
        key = ("origin", "destination", "mode")
        rows = self._rows.by_object(partial(_mode_flows, tessellation=tessellation)).summed(key)
        return Table(rows.at_least("objects", min_objects), key)

    def to_trackintel(self) -> Any:
        """A GeoDataFrame for `trackintel.Trips`, which has the two ends as its geometry."""
        return interchange.trips_for_trackintel(self.to_arrow())


class Legs(Table):
    """object_id, start_time, end_time, mode, submode, confidence, distance_m, top_speed_mps, trip_start_time, geom,
    and basis.
    """

    def modal_split(self) -> Table:
        """mode, legs, objects, distance_m, duration_s, trips, and distance_share, duration_share and trip_share."""
        return Table(self._rows.by_object(_mode_sums).summed(["mode"]).together(_with_shares), ("mode",))


class Visits(Table):
    """object_id, start_time, end_time, linked, place, role, lon, lat, jump_m, wait_s and places_so_far."""

    def frequency(self) -> Table:
        """object_id, place, visits, frequency and rank."""
        return Table(self._rows.in_blocks(visit_frequency), ("object_id", "rank"))

    def measures(self, k: int = 2) -> Table:
        """Each object's radius of gyration, that over its `k` most visited places, and its three entropies."""
        if k < 1:
            raise SettingsError(f"k is {k}. Use 1 or more.")
        return Table(self._rows.in_blocks(partial(mobility_measures, k=k)), ("object_id",))

    def tours(self) -> Table:
        """object_id, start_time, end_time, stops and via_work, for each tour from home and back."""
        return Table(self._rows.in_blocks(find_tours), self._order)


def trips(
    rule: StayRule, modes: ModeRule, roads: Roads | None, fleet: bool | None, zone: str, points: pa.Table
) -> pa.Table:
    if roads is None:
        return find_trips(points, rule, modes).trips.drop_columns("journey")
    deque((matching := _matching(rule, modes, roads, fleet, zone, points)).passes(), maxlen=0)
    return matching.trips().drop_columns("journey")


def street_passes(
    rule: StayRule, modes: ModeRule, roads: Roads, fleet: bool | None, zone: str, points: pa.Table
) -> pa.Table:
    return pa.concat_tables(_matching(rule, modes, roads, fleet, zone, points).passes()).drop_columns("journey")


def _matching(
    rule: StayRule, modes: ModeRule, roads: Roads, fleet: bool | None, zone: str, points: pa.Table
) -> Matching:
    if not isinstance(roads, Roads):
        raise TypeError(f"roads is a {type(roads).__name__}. Pass Roads.read(path).")
    if fleet not in (None, True, False):
        raise SettingsError(f"fleet is {fleet!r}. Use True or False, or leave it out to have each object judged.")
    found = find_trips(points, rule, modes)
    return Matching(roads, found, fleet, keys.integers(keys.local_dates(found.trips["end_time"], zone)))


def _mode_flows(trips: pa.Table, tessellation: Tessellation) -> pa.Table:
    trips = trips.filter(keys.flags(trips["from_stay"]) & keys.flags(trips["to_stay"]))
    trips = with_tiles(trips, tessellation, [(f"{end}_lon", f"{end}_lat", end) for end in ("origin", "destination")])
    trips = trips.select(["object_id", "origin", "destination", "mode"]).drop_null()
    trips = trips.filter(pc.not_equal(trips["origin"], trips["destination"]))
    counts = trips.group_by(key := ["origin", "destination", "mode"]).aggregate(
        [([], "count_all"), ("object_id", "count_distinct")]
    )
    return counts.rename_columns([*key, "trips", "objects"]).sort_by([(name, "ascending") for name in key])


def _mode_sums(legs: pa.Table) -> pa.Table:
    sums = [([], "count_all"), ("object_id", "count_distinct"), ("distance_m", "sum"), ("duration_s", "sum")]
    found = with_duration(legs, "start_time", "end_time").group_by("mode").aggregate(sums)
    found = found.rename_columns(["mode", "legs", "objects", "distance_m", "duration_s"])
    lengths = legs.drop_columns("geom").to_pandas().assign(mode=pc.index_in(legs["mode"], pa.array(MODES)))
    lengths = lengths.groupby(["object_id", "trip_start_time", "mode"], as_index=False)["distance_m"].sum()
    main = lengths.loc[lengths.groupby(["object_id", "trip_start_time"])["distance_m"].idxmax(), "mode"]
    trips = np.bincount(main.to_numpy(np.int64), minlength=len(MODES))
    return found.append_column("trips", pa.array(trips[keys.integers(pc.index_in(found["mode"], pa.array(MODES)))]))


def _with_shares(sums: pa.Table) -> pa.Table:
    for name, share in (("distance_m", "distance"), ("duration_s", "duration"), ("trips", "trip")):
        values = keys.floats(sums[name])
        sums = sums.append_column(f"{share}_share", pa.array(values / (values.sum() or np.nan)))
    return sums.sort_by("mode")
