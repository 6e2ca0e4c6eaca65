"""The kernel on the synthetic city, against the slow reference and against what the generator really did."""

import numpy as np
import pyarrow as pa
import pytest

from tests.transit.generated import PLAN, generated_trips, generated_truth
from tests.transit.in_memory import run_day
from tests.transit.reference import assert_same_context, in_trips, reference_pings
from wayline.transit.context.pings import WRONG_STREET
from wayline.transit.settings import Context


@pytest.fixture(scope="module", params=[1, 2, 3, 4, 5, 6])
def day(request, tmp_path_factory):
    rows, *where = generated_trips(tmp_path_factory.mktemp("city"), request.param)
    return rows, where, generated_truth(request.param)


def in_context(rows, where, settings=None):
    return run_day(rows, *where, interval_s=PLAN.interval_s, context=settings).tables["pings"]


def beside_truth(day):
    rows, where, truth = day
    found = in_context(rows, where).to_pandas()
    found["trip_id"] = found["trip_id"].mask(found["trip_source"] == "inferred", found["feed_trip_id"])
    return found.merge(truth.pings.to_pandas(), on=["trip_id", "time"], suffixes=("", "_true"), validate="1:1")


def test_kernel_equals_the_reference_in_any_row_order(day):
    rows, where, _ = day
    reference = reference_pings(in_trips(in_context(rows, where)), where[0], Context())
    for order in (np.arange(len(rows))[::-1], np.random.default_rng(0).permutation(len(rows))):
        assert_same_context(in_context(rows.take(order), where), reference)


def test_kernel_equals_the_reference_with_other_thresholds(day):
    rows, where, _ = day
    settings = Context(move_m=8, stop_radius_m=18, route_buffer_m=50, intersection_radius_m=12)
    found = in_context(rows, where, settings)
    assert_same_context(found, reference_pings(in_trips(found), where[0], settings))


def test_comparison_notices_a_difference(day):
    rows, where, _ = day
    found = in_context(rows.slice(0, 60), where, Context(move_m=1))
    with pytest.raises(AssertionError, match="motion is"):
        assert_same_context(found, reference_pings(in_trips(found), where[0], Context()))


def test_every_ping_is_in_its_true_trip_or_waits_at_a_terminal(day):
    found = in_context(*day[:2]).to_pandas()
    assert len(found) == len(day[2].pings)
    assert set(found["phase"]) <= {"in_trip", "layover"}
    # A trip keeps its vehicle for a minute after it arrives, unless the feed names the next one.
    alighting = found.query("feed_trip_id == 'unscheduled-1' and trip_source == 'feed'")
    assert len(alighting) <= 60 / PLAN.interval_s
    assert len(beside_truth(day)) == (found["phase"] == "in_trip").sum() - len(alighting) > 0.8 * len(found)


def test_the_trips_are_found_without_their_ids(day):
    rows, where, _ = day
    nameless = rows.drop_columns(["trip_id", "route_id"])
    for name in ("trip_id", "route_id"):
        nameless = nameless.append_column(name, pa.nulls(len(rows), pa.string()))
    ours, theirs = (run_day(own, *where).trips_performed.query("trip_id_scheduled.notna()") for own in (nameless, rows))
    assert set(ours["trip_id_performed"]) >= set(theirs.query("not incomplete")["trip_id_performed"])
    assert len(ours) <= len(theirs)
    assert (set(ours["trip_source"]), (theirs["trip_source"] == "inferred").sum()) == ({"inferred"}, 1)


def test_a_bus_standing_at_a_stop_is_given_that_stop(day):
    pings = beside_truth(day)
    pings["second"] = pings["time"].astype("int64") / 1e6
    pairs = pings.merge(day[2].visits.to_pandas(), on="trip_id", suffixes=("", "_true"))
    standing = pairs.query("arrival <= second <= departure")
    assert len(standing) > 200
    assert list(standing["stop_id"]) == list(standing["stop_id_true"])
    assert list(standing["stop_sequence"]) == list(standing["stop_sequence_true"])


def test_streets_and_distances_are_the_true_ones(day):
    pings = beside_truth(day).dropna(subset="street_name_true")
    between_crossings = pings[pings["intersection_id"].isna()]
    assert len(between_crossings) > 400
    assert list(between_crossings["street_name"]) == list(between_crossings["street_name_true"])
    assert (between_crossings["along_m"] - between_crossings["along_m_true"]).abs().max() < 20


def test_the_detour_the_silence_and_the_unknown_trip_are_marked(day):
    pings, trips = beside_truth(day), day[2].trips.to_pandas()
    for marked, true in (
        (pings["street_name"] == WRONG_STREET, trips["detour"]),
        (pings["incomplete"], trips["incomplete"]),
        (pings["trip_source"] == "inferred", ~trips["in_gtfs"]),
    ):
        assert true.any()
        assert set(pings["trip_id"][marked]) == set(trips["trip_id"][true])
