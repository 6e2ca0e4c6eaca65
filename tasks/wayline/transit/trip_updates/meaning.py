"""What a date's trip updates say, in terms of its network, for whole trips at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.matching.evidence import CANCELLED, read_evidence
from wayline.transit.prediction.rows import prediction_table
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day
from wayline.transit.reference.timetable import ranges
from wayline.transit.settings import Predictions

OUTCOMES = ("unreadable", "added_trip", "unknown_trip", "unknown_stop", "between_samples", "no_data", "beyond_horizon")
TRIP = ["trip", "start_s"]
UPDATE = [*TRIP, "made_s"]
ONE_POLL_S = 5


@dataclass(frozen=True)
class Said:
    """For each row that names a trip of the network, and a stop of it or none.

    `rows` has `row`, `trip`, `start_s` (-1 unless the trip is frequency-based), `run` (or -1), `made_s`, `place` (the
    number of the stop), `cancelled`, `skipped`, and the arrival and the `delay_s` that it passes on, where it has them.
    """

    rows: pd.DataFrame
    outcome: Ints
    """For all rows, why they are not among those, or -1."""


def read_updates(rows: pa.Table, network: Network, day: Day, use_trip_ids: bool) -> Said:
    """Instants are epoch seconds."""
    patterns, timetable, stop = (
        network.patterns,
        network.timetable,
        keys.integers(pc.index_in(rows["stop_id"], network.stops["stop_id"])),
    )
    places = np.zeros((len(network.stops) + 1, 3))
    places[patterns.stop] = patterns.points
    named = keys.with_columns(
        rows, block_id=pa.nulls(len(rows), pa.string()), schedule_relationship=rows["trip_relationship"]
    )
    said = read_evidence(named, places[stop], network, day, use_trip_ids)
    trip, made_s = said.trip, _seconds(rows["made_at"])
    has_stop = keys.flags(pc.or_(rows["stop_id"].is_valid(), rows["stop_sequence"].is_valid()))
    place = np.where(has_stop, _places(network, trip, stop, keys.integers(rows["stop_sequence"])), 0)
    time_s = {name: _seconds(rows[f"{name}_time"]) for name in ("arrival", "departure")}
    delay_s = {name: keys.floats(rows[f"{name}_delay_s"]) for name in ("arrival", "departure", "trip")}

    is_blank = np.isnan([*time_s.values(), *delay_s.values()]).all(axis=0)
    cancelled, skipped, is_void = _relationships(rows, said.cancelled, has_stop, is_blank)
    faults = [keys.flags(rows["malformed"]) | keys.flags(rows["stray"]) | np.isnan(made_s), said.extra, trip < 0]
    outcome = np.select([*faults, (place < 0) & ~cancelled], range(4), -1)

    row = np.flatnonzero(outcome < 0)
    trip, place, is_repeated = (
        trip[row],
        place[row].clip(min=0),
        keys.flags(network.trips["frequency_based"])[trip[row]],
    )
    start_s = np.where(is_repeated, said.start_s[row], -1)
    run = _runs(network, trip, start_s)
    leaves_s = day.origin_s + np.where(
        is_repeated, np.where(start_s < 0, np.nan, start_s), keys.floats(network.runs["start_s"])[run]
    )
    due_in_s, due_out_s = (
        leaves_s + own[timetable.start[trip] + place] for own in (timetable.arrival_s, timetable.departure_s)
    )
    arrival_s = _first(time_s["arrival"][row], due_in_s + delay_s["arrival"][row])
    departure_s = _first(time_s["departure"][row], due_out_s + delay_s["departure"][row])
    stand_s = (timetable.departure_s - timetable.arrival_s)[timetable.start[trip] + place]
    arrival_s = np.where(place == 0, _first(departure_s, arrival_s), _first(arrival_s, departure_s - stand_s))
    arrival_s = np.where(
        is_void[row], np.nan, _first(arrival_s, due_in_s + np.where(has_stop, np.nan, delay_s["trip"])[row])
    )
    passed_on_s = _first(departure_s - due_out_s, arrival_s - np.where(place == 0, due_out_s, due_in_s))
    columns = {"row": row, "trip": trip, "start_s": start_s, "run": run, "made_s": made_s[row], "place": place}
    columns |= {"cancelled": cancelled[row], "skipped": skipped[row], "arrival_s": arrival_s, "leaves_s": leaves_s}
    found = pd.DataFrame(columns | {"delay_s": np.where(is_void[row], np.nan, passed_on_s)})
    return Said(found.assign(made_s=_poll_times_s(found)), outcome)


def _relationships(rows: pa.Table, cancelled: Flags, has_stop: Flags, is_blank: Flags) -> tuple[Flags, Flags, Flags]:
    """Whether each row cancels its trip, skips its stop, and gives no time for one cause or another.

    One column may stand for the trip's relationship and the stop's, whose numbers mean other things. A number there
    counts only in a row that has no times.
    """
    either = pc.utf8_upper(rows["relationship"])
    is_stops = keys.flags(rows["trip_relationship"].is_valid())
    of_stop = pc.coalesce(pc.utf8_upper(rows["stop_relationship"]), pc.if_else(is_stops, either, None))
    cancelled = cancelled | _is_one_of(either, *CANCELLED[:3]) | (_is_one_of(either, *CANCELLED) & is_blank & ~is_stops)
    skipped = _is_one_of(of_stop, "SKIPPED", "1") | _is_one_of(either, "SKIPPED") | (_is_one_of(either, "1") & is_blank)
    skipped &= has_stop & ~cancelled
    return cancelled, skipped, cancelled | skipped | _is_one_of(of_stop, "NO_DATA", "2") | _is_one_of(either, "NO_DATA")


def _poll_times_s(said: pd.DataFrame) -> pd.Series:
    """A logger may stamp each row as it writes it. Rows that follow closely and repeat no stop are one update."""
    rows = said.sort_values(UPDATE)
    poll = ((rows[TRIP].diff() != 0).any(axis=1) | (rows["made_s"].diff() >= ONE_POLL_S)).cumsum()
    distinct = rows[["made_s", "place"]].assign(poll=poll).drop_duplicates()
    is_several = poll.isin(distinct["poll"][distinct.duplicated(["poll", "place"])])
    return rows["made_s"].where(is_several, rows["made_s"].groupby(poll).transform("max"))


def called_off(said: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that cancel a trip, and those that skip a stop, where that was the last word on it."""
    updates = said.groupby(UPDATE, as_index=False).agg(
        first=("place", "min"), cancelled=("cancelled", "any"), run=("run", "min")
    )
    latest = updates.drop_duplicates(TRIP, keep="last")
    skips = (
        said[said["skipped"] & (said["run"] >= 0)].sort_values("made_s").drop_duplicates([*TRIP, "place"], keep="last")
    )
    # A later update that still covers the stop, and no longer skips it, takes that back.
    later = skips[[*UPDATE, "place", "row"]].merge(updates[~updates["cancelled"]], on=TRIP, suffixes=("", "_later"))
    withdrawn = later["row"][(later["made_s_later"] > later["made_s"]) & (later["first"] <= later["place"])]
    return latest[latest["cancelled"]], skips[~skips["row"].isin(withdrawn)]


