"""The second half of matching, for a whole date at once: which scheduled run each drive was.

It is a linear assignment, since two vehicles rarely run one trip.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.machine.compiled import compiled
from wayline.transit.matching.clocks import USUAL_LIMITS, Clocks, Limits, read_clocks
from wayline.transit.matching.evidence import ADDED, EXTRA, REPLACEMENT, SCHEDULED, UNSCHEDULED
from wayline.transit.matching.options import NAMED, Options, cheapest, cost_of_no_trip, fit_of_extra, list_options
from wayline.transit.matching.sequence import LIMITS, handovers, in_one_piece, not_run
from wayline.transit.matching.sightings import STALE_AFTER_S, STALE_BEFORE_S
from wayline.transit.matching.vehicles import FITS
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day

UNKNOWN_ROUTE = "N/A"
SAME_BLOCK = -3.0
"""For two drives in a row on trips of one block."""
COUPLED_S = 45.0
"""Two vehicles that are this close all along the way are one train, or as good as one bus."""
OVERLAP_M = 500.0
RIVAL_FREE, RIVAL_INFERRED = 3.0, 1.0
"""An inferred trip is in doubt if one that nobody drove, or another inferred one, costs less than this much more."""
MATCHES = pa.schema(
    {
        **dict.fromkeys(
            (
                "vehicle_id",
                "trip_id_performed",
                "trip_id",
                "trip_id_scheduled",
                "route_id",
                "trip_source",
                "relationship",
            ),
            pa.string(),
        ),
        **dict.fromkeys(("trip", "run", "party"), pa.int64()),
        **dict.fromkeys(("under_way", "joins_late", "cut_short"), pa.bool_()),
        **dict.fromkeys((*LIMITS, "clock_s", "rival_s"), pa.float64()),
        "replaces": pa.int64(),
        "drive": pa.int32(),
    }
)


@dataclass(frozen=True)
class Matches:
    trips: pa.Table
    """vehicle_id and drive, for the drives that are trips, with their trip performed: see `_table`."""
    clocks: Clocks
    not_run: Ints
    """The runs that their block's vehicle had no time for."""


def match_drives(
    drives: pa.Table,
    fits: pa.Table | None,
    network: Network,
    day: Day,
    cancelled: Collection[int] = (),
    limits: Limits = USUAL_LIMITS,
) -> Matches:
    """Both tables have vehicle_id and drive, and may come in any order."""
    fits = FITS.empty_table() if fits is None else fits
    drives = drives.sort_by([("vehicle_id", "ascending"), ("drive", "ascending")])
    fits = fits.set_column(fits.column_names.index("drive"), "drive", pa.array(rows_of(drives, fits)))
    fits = fits.sort_by([("drive", "ascending"), ("pattern", "ascending")])
    options = list_options(drives, fits, network, day)
    clocks = read_clocks(options, drives, fits, network, day, limits)
    if clocks.shift_s.any():
        options = list_options(drives, fits, network, day, clocks.shift_s)
    is_laps = keys.integers(network.runs["headway_s"]) > 0
    said = keys.integers(drives["relationship"])[options.drive]
    is_extra = np.isin(said, EXTRA) & ~is_laps[options.run]
    is_extra |= (said == REPLACEMENT) & (keys.integers(drives["trip"])[options.drive] >= 0) & ~options.named
    delay_s = np.median(options.delays_s, axis=1)
    usable = (
        (options.named | ~np.isin(options.run, list(cancelled)))
        & (delay_s >= -STALE_BEFORE_S)
        & (delay_s <= STALE_AFTER_S)
    )
    options = options.where(usable & ~is_extra)

    vehicle, no_trip = keys.ranks(drives["vehicle_id"])[0], cost_of_no_trip(drives, fits, network)
    options = options.where(options.cost + SAME_BLOCK < no_trip[options.drive])
    block, start_s = (
        network.trip_block[network.run_trip[options.run]],
        keys.integers(network.runs["start_s"])[options.run],
    )
    kept_block = _block_keeping(keys.bounds(options.drive), vehicle[options.drive], block, start_s, options.cost)
    # Being on the block picks among trips. It says less about whether a drive was a trip at all.
    no_trip += look_up(kept_block, cheapest(options, len(drives), options.cost + kept_block), 0) / 2
    options = options._replace(cost=options.cost + kept_block)
    run, leader = _assign(options, drives, no_trip, fits, is_laps)
    trips, fit = _table(drives, fits, run, leader, network)
    trips = keys.with_columns(trips, clock_s=clocks.off_s, rival_s=_rivals_s(options, run, is_laps))
    rows = in_one_piece(trips, drives, np.flatnonzero((fit >= 0) | keys.flags(drives["unknown"])))
    trips, drives = trips.take(rows), drives.take(rows)
    fits = fits.take(pa.array(fit[rows], mask=fit[rows] < 0))
    trips = keys.with_columns(trips, **handovers(trips, drives, fits, network))
    return Matches(trips.select(MATCHES.names).cast(MATCHES), clocks, not_run(trips, drives, network, day))


