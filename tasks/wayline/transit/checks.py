"""The figures that the transit suites in expectations/ check, and what each says about the likely cause."""

from collections import Counter
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.flows.checks import flow_measures
from wayline.gtfs.feed import Feed
from wayline.keyed.passes import pieces_of, reduce_files
from wayline.pipeline.clean import clean_measures
from wayline.quality.gate import gate
from wayline.runs.run import Run
from wayline.transit.cleaning.step import frozen_fix_share
from wayline.transit.context.counts import PingCounter
from wayline.transit.live.ingest import feed_measures
from wayline.transit.matching.step import CLOCKS
from wayline.transit.reference.loading import reference_of
from wayline.transit.reference.network import Network
from wayline.transit.settings import Settings
from wayline.transit.visits.symptoms import IN_TRIPS
from wayline.wording import counted

type Figures = dict[str, Any]

EXAMPLES = 3
FEWEST_MOVES = 50
"""Fewer moves outside trips are one vehicle's way to the depot, and say nothing about the GTFS."""
FEWEST_OF_A_ROUTE = {"pings": 50, "passed": 50, "starts": 10}
SHARED_BY = 3
"""An id that the GTFS lacks and that so many vehicles carry stands for no trip."""
LAST_MINUTES = 10
"""A trip that is heard this near the end of the date's pings may have been cut off with them."""


def gate_clean(run: Run[Settings]) -> str:
    reference, measures = reference_of(run), clean_measures(run)
    for day, figures in measures.items():
        feed, details = reference.schedule.feed_on(day), figures["details"]
        figures |= _known_trips(run.read("named_trips", day) if feed else [], feed, day, details)
        figures |= _broken_rows(reference.schedule.feeds_on(day), details)
        figures |= feed_measures(run, reference.schedule, day) | {"frozen_fix_share": frozen_fix_share(run, day)}
    return gate(run, measures)


def gate_results(run: Run[Settings]) -> str:
    reference, days, flows, clocks = reference_of(run), run.days(), flow_measures(run), run.load(CLOCKS)
    counter, rows = PingCounter(run.lake), {day: run.count("pings", [day]) for day in days}
    reduce_files(run, counter, pieces_of(run, ["pings"], days), rows, counter)
    measures: dict[date, Figures] = {day: _ping_figures(run.totals("ping_counts", day)) | flows[day] for day in days}
    for day, figures in measures.items():
        network, details = reference.on(day).network, figures["details"]
        matches = run.table("matches", day)
        driven = np.unique(keys.integers(matches["trip"])) if matches else np.empty(0, np.int64)
        figures["pings_lost"] = run.count("clean_pings", [day]) - figures["pings"]
        figures |= _on_routes(run.read("off_trip", day) if len(network.trips) else [], driven, figures)
        figures |= _shapes(network, driven, details) | _clock(clocks.get(day), details)
        figures |= _visits(run, day, details) | {"timed_end_share": _timed_end_share(run, day)}
        figures |= _by_route(run, day, network, _astray(run.read("off_trip", day), driven), details)
        figures["cancelled_and_delivered"] = _cancelled_and_delivered(run.table("scheduled_trips", day))
    return gate(run, measures)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _ping_figures(total: Figures) -> Figures:
    return {name: total[name] for name in ("pings", "scheduled_pings", "near_route_pings")} | {
        "repeated_pings": total["repeated_pings"] if total["pings"] else None,
        "incomplete_trip_share": _share(total["incomplete_trips"], total["trips"]),
    }


def _known_trips(named: list[Figures], feed: Feed | None, day: date, details: Figures) -> Figures:
    vehicles = Counter(trip["trip_id"] for trip in named if trip["trip"] < 0)
    named = [trip for trip in named if vehicles[trip["trip_id"]] < SHARED_BY or len(vehicles) > SHARED_BY]
    if feed and (unknown := sorted({trip["trip_id"] for trip in named if trip["trip"] < 0})):
        scheduled = [*sorted(feed.trips_on(day)["trip_id"]), *feed.trips["trip_id"][:EXAMPLES]]
        ours, theirs = (", ".join(map(repr, ids[:EXAMPLES])) for ids in (unknown, scheduled))
        details["trips_in_gtfs_share"] = (
            f"The feed has trip ids such as {ours}; {feed.name} has {theirs}. If they differ by a prefix or a suffix, "
            "set source.trip_id_pattern. If they belong to another version, set matching.use_trip_ids to false."
        )
    return {"trips_in_gtfs_share": _share(sum(trip["trip"] >= 0 for trip in named), len(named))}


def _broken_rows(feeds: tuple[Feed, ...], details: Figures) -> Figures:
    if not feeds:
        return dict.fromkeys(["broken_schedule_share", "broken_schedule_rows"])
    worst = max(feeds, key=lambda feed: (feed.broken_share, len(feed.faults)))
    if len(worst.faults):
        examples = (
            f"{file} has {counted(len(rows), 'such row')}, the first being row {rows['source_row'].iloc[0]}: "
            f"{rows['fault'].iloc[0]}."
            for file, rows in worst.faults.sort_values("source_row").groupby("file")
        )
        text = f"In {worst.name}, {' '.join(examples)} Once a date is published, schedule_faults lists them all."
        details |= dict.fromkeys(["broken_schedule_share", "broken_schedule_rows"], text)
    rows = sum(len(feed.faults) for feed in feeds)
    return {"broken_schedule_share": worst.broken_share, "broken_schedule_rows": rows}


