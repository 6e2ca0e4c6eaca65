"""Cleans one service date's pings, for whole vehicles at a time."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import KEPT, Reason, Screened, row_faults, screen
from wayline.geodesy import Flags, Ints, to_space
from wayline.transit.cleaning.reporting import FROZEN_S, count_freezes, incomplete, trip_gaps_s
from wayline.transit.ingest.service_dates import AROUND_S
from wayline.transit.matching.evidence import CANCELLED, SCHEDULED, Evidence, read_evidence
from wayline.transit.matching.vehicles import VehicleDays, cut_days
from wayline.transit.reference.modes import TRAIN
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day
from wayline.transit.settings import Cleaning

# Of several copies of a ping, the least by these columns survives, with nulls last.
PREFERENCE = (
    *("trip_id", "route_id", "start_date", "start_time", "direction_id", "lat", "lon", "speed_mps", "extra"),
    *("schedule_relationship", "block_id"),
)
TIE_BREAK = ("source_file_id", "source_row")
COLUMNS = ("date", "vehicle_id", "time", *(name for name in PREFERENCE if name != "start_date"), *TIE_BREAK)
AS_SAID = {"trip_id": "feed_trip_id", "route_id": "feed_route_id"}
ROAD_MPS, RAIL_MPS = 50.0, 100.0


@dataclass(frozen=True)
class Cleaned:
    reason: Ints
    """For each raw row, why it was rejected."""
    tables: dict[str, pa.Table]


def screen_pings(rows: pa.Table, network: Network, settings: Cleaning) -> Screened:
    max_speed_mps = settings.max_speed_mps or (RAIL_MPS if TRAIN in network.patterns.mode else ROAD_MPS)
    faults = row_faults(rows, "vehicle_id", Reason.MISSING_VEHICLE)
    return screen(rows, faults, "vehicle_id", (*PREFERENCE, *TIE_BREAK), max_speed_mps, FROZEN_S)


def clean_pings(
    rows: pa.Table,
    network: Network,
    day: Day,
    settings: Cleaning,
    interval_s: float | None = None,
    as_of_s: int | None = None,
    use_trip_ids: bool = True,
) -> Cleaned:
    """`interval_s` is needed only to drop incomplete trips. `as_of_s` is the present, on a date that is still open."""
    screened = screen_pings(rows, network, settings)
    reason, kept = screened.reason, _with_neighbours(rows, screened)
    pings, is_own = rows.select(COLUMNS).take(kept).combine_chunks(), ~keys.flags(rows["of_other_date"])[kept]
    time, vehicle = keys.integers(pings["time"]), keys.ranks(pings["vehicle_id"])[0]
    gaps_s = trip_gaps_s(time, vehicles := keys.bounds(vehicle))
    gap_s, count = np.unique(gaps_s[(gaps_s > 0) & is_own].round(1), return_counts=True)
    if settings.incomplete_trips == "drop" and interval_s:
        days = cut_days(pings, network, day, use_trip_ids)
        lacking = _lacking(days, time, interval_s, settings.max_missing_s)
        lacking &= ~days.under_way(vehicle, day, as_of_s, settings.max_missing_s)
        dropped = look_up(lacking, days.drive, False) & is_own
        reason[kept[dropped]], is_own = Reason.INCOMPLETE_TRIP, is_own & ~dropped
    points = to_space(keys.floats(pings["lon"]), keys.floats(pings["lat"]))
    said = pings.rename_columns(AS_SAID)
    tables = {
        "clean_pings": said if is_own.all() else said.filter(is_own),
        "adjacent_pings": said.filter(~is_own),
        "named_trips": _named(pings, vehicle, is_own, network, day, use_trip_ids),
        "cancelled_trips": _cancelled(rows, network, day, use_trip_ids),
        "ping_gaps": pa.table({"gap_s": gap_s, "count": count}),
        "ping_minutes": _minutes(vehicle[is_own], time[is_own] // (60 * keys.MICROSECONDS)),
        "freezes": count_freezes(vehicles, points, time / keys.MICROSECONDS),
    }
    return Cleaned(reason, tables)


def _minutes(vehicle: Ints, minute: Ints) -> pa.Table:
    minute, vehicles = np.unique(minute[keys.bounds(vehicle, minute)[:-1]], return_counts=True)
    return pa.table({"minute": minute, "vehicles": vehicles})


def _with_neighbours(rows: pa.Table, screened: Screened) -> Ints:
    """The rows kept, and those of other dates that lie just around them, by vehicle and time."""
    kept, others = screened.kept, np.flatnonzero((screened.reason == KEPT) & keys.flags(rows["of_other_date"]))
    if not (len(kept) and len(others)):
        return kept
    place = keys.ranks(rows["vehicle_id"])[0] * 10**12 + (time := keys.integers(rows["time"])) // keys.MICROSECONDS
    after = np.searchsorted(place[kept], place[others])
    apart = np.abs(place[kept[np.clip([after - 1, after], 0, len(kept) - 1)]] - place[others]).min(axis=0)
    both = np.r_[kept, others[apart <= AROUND_S]]
    return both[np.lexsort((time[both], place[both]))]


def _lacking(days: VehicleDays, time: Ints, interval_s: float, max_missing_s: float) -> Flags:
    rows, lacking = days.driving[keys.order_by(days.drive[days.driving])], np.zeros(len(days.drives), bool)
    edges = keys.bounds(days.drive[rows])
    lacking[days.drive[rows[edges[:-1]]]] = incomplete(trip_gaps_s(time[rows], edges), edges, interval_s, max_missing_s)
    return lacking


def _evidence(pings: pa.Table, network: Network, day: Day, use_trip_ids: bool) -> Evidence:
    points = np.nan_to_num(to_space(keys.floats(pings["lon"]), keys.floats(pings["lat"])))
    return read_evidence(pings, points, network, day, use_trip_ids)


def _named(pings: pa.Table, vehicle: Ints, is_own: Flags, network: Network, day: Day, use_trip_ids: bool) -> pa.Table:
    """With a row for each vehicle. Trips that the feed says it has added are not expected in the GTFS."""
    trip = keys.ranks(pings["trip_id"])[0]
    rows = keys.bounds(vehicle, trip, is_own)[:-1]
    rows = rows[(trip[rows] >= 0) & is_own[rows]]
    evidence = _evidence(pings.take(rows), network, day, use_trip_ids)
    named = np.flatnonzero(evidence.unknown & (evidence.relationship == SCHEDULED) | (evidence.trip >= 0))
    named = named[np.unique((vehicle[rows] * len(trip) + trip[rows])[named], return_index=True)[1]]
    return pa.table({"trip_id": pings["trip_id"].take(rows[named]), "trip": evidence.trip[named]})


def _cancelled(rows: pa.Table, network: Network, day: Day, use_trip_ids: bool) -> pa.Table:
    """From all rows, since one that cancels a trip needs no position."""
    rank, words = keys.ranks(rows["schedule_relationship"])
    says_so = look_up(keys.flags(pc.is_in(pc.utf8_upper(words), pa.array(CANCELLED))), rank, False)
    own = rows.take(np.flatnonzero(says_so & ~keys.flags(rows["of_other_date"]) & ~keys.flags(rows["stray"])))
    evidence = _evidence(own, network, day, use_trip_ids)
    trip, start_s = np.unique(np.stack([evidence.trip, evidence.start_s])[:, evidence.trip >= 0], axis=1)
    return pa.table({"trip": trip, "start_s": start_s})