def rows_of(drives: pa.Table, rows: pa.Table) -> Ints:
    """The row of `drives` with the same vehicle_id and drive as each of `rows`, or -1."""
    own, names = keys.ranks(drives["vehicle_id"])
    rank, distinct = keys.ranks(rows["vehicle_id"])
    vehicle, number = (
        look_up(keys.integers(pc.index_in(distinct, value_set=names)), rank, -1),
        keys.integers(rows["drive"]),
    )
    width = keys.integers(drives["drive"]).max(initial=0) + 2
    table = np.full((len(names) + 1, width), -1)
    table[own, keys.integers(drives["drive"])] = np.arange(len(drives))
    return table[vehicle, number.clip(-1, width - 1)]


def _rivals_s(options: Options, run: Ints, is_laps: Flags) -> Floats:
    """For each drive whose run is in doubt, how much later it would be on the next likeliest. Otherwise NaN."""
    is_own, own = options.run == run[options.drive], np.full(len(run), -1)
    own[options.drive[is_own]] = np.flatnonzero(is_own)
    margin = np.full(len(is_laps), RIVAL_FREE)
    margin[options.run[is_own]] = RIVAL_INFERRED
    margin[options.run[is_own & options.named]] = -np.inf
    chosen = own[options.drive]
    is_rival = (chosen >= 0) & ~is_own & ~options.named[chosen] & ~is_laps[options.run]
    rivals = options.where(is_rival & (options.cost - options.cost[chosen] < margin[options.run]))
    rival_s = look_up(np.median(rivals.delays_s, axis=1), cheapest(rivals, len(run)), np.nan)
    return rival_s - look_up(np.median(options.delays_s, axis=1), own, np.nan)


@compiled
def _block_keeping(edges: Ints, vehicle: Ints, block: Ints, start_s: Ints, cost: Floats) -> Floats:
    """What each option gains from the vehicle's other drives being on its block: the forward-backward algorithm."""
    gain = np.zeros((2, len(cost)))
    for side in range(2):
        for n in range(1, len(edges) - 1):
            here, other = (n, n - 1) if side == 0 else (len(edges) - 2 - n, len(edges) - 1 - n)
            if vehicle[edges[here]] != vehicle[edges[other]]:
                continue
            least = np.inf
            for b in range(edges[other], edges[other + 1]):
                least = min(least, cost[b] + gain[side, b])
            for a in range(edges[here], edges[here + 1]):
                for b in range(edges[other], edges[other + 1]):
                    if 0 <= block[a] == block[b] and (start_s[a] - start_s[b]) * (here - other) > 0:
                        gain[side, a] = min(gain[side, a], cost[b] + gain[side, b] - least + SAME_BLOCK)
    return gain[0] + gain[1]


