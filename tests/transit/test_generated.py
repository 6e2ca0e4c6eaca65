"""The kernel on the synthetic city, against the slow reference and against what the generator really did."""

import numpy as np
import pytest

from tests.transit.generated import PLAN, generated_trips, generated_truth
from tests.transit.reference import assert_same_context, reference_pings
from wayline.transit.context import WRONG_STREET, contextualize, trace
from wayline.transit.settings import Context


@pytest.fixture(scope="module", params=[1, 2, 3, 4, 5, 6])
def day(request, tmp_path_factory):
    return *generated_trips(tmp_path_factory.mktemp("city"), request.param), generated_truth(request.param)


def in_context(pings, network, settings=None):
    settings = settings or Context()
    return contextualize(trace(pings, network, settings), network, settings, PLAN.interval_s, 500)


def beside_truth(day):
    pings, network, truth = day
    found = in_context(pings, network).to_pandas()
    return found.merge(truth.pings.to_pandas(), on=["trip_id", "time"], suffixes=("", "_true"), validate="1:1")


def test_kernel_equals_the_reference_in_any_row_order(day):
    pings, network, _ = day
    reference = reference_pings(pings, network, Context())
    rows = np.arange(len(pings))
    for order in (rows, rows[::-1], np.random.default_rng(0).permutation(rows)):
        assert_same_context(in_context(pings.take(order), network), reference)


def test_kernel_equals_the_reference_with_other_thresholds(day):
    pings, network, _ = day
    settings = Context(move_m=8, stop_radius_m=18, route_buffer_m=50, intersection_radius_m=12)
    assert_same_context(in_context(pings, network, settings), reference_pings(pings, network, settings))


def test_comparison_notices_a_difference(day):
    pings, network, _ = day
    pings = pings.slice(0, 60)
    with pytest.raises(AssertionError, match="motion is"):
        assert_same_context(in_context(pings, network, Context(move_m=1)), reference_pings(pings, network, Context()))


def test_a_bus_standing_at_a_stop_is_given_that_stop(day):
    pings = beside_truth(day).query("trip_id != 'unscheduled-1'")
    pings["second"] = pings["time"].astype("int64") / 1e6
    pairs = pings.merge(day[2].visits.to_pandas(), on="trip_id", suffixes=("", "_true"))
    standing = pairs.query("arrival <= second <= departure")
    assert len(standing) > 200
    assert list(standing["stop_id"]) == list(standing["stop_id_true"])
    assert list(standing["stop_sequence"]) == list(standing["stop_sequence_true"])


def test_streets_and_distances_are_the_true_ones(day):
    pings = beside_truth(day).query("trip_id != 'unscheduled-1'").dropna(subset="street_name_true")
    between_crossings = pings[pings["intersection_id"].isna()]
    assert len(between_crossings) > 400
    assert list(between_crossings["street_name"]) == list(between_crossings["street_name_true"])
    assert (between_crossings["along_m"] - between_crossings["along_m_true"]).abs().max() < 20


def test_the_detour_the_silence_and_the_unknown_trip_are_marked(day):
    pings, trips = beside_truth(day), day[2].trips.to_pandas()
    assert len(pings) == len(day[2].pings)
    for marked, true in (
        (pings["street_name"] == WRONG_STREET, trips["detour"]),
        (pings["incomplete"], trips["incomplete"]),
        (pings["motion_class"].isna(), ~trips["in_gtfs"]),
    ):
        assert true.any()
        assert set(pings["trip_id"][marked]) == set(trips["trip_id"][true])