def update_tables(
    rows: pa.Table, network: Network, day: Day, sampling: Predictions, use_trip_ids: bool
) -> dict[str, pa.Table]:
    found = read_updates(rows, network, day, use_trip_ids)
    said, outcome = found.rows, found.outcome
    cancelled, skipped = called_off(said)
    first_s = said.groupby([*TRIP, said["made_s"] // sampling.every_s])["made_s"].transform("min")
    sampled = (
        said[said["made_s"] == first_s].sort_values([*UPDATE, "place", "arrival_s"]).drop_duplicates([*UPDATE, "place"])
    )
    stops = _passed_on(sampled, network)
    stops = stops[(stops["arrival_s"] - stops["made_s"]).abs() <= sampling.horizon_s]

    row, is_word = said["row"].to_numpy(), (said["cancelled"] | said["skipped"]).to_numpy()
    is_used = is_word | np.isin(row, stops["row"])
    outcome[row] = np.select([is_used, ~np.isin(row, sampled["row"]), said["arrival_s"].isna()], [-1, 4, 5], 6)
    counts = np.bincount(outcome + 1, minlength=len(OUTCOMES) + 1)
    made_s, trip, place, arrival_s = (
        stops[name].to_numpy().round().astype(np.int64) for name in ("made_s", "trip", "place", "arrival_s")
    )
    vehicle_id = rows["vehicle_id"].take(stops["row"].to_numpy())
    table = prediction_table(network, "agency", made_s, vehicle_id, trip, place, {"predicted_time": arrival_s})
    due_s = stops["leaves_s"].to_numpy() + network.timetable.arrival_s[network.timetable.start[trip] + place]
    return {
        "predictions": keys.with_columns(table, due_s=due_s),
        "cancelled_trips": pa.table({name: cancelled[name].to_numpy(np.int64) for name in TRIP}),
        "skipped_calls": pa.table({name: skipped[name].to_numpy(np.int64) for name in ("run", "place")}),
        "update_counts": pa.table({"outcome": ["kept", *OUTCOMES], "rows": counts}).filter(counts > 0),
    }


def _passed_on(said: pd.DataFrame, network: Network) -> pd.DataFrame:
    """Each stop's arrival. As the standard has it, a delay holds until the next update, and across a skipped stop."""
    update, place = said.groupby(UPDATE, sort=False).ngroup().to_numpy(), said["place"].to_numpy()
    is_last = np.r_[update[1:] != update[:-1], True][: len(said)]
    until = np.where(is_last, np.diff(network.timetable.start)[said["trip"]], np.roll(place, -1))
    before = np.maximum.accumulate(np.where(said["skipped"], -1, np.arange(len(said))))
    delay_s = np.where(
        look_up(update, before, -1) == update, look_up(said["delay_s"].to_numpy(), before, np.nan), np.nan
    )
    counts = np.where(np.isnan(delay_s), 0, until - place - 1)
    others = said.iloc[np.repeat(np.arange(len(said)), counts)].assign(place=ranges(place + 1, counts))
    due_s = others["leaves_s"] + network.timetable.arrival_s[network.timetable.start[others["trip"]] + others["place"]]
    stops = pd.concat([said, others.assign(arrival_s=due_s + np.repeat(delay_s, counts))])
    return stops.sort_values(["made_s", *TRIP, "place"])


def _places(network: Network, trip: Ints, stop: Ints, sequence: Ints) -> Ints:
    """By the stop's sequence, unless its id says otherwise. An id alone is no use if the trip calls there twice."""
    patterns, pattern = network.patterns, look_up(network.trip_pattern, trip, -1)

    def call_with(values: Ints, wanted: Ints) -> Ints:
        calls = pd.Series((keys.run_numbers(patterns.start) << 33) + values).drop_duplicates(keep=False)
        found = pd.Index(calls).get_indexer((pattern << 33) + wanted)
        return np.where((wanted >= 0) & (wanted < 1 << 33), look_up(calls.index.to_numpy(), found, -1), -1)

    by_sequence, by_id = call_with(patterns.stop_sequence, sequence), call_with(patterns.stop, stop)
    # Another platform of the station keeps the sequence.
    call = np.where((by_id >= 0) & (look_up(patterns.stop, by_sequence, -1) != stop), by_id, by_sequence)
    return np.where(call >= 0, call - patterns.start[pattern], -1)


def _runs(network: Network, trip: Ints, start_s: Ints) -> Ints:
    is_repeated = keys.flags(network.trips["frequency_based"])[network.run_trip]
    own = (network.run_trip << 32) + np.where(is_repeated, keys.integers(network.runs["start_s"]), -1)
    return np.asarray(pd.Index(own).get_indexer((trip << 32) + start_s))


def _seconds(instants: keys.Column) -> Floats:
    return keys.floats(instants.cast(pa.int64())) // keys.MICROSECONDS


def _first(given: Floats, otherwise: Floats) -> Floats:
    return np.where(np.isnan(given), otherwise, given)


def _is_one_of(words: keys.Column, *wanted: str) -> Flags:
    return keys.flags(pc.is_in(words, pa.array(wanted)))