def _assign(options: Options, drives: pa.Table, no_trip: Floats, fits: pa.Table, is_laps: Flags) -> tuple[Ints, Ints]:
    """Each drive's run or -1, and the drive with which it runs that trip: itself, unless it follows another."""
    vehicle, goes_on = keys.ranks(drives["vehicle_id"])[0], keys.flags(drives["goes_on"])
    size, own = len(vehicle), np.arange(len(vehicle))
    best = cheapest(options, size)
    ends_m = np.stack([keys.floats(fits[name])[options.fit] for name in ("from_m", "to_m")], axis=1)
    leader, is_second_lap = _companions(options, best, vehicle, keys.integers(drives["trip"]) >= 0, ends_m)

    # A drive that is left without a run of its own may be a second vehicle on the trip that it names, or a further lap.
    laps, named = look_up(is_laps[options.run], best, False), look_up(options.named, best, False)
    is_part = goes_on | np.roll(goes_on, -1)
    shared = look_up(options.cost, best, np.inf) + np.where(
        laps, 2.0, np.where(named & ~is_second_lap & ~is_part, -NAMED, np.inf)
    )
    open_to = np.flatnonzero(leader[options.drive] == options.drive)
    runs, column = np.unique(options.run[open_to], return_inverse=True)
    rows, columns = np.r_[options.drive[open_to], own], np.r_[column, len(runs) + own]
    costs = np.r_[options.cost[open_to], np.minimum(no_trip, shared)]
    # Whole numbers keep the solver's ties exact.
    weights = np.rint(1000 * (costs - costs.min(initial=0))) + 1
    found = min_weight_full_bipartite_matching(csr_array((weights, (rows, columns)), (size, len(runs) + size)))[1]

    run = np.where(found < len(runs), look_up(runs, found.clip(max=len(runs)), -1), -1)
    run = np.where((run < 0) & (shared < no_trip), look_up(options.run, best, -1), run)[leader]
    # Where the trip id changed on the way and one of the two is not believed, the other holds throughout.
    parts = np.flatnonzero(goes_on)
    for drive, other in (*zip(parts, parts - 1, strict=True), *zip(parts[::-1] - 1, parts[::-1], strict=True)):
        if run[drive] < 0 <= run[other]:
            run[drive], leader[drive] = run[other], leader[other]
    return run, leader


def _companions(options: Options, best: Ints, vehicle: Ints, names_any: Flags, ends_m: Floats) -> tuple[Ints, Flags]:
    """Drives that would all be one run follow the likeliest if they are coupled to it, or drive other parts of it.

    Also returns which drives repeat a likelier drive of the same vehicle.
    """
    leader, is_second_lap = np.arange(len(best)), np.zeros(len(best), bool)
    own = best[best >= 0]
    own = own[np.lexsort((options.cost[own], options.run[own]))]
    edges = keys.bounds(options.run[own])
    for first, end in (pair for pair in pairwise(edges) if pair[1] - pair[0] > 1):
        party = [own[first]]
        for option in own[first + 1 : end]:
            drive, others = options.drive[option], options.drive[party]
            is_same = vehicle[others] == vehicle[drive]
            overlap_m = np.minimum(ends_m[party, 1], ends_m[option, 1]) - np.maximum(
                ends_m[party, 0], ends_m[option, 0]
            )
            is_apart = overlap_m <= np.minimum(OVERLAP_M, np.ptp(ends_m[option]) / 2)
            is_apart &= ~is_same | ((others < drive) == (ends_m[party, 0] < ends_m[option, 0]))
            is_coupled = ~is_same & (
                np.abs(options.delays_s[party] - options.delays_s[option]).max(axis=1) <= COUPLED_S
            )
            takes_over = is_apart.all() and (is_same.any() or (options.named[option] and options.named[party[0]]))
            has_moved_on = (
                drive > others[0] and options.named[party[0]] and names_any[drive] and not options.named[option]
            )
            if (takes_over and not has_moved_on) or (is_coupled & ~is_apart).any():
                leader[drive] = others[0]
                party.append(option)
            is_second_lap[drive] = is_same.any()
    return leader, is_second_lap


