"""The drives of whole vehicles as tables, and the drive that each ping belongs to."""

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.cleaning.reporting import PAPER_INTERVAL_S, steps_between
from wayline.transit.matching.vehicles import cut_days
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day

COPIED = ("date", "vehicle_id", "time", "lon", "lat", "speed_mps", "direction_id", "source_file_id", "source_row")
READ = (*COPIED, "feed_trip_id", "feed_route_id", "start_time", "schedule_relationship", "block_id")
LONG_GAP_S = 90.0
"""Across a shorter gap, the pings themselves keep the times of two trips apart."""
_APART_S = 1e7


def drive_tables(
    pings: pa.Table, network: Network, day: Day, use_trip_ids: bool, as_of_s: int | None, max_missing_s: float
) -> dict[str, pa.Table]:
    """`pings` are clean ones and those marked `adjacent`. A drive that is mostly of the latter is left out."""
    vehicle, time = keys.ranks(pings["vehicle_id"])[0], keys.integers(pings["time"])
    order = np.arange(len(pings))
    if not keys.is_ordered(vehicle, time, False):
        order = keys.order_by(vehicle, time)
        pings, vehicle = pings.take(order), vehicle[order]
    pings = pings.rename_columns({"feed_trip_id": "trip_id", "feed_route_id": "route_id"}).combine_chunks()
    is_own, days = ~keys.flags(pings["adjacent"]), cut_days(pings, network, day, use_trip_ids)
    row, driven = keys.integers(days.drives["row"]), days.drive[days.driving]
    stays = 2 * np.bincount(driven, is_own[days.driving], len(row)) > np.bincount(driven, None, len(row))

    by_vehicle, number = keys.order_by(vehicle[row], row), np.empty(len(row), np.int32)
    number[by_vehicle] = np.arange(len(row)) - np.searchsorted(vehicle[row][by_vehicle], vehicle[row][by_vehicle])
    drive = look_up(np.where(stays, number, -1).astype(np.int32), days.drive, -1)
    seconds = keys.integers(pings["time"]) / keys.MICROSECONDS
    step_m = steps_between(keys.bounds(vehicle), days.points, seconds, PAPER_INTERVAL_S).astype(np.float32)
    found = {"drive": drive, "phase": days.phase.astype(np.int8), "step_m": step_m}
    found["named"] = days.evidence.trip.astype(np.int32)

    others = np.flatnonzero(~is_own & (drive >= 0))
    copied, copied_to = np.r_[days.shared[0], others], np.r_[days.shared[1], days.drive[others]]
    copied, copied_to = copied[stays[copied_to]], copied_to[stays[copied_to]]
    of_copies = {name: values[copied] for name, values in found.items()} | {"drive": number[copied_to]}
    heads, of_fit = pings.take(row), keys.integers(days.fits["drive"])
    drives = keys.with_columns(
        days.drives.drop_columns("row"),
        vehicle_id=heads["vehicle_id"],
        feed_trip_id=_first_given(
            pings["trip_id"], np.where(days.moving & days.evidence.unknown, days.drive, -1), len(row)
        ),
        feed_route_id=_first_given(pings["route_id"], days.drive, len(row)),
        drive=number,
        **_between_dates(days.drives, vehicle, is_own, seconds - day.origin_s),
        under_way=days.under_way(vehicle, day, as_of_s, max_missing_s),
    )
    fits = keys.with_columns(days.fits, vehicle_id=heads["vehicle_id"].take(of_fit), drive=number[of_fit])
    as_given = np.flatnonzero(is_own)[np.argsort(order[is_own], kind="stable")]
    return {
        "ping_drives": pa.table({name: values[as_given] for name, values in found.items()}),
        "ping_copies": keys.with_columns(pings.select(COPIED).take(copied), **of_copies),
        "drives": drives.filter(stays),
        "drive_fits": fits.filter(stays[of_fit]),
    }


def _between_dates(drives: pa.Table, vehicle: Ints, is_own: Flags, seconds: Floats) -> dict[str, Floats]:
    """Where a vehicle goes from one date's trips to the next one's in a long gap, each date has half of that.

    These are the last such middle before each drive, and the first after it.
    """
    changes = np.flatnonzero((np.diff(vehicle) == 0) & (is_own[1:] != is_own[:-1]) & (np.diff(seconds) >= LONG_GAP_S))
    middle_s, whose = ((seconds[changes] + seconds[changes + 1]) / 2).round(), vehicle[changes]
    own, scale = vehicle[keys.integers(drives["row"])], whose * _APART_S + middle_s
    before = np.searchsorted(scale, own * _APART_S + keys.floats(drives["from_s"])) - 1
    after = np.searchsorted(scale, own * _APART_S + keys.floats(drives["to_s"]))
    return {
        name: np.where(look_up(whose, rows, -1) == own, look_up(middle_s, rows, 0), none)
        for name, rows, none in (("date_from_s", before, -np.inf), ("date_to_s", after, np.inf))
    }


def _first_given(column: keys.Column, drive: Ints, drives: int) -> keys.Column:
    rows, first = np.flatnonzero(keys.flags(column.is_valid()) & (drive >= 0))[::-1], np.full(drives, -1)
    first[drive[rows]] = rows
    return column.take(pa.array(first, mask=first < 0))
