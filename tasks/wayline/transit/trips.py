"""Cleans one service date's pings, and cuts each vehicle's day into the drives that may be trips."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import KEPT, Reason, Screened, row_faults, screen
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.matching.evidence import CANCELLED, read_evidence
from wayline.transit.matching.vehicles import VehicleDays, cut_days
from wayline.transit.modes import TRAIN
from wayline.transit.network import Network, look_up
from wayline.transit.reporting import FROZEN_S, count_freezes, incomplete, trip_gaps_s
from wayline.transit.service_date import Day
from wayline.transit.settings import Cleaning

# Of several copies of a ping, the least by these columns survives, with nulls last.
PREFERENCE = (
    *("trip_id", "route_id", "start_date", "start_time", "direction_id", "lat", "lon", "speed_mps", "extra"),
    *("schedule_relationship", "block_id"),
)
TIE_BREAK = ("source_file_id", "source_row")
CARRIED = ("date", "trip_id", "route_id", "vehicle_id", "time", "lon", "lat", "speed_mps", "direction_id", "extra")
NOT_LENT = ("feed_trip_id", "feed_route_id", "extra")
ROAD_MPS, RAIL_MPS = 50.0, 100.0
AROUND_S = 600
"""A neighbouring date's pings within this time of a vehicle's own can show where a trip ended or began."""


@dataclass(frozen=True)
class Cleaned:
    reason: Ints
    """For each raw row, why it was rejected."""
    pings: pa.Table
    """With the vehicle's `drive` or -1, the `phase` outside a trip, and `step_m` from the vehicle's ping before."""
    lent: pa.Table
    """Copies of pings, for drives other than their own."""
    drives: pa.Table
    fits: pa.Table
    named: pa.Table
    """trip_id, and its row `trip` in the network or -1, for each trip that a vehicle names."""
    cancelled: pa.Table
    """trip and start_s."""
    gaps: pa.Table
    """How often each gap_s occurs between a vehicle's pings."""
    minutes: pa.Table
    """Each minute since 1970 that has a ping."""
    freezes: pa.Table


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
    pings = rows.take(kept).combine_chunks()
    is_own, time, vehicle = (
        ~keys.flags(pings["borrowed"]),
        keys.integers(pings["time"]),
        keys.ranks(pings["vehicle_id"])[0],
    )
    vehicles, days = keys.bounds(vehicle), cut_days(pings, network, day, use_trip_ids)

    row, driving = keys.integers(days.drives["row"]), np.flatnonzero(days.moving & (days.drive >= 0))
    stays = 2 * np.bincount(days.drive[driving], is_own[driving], len(row)) > np.bincount(
        days.drive[driving], None, len(row)
    )
    under_way = np.zeros(len(row), bool)
    if as_of_s is not None:
        under_way = _under_way(
            vehicle[row], keys.floats(days.drives["to_s"]), as_of_s - day.origin_s - settings.max_missing_s
        )
    if settings.incomplete_trips == "drop" and interval_s:
        lacking = _lacking(days, driving, time, interval_s, settings.max_missing_s) & ~under_way
        dropped = look_up(lacking, days.drive, False) & is_own
        reason[kept[dropped]], is_own, stays = Reason.INCOMPLETE_TRIP, is_own & ~dropped, stays & ~lacking

    by_vehicle = keys.order_by(vehicle[row], row)
    number = np.empty(len(row), np.int32)
    number[by_vehicle] = np.arange(len(row)) - np.searchsorted(vehicle[row][by_vehicle], vehicle[row][by_vehicle])
    drive = look_up(np.where(stays, number, -1).astype(np.int32), days.drive, -1)
    step_m = np.linalg.norm(np.diff(days.points, axis=0, prepend=days.points[:1]), axis=1).astype(np.float32)
    step_m[vehicles[:-1]] = 0
    carried = pings.select([*CARRIED, *TIE_BREAK]).rename_columns(
        {"trip_id": "feed_trip_id", "route_id": "feed_route_id"}
    )
    carried = _with(carried, phase=days.phase.astype(np.int8), step_m=step_m, named=days.evidence.trip.astype(np.int32))

    others = np.flatnonzero(~is_own & (drive >= 0))
    lent, lent_to = np.r_[days.lent[0], others], np.r_[days.lent[1], days.drive[others]]
    lent, lent_to = lent[stays[lent_to]], lent_to[stays[lent_to]]
    heads, of_fit = carried.take(row), keys.integers(days.fits["drive"])
    drives = _with(
        days.drives, **{name: heads[name] for name in ("vehicle_id", "feed_trip_id")}, drive=number, under_way=under_way
    )
    drives = _with(drives, feed_route_id=_first_given(pings["route_id"], days.drive, len(row)))
    fits = _with(days.fits.drop_columns("drive"), vehicle_id=heads["vehicle_id"].take(of_fit), drive=number[of_fit])
    gaps_s = trip_gaps_s(time, vehicles)
    gap_s, count = np.unique(gaps_s[(gaps_s > 0) & is_own].round(1), return_counts=True)
    return Cleaned(
        reason=reason,
        pings=_with(carried, drive=drive).filter(is_own),
        lent=_with(
            carried.take(lent), drive=number[lent_to], **dict.fromkeys(NOT_LENT, pa.nulls(len(lent), pa.string()))
        ),
        drives=drives.filter(stays).drop_columns("row"),
        fits=fits.filter(stays[of_fit]),
        named=_named(pings, vehicle, days, is_own),
        cancelled=_cancelled(rows, network, day, use_trip_ids),
        gaps=pa.table({"gap_s": gap_s, "count": count}),
        minutes=pa.table({"minute": pc.unique(pa.array(time[is_own] // (60 * keys.MICROSECONDS)))}),
        freezes=count_freezes(vehicles, days.points, time / keys.MICROSECONDS),
    )


def _with(table: pa.Table, **columns: object) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def _with_neighbours(rows: pa.Table, screened: Screened) -> Ints:
    """The rows kept, and the borrowed ones that lie just around them, by vehicle and time."""
    kept, borrowed = screened.kept, np.flatnonzero((screened.reason == KEPT) & keys.flags(rows["borrowed"]))
    if not (len(kept) and len(borrowed)):
        return kept
    place = keys.ranks(rows["vehicle_id"])[0] * 10**12 + (time := keys.integers(rows["time"])) // keys.MICROSECONDS
    after = np.searchsorted(place[kept], place[borrowed])
    apart = np.abs(place[kept[np.clip([after - 1, after], 0, len(kept) - 1)]] - place[borrowed]).min(axis=0)
    both = np.r_[kept, borrowed[apart <= AROUND_S]]
    return both[np.lexsort((time[both], place[both]))]


def _lacking(days: VehicleDays, driving: Ints, time: Ints, interval_s: float, max_missing_s: float) -> Flags:
    rows, lacking = driving[keys.order_by(days.drive[driving])], np.zeros(len(days.drives), bool)
    edges = keys.bounds(days.drive[rows])
    lacking[days.drive[rows[edges[:-1]]]] = incomplete(trip_gaps_s(time[rows], edges), edges, interval_s, max_missing_s)
    return lacking


def _under_way(vehicle: Ints, moved_s: Floats, since_s: float) -> Flags:
    """Whether each drive is its vehicle's latest, and has made headway since then."""
    latest = np.full(vehicle.max(initial=0) + 1, -np.inf)
    np.maximum.at(latest, vehicle, moved_s)
    return (moved_s == latest[vehicle]) & (moved_s >= since_s)


def _first_given(column: keys.Column, drive: Ints, drives: int) -> keys.Column:
    rows, first = np.flatnonzero(keys.flags(column.is_valid()) & (drive >= 0))[::-1], np.full(drives, -1)
    first[drive[rows]] = rows
    return column.take(pa.array(first, mask=first < 0))


def _named(pings: pa.Table, vehicle: Ints, days: VehicleDays, is_own: Flags) -> pa.Table:
    """Trips that the feed says it has added are not expected in the GTFS."""
    evidence, trip = days.evidence, keys.ranks(pings["trip_id"])[0]
    rows = keys.bounds(vehicle, trip, is_own)[:-1]
    rows = rows[(trip[rows] >= 0) & is_own[rows] & (evidence.unknown & ~evidence.extra | (evidence.trip >= 0))[rows]]
    rows = rows[np.unique(vehicle[rows] * len(trip) + trip[rows], return_index=True)[1]]
    return pa.table({"trip_id": pings["trip_id"].take(rows), "trip": evidence.trip[rows]})


def _cancelled(rows: pa.Table, network: Network, day: Day, use_trip_ids: bool) -> pa.Table:
    """From all rows, since one that cancels a trip needs no position."""
    rank, words = keys.ranks(rows["schedule_relationship"])
    says_so = look_up(keys.flags(pc.is_in(pc.utf8_upper(words), pa.array(CANCELLED))), rank, False)
    own = rows.take(np.flatnonzero(says_so & ~keys.flags(rows["borrowed"]) & ~keys.flags(rows["stray"])))
    evidence = read_evidence(own, np.zeros((len(own), 3)), network, day, use_trip_ids)
    trip, start_s = np.unique(np.stack([evidence.trip, evidence.start_s])[:, evidence.trip >= 0], axis=1)
    return pa.table({"trip": trip, "start_s": start_s})