def _table(drives: pa.Table, fits: pa.Table, run: Ints, leader: Ints, network: Network) -> tuple[pa.Table, Ints]:
    """What each drive would be as a trip, and its fit or -1. An extra trip borrows the stops of a scheduled one.

    Drives have the same `party` if they are one trip to its riders. `joins_late` and `cut_short` say that the vehicle
    was seen not to drive that end of it.
    """
    of_fit, pattern = keys.integers(fits["drive"]), keys.integers(fits["pattern"])
    trip, fit = look_up(network.run_trip, run, -1), np.where(run < 0, fit_of_extra(drives, fits, network), -1)
    is_extra, is_unknown = fit >= 0, keys.flags(drives["unknown"])
    own = np.flatnonzero(pattern == look_up(network.trip_pattern, trip, -1)[of_fit])
    fit[of_fit[own]] = own
    named_trip, stated_s = (look_up(keys.integers(fits[name]), fit, -1) for name in ("named_trip", "named_start_s"))
    is_borrowed = is_extra & (look_up(keys.floats(fits["named_share"]), fit, 0) <= 0.5)
    borrowed = look_up(network.pattern_trip[pattern], fit, -1)
    trip = np.select([is_borrowed, is_extra], [borrowed, named_trip], trip)

    keeps_headway = look_up(keys.integers(network.runs["headway_s"]), run, 0) > 0
    is_lap = is_extra | keeps_headway
    start_s = np.where(
        look_up(keys.flags(network.trips["frequency_based"]), trip, False),
        look_up(keys.integers(network.runs["start_s"]), run, -1),
        -1,
    )
    lap_s = _lap_starts(drives, trip, np.where(named_trip == trip, stated_s, -1), leader)
    start_s = np.where(is_lap, lap_s, start_s)
    said, said_trip = keys.integers(drives["relationship"]), keys.integers(drives["trip"])
    meant = np.where(is_borrowed, said_trip, trip)
    scheduled = network.trips["trip_id"].take(pa.array(meant, mask=meant < 0))
    trip_id = pc.coalesce(scheduled, drives["feed_trip_id"])
    route = network.trips["route_id"].take(pa.array(trip, mask=trip < 0))
    feed_route = pc.if_else(pa.array(is_unknown), drives["feed_route_id"], None)
    relationship = np.select(
        [keeps_headway, run >= 0, said == REPLACEMENT, said == SCHEDULED],
        [UNSCHEDULED, SCHEDULED, ADDED, UNSCHEDULED],
        said,
    )
    columns = {
        **{name: drives[name] for name in ("vehicle_id", "drive", "under_way")},
        "trip_id_performed": _performed_ids(
            pc.coalesce(trip_id, "added"),
            drives["vehicle_id"],
            pa.array(start_s, mask=~is_lap & (start_s < 0)),
            feed_route,
        ),
        "trip_id": trip_id,
        "trip_id_scheduled": scheduled,
        "route_id": pc.coalesce(route, feed_route, UNKNOWN_ROUTE),
        "trip_source": keys.labels(((trip != named_trip) & ~is_extra).astype(int), ("feed", "inferred")),
        "relationship": keys.labels(relationship, ("Scheduled", "Added", "Unscheduled", "Duplicated")),
        "trip": trip,
        "run": run,
        "replaces": np.where((said == REPLACEMENT) & is_extra, said_trip, -1),
        "party": np.where(is_lap | (run < 0), len(network.runs) + leader, run),
        "joins_late": look_up(keys.floats(fits["missed_start_m"]), fit, 0) > 0,
        "cut_short": look_up(keys.floats(fits["missed_end_m"]), fit, 0) > 0,
    }
    return pa.table(columns), fit


def _lap_starts(drives: pa.Table, trip: Ints, stated_s: Ints, leader: Ints) -> Ints:
    """The start that the feed states, for the first lap that carries it. Otherwise when it was first seen moving."""
    vehicle, leads = keys.ranks(drives["vehicle_id"])[0], np.flatnonzero(leader == np.arange(len(leader)))
    order = leads[keys.order_by(vehicle[leads], trip[leads], stated_s[leads])]
    is_first = np.zeros(len(leader), bool)
    is_first[order[keys.bounds(vehicle[order], trip[order], stated_s[order])[:-1]]] = True
    return np.where(is_first & (stated_s >= 0), stated_s, keys.floats(drives["from_s"]).astype(np.int64))[leader]


def _performed_ids(trip: keys.Column, vehicle: keys.Column, start_s: pa.Array, route: pa.Array) -> pa.Array:
    """trip:vehicle, and where they are part of the key, @start time in seconds and /route."""

    def escaped(text: keys.Column) -> keys.Column:
        for character in "%:@/":
            text = pc.replace_substring(text, character, f"%{ord(character):02X}")
        return text

    name = pc.binary_join_element_wise(escaped(trip), escaped(vehicle), ":")
    for mark, part in (("@", start_s.cast(pa.string())), ("/", escaped(route))):
        name = pc.coalesce(pc.binary_join_element_wise(name, part, mark), name)
    return name