def _astray(moves: list[Figures], driven: np.ndarray) -> list[Figures]:
    """A vehicle that drives about under the id of a trip which nobody drove is away from that trip's route."""
    trips = set(driven.tolist())
    return [row for row in moves if row["named"] >= 0 and row["named"] not in trips]


def _on_routes(moves: list[Figures], driven: np.ndarray, figures: Figures) -> Figures:
    astray = sum(row["moves"] for row in _astray(moves, driven))
    if astray < FEWEST_MOVES and not figures["scheduled_pings"]:
        astray = 0
    in_trips = sum(row["moves"] for row in moves if row["named"] == IN_TRIPS)
    figures["details"]["near_route_share"] = "Check that the GTFS is the one for this feed and this date."
    return {
        "near_route_share": _share(figures["near_route_pings"], figures["scheduled_pings"] + astray),
        "in_trip_share": _share(in_trips, sum(row["moves"] for row in moves)),
    }


def _shapes(network: Network, driven: np.ndarray, details: Figures) -> Figures:
    trips = network.trips.take(driven[driven >= 0])
    has_shape = ~network.paths.from_stops[network.patterns.path[keys.integers(trips["pattern"])]]
    faults = sorted(pc.unique(trips["shape_fault"].drop_null()).to_pylist())
    details["unfit_shapes"] = " ".join(f"{fault[0].upper()}{fault[1:]}." for fault in faults[:EXAMPLES])
    return {"unfit_shapes": len(faults) if faults or has_shape.any() else None}


def _clock(late_s: float | None, details: Figures) -> Figures:
    if late_s is not None:
        details["clock_offset_s"] = (
            f"The whole fleet seems {abs(late_s) / 60:.0f} minutes {'late' if late_s > 0 else 'early'}. Its clock or "
            "the timetable may have missed a change to or from summer time, or the times may be in another zone: "
            "see timezone and source.ignore_offset. The date's delays are withheld."
        )
    return {"clock_offset_s": late_s}


def _visits(run: Run[Settings], day: date, details: Figures) -> Figures:
    total = run.totals("symptoms", day, *(name for name in run.contracts["symptoms"].columns if name != "route_id"))
    details["inferred_trip_share"] = (
        "The feed's trip ids are often missing, stale or set for another trip."
        if run.count("named_trips", [day])
        else "No trip ids are used, so a vehicle that is over half a headway late may be taken for the next one."
    )
    return {
        "timed_stop_share": _share(total["timed"], total["passed"]),
        "backward_times": total["backwards"] if total["timed"] else None,
        "early_start_share": _share(total["early"], total["starts"]),
        "too_fast_runs": total["too_fast"] if total["timed"] else None,
        "borrowed_times": total["borrowed"] if total["timed"] else None,
        "impossible_speed_share": _share(total["impossible"], total["timed"] + total["impossible"]),
        "inferred_trip_share": _share(total["inferred"], total["trips"]),
        "not_due_share": _share(total["not_due"], total["trips"]),
    }


def _by_route(run: Run[Settings], day: date, network: Network, astray: list[Figures], details: Figures) -> Figures:
    """The shares of the worst route, which those of a large network hide. One route alone is the network."""
    away = [{"route_id": network.trips["route_id"][row["named"]].as_py(), "pings": row["moves"]} for row in astray]
    columns = list(run.contracts["symptoms"].columns)
    routes = pd.DataFrame(run.read("symptoms", day) + away, columns=columns).groupby("route_id").sum().astype(float)
    figures: Figures = {}
    for name, part, whole, is_good in (
        ("route_near_route_share", "near_pings", "pings", True),
        ("route_timed_stop_share", "timed", "passed", True),
        ("route_impossible_speed_share", "impossible", "passed", False),
        ("route_early_start_share", "early", "starts", False),
    ):
        shares = (routes[part] / routes[whole])[routes[whole] >= FEWEST_OF_A_ROUTE[whole]].sort_values(
            ascending=is_good
        )
        figures[name] = shares.iloc[0] if len(shares) and len(routes) > 1 else None
        details[name] = f"By route: {', '.join(f'{key} has {own:.0%}' for key, own in shares[:EXAMPLES].items())}."
    off, trips = routes["off_clock"], routes["trips"].sum()
    details["off_clock_trips"] = f"They are on these routes: {', '.join(off.index[off > 0][:10])}."
    return figures | {"off_clock_trips": off.sum() if off.sum() < trips else None}


def _cancelled_and_delivered(trips: pa.Table | None) -> int | None:
    if trips is None:
        return None
    return int((keys.flags(pc.equal(trips["status"], "observed")) & keys.flags(trips["not_run"])).sum())


def _timed_end_share(run: Run[Settings], day: date) -> float | None:
    if not (parts := run.parts("trips_performed", [day])):
        return None
    columns = ["shape_id", "actual_trip_end", "last_ping_time", "under_way"]
    trips = pa.concat_tables(run.lake.read(part, columns) for part in parts)
    heard_s, has_end = keys.integers(trips["last_ping_time"]) / keys.MICROSECONDS, trips["actual_trip_end"].is_valid()
    is_over = (heard_s < heard_s.max(initial=0) - 60 * LAST_MINUTES) & ~keys.flags(trips["under_way"])
    judged = (is_over | keys.flags(has_end)) & keys.flags(trips["shape_id"].is_valid())
    return _share(int(keys.flags(has_end).sum()), int(judged.sum()))
