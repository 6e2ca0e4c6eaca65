"""What the predictor knows of buses, on a synthetic line."""

from datetime import timedelta

import numpy as np
import pytest

from tests.gtfs.synthetic import FREQUENCIES
from tests.predictions.replaying import DATE, TIMES, drive, predicted, write_line
from tests.transit.generated import raw_rows
from tests.transit.in_memory import Agency, run_day
from tests.transit.small_town import ping
from wayline.transit.prediction.history import VISITS

pytestmark = pytest.mark.filterwarnings("ignore:indexing past lexsort depth")


def trips(found, moment):
    return list(dict.fromkeys(trip for made, trip, _ in found.index if made == moment))


@pytest.mark.parametrize("trip_id", ["out1", None])
def test_a_late_bus_is_predicted_to_the_end_of_its_next_trip(line, trip_id):
    found = predicted(line, drive(trip_id, (60, 0), (120, 0), (420, 1500)), 420).loc[420]
    assert list(found.index) == [("out1", stop) for stop in "CDE"] + [("back1", stop) for stop in "EDCBA"]
    assert found.loc["out1", "expected"].to_numpy() == pytest.approx([520, 720, 920], abs=40)
    assert 1200 <= found.loc["back1", "predicted"]["E"] <= 1260  # The layover takes up the delay.
    times = found[TIMES].to_numpy()
    assert (np.diff(times, axis=0) > 0).all()
    assert (np.diff(times, axis=1) >= 0).all()
    assert (found["predicted"] < found["expected"]).all()
    assert (np.diff(found.loc["back1", "predicted"]) >= 0.49 * np.diff(found.loc["back1", "expected"])).all()


def test_a_delay_beyond_the_layover_passes_to_the_next_trip(line):
    found = predicted(line, drive("out1", (600, 0), (1200, 3000)), 1200).loc[1200, "expected"]
    assert found["back1", "E"] == pytest.approx(found["out1", "E"] + 60, abs=15)


def test_the_vehicle_ahead_tells_of_a_jam(line):
    behind = drive("out2", (600, 0), (700, 500), vehicle="behind")
    clear, jammed = (drive("out1", (0, 0), (200, 1000), (200 + s, 2000), (400 + s, 3000)) for s in (200, 400))
    times = [predicted(line, ahead + behind, 700).loc[700, "expected"]["out2"] for ahead in (clear, jammed)]
    assert times[1]["B"] == pytest.approx(times[0]["B"], abs=15)
    assert 120 < times[1]["C"] - times[0]["C"] < 220


@pytest.mark.parametrize(("leaves_s", "at_d"), [(400, 1200), (260, 1060)])
def test_it_learns_whether_early_buses_wait_at_a_timepoint(line, leaves_s, at_d):
    def early(trip, start):
        way = (-10, 0), (0, 0), (240, 2000), (leaves_s, 2000), (leaves_s + 200, 3000)
        return drive(trip, *((start + second, x) for second, x in way), vehicle=trip)

    found = predicted(line, early("out1", 0) + early("out2", 600), 820).loc[820, "expected"]["out2"]
    assert found["D"] == pytest.approx(at_d, abs=40)


def test_earlier_dates_outweigh_the_timetable(line):
    slow = drive("out1", (-60, 0), (0, 0), (1200, 4000), (1230, 4000))
    visits = run_day(raw_rows(slow), line.network, line.day(DATE)).tables["stop_visits"].select(VISITS.names)
    today, past = drive("out1", (0, 0), (30, 100)), [(DATE, 1.0, visits)] * 5
    assert predicted(line, today, 30).loc[(30, "out1", "E"), "expected"] == pytest.approx(800, abs=40)
    assert predicted(line, today, 30, past=past).loc[(30, "out1", "E"), "expected"] == pytest.approx(1180, abs=60)


def test_a_silent_bus_loses_its_predictions_and_gets_them_back(line):
    found = predicted(line, drive("out1", (0, 0), (100, 500)) + drive("out1", (500, 2500), (520, 2600)), 390, 410, 520)
    assert [trips(found, moment) for moment in (390, 410, 520)] == [["out1", "back1"], [], ["out1", "back1"]]
    assert (found.loc[390, "earliest"] >= 390).all()


def test_a_detour_ends_predictions_and_a_stray_position_does_not(line):
    before = drive("out1", (0, 0), (200, 1000))
    away = [ping(second, 1000, 2 * (second - 160), trip_id="out1") for second in range(210, 400, 10)]
    assert trips(predicted(line, before + away, 390), 390) == []
    stray = ping(205, 3900, 0, trip_id="out1"), ping(215, 50_000, 0, trip_id="out1")
    on = before + drive("out1", (210, 1050), (300, 1500))
    usual, disturbed = (predicted(line, records, 205, 215, 300)["expected"] for records in (on, [*on, *stray]))
    assert disturbed[usual.index].to_numpy() == pytest.approx(usual.to_numpy(), abs=20)


@pytest.mark.parametrize(
    "records",
    [
        drive("out1", (0, 0), (100, 500), (800, 500)),
        drive("out1", (0, 0), (800, 3000), schedule_relationship="CANCELED"),
        drive("extra", (0, 0), (800, 3000), schedule_relationship="ADDED"),
        drive(None, (0, 1500), (800, 1500)),
        [ping(second, 0, 5000, trip_id="out1") for second in range(0, 810, 10)],
    ],
    ids=["broken down", "cancelled", "added", "parked on the route", "in the depot"],
)
def test_no_prediction_is_guessed(line, records):
    assert predicted(line, records, 800).empty


@pytest.mark.parametrize(("out_id", "back_id"), [("out1", "out1"), ("back1", "back1"), (None, None)])
def test_an_id_that_is_left_on_or_set_early_misleads_nobody(line, out_id, back_id):
    out = drive("out1", (0, 0), (590, 2950)) + drive(out_id, (600, 3000), (800, 4000))
    found = predicted(line, out + drive(back_id, (810, 4000), (1200, 4000), (1500, 2500)), 700, 1000, 1500)
    assert [trips(found, moment) for moment in (700, 1000, 1500)] == [["out1", "back1"], ["back1"], ["back1"]]
    assert list(found.loc[1500].loc["back1"].index) == ["C", "B", "A"]


def test_a_trip_has_one_vehicle(line):
    coupled = [record for name in "ab" for record in drive("out1", (0, 0), (300, 1500), vehicle=name)]
    assert set(predicted(line, coupled, 300)["vehicle_id"]) == {"a"}
    # Without ids, both fit out2 best. The one behind can be nothing else.
    bunched = drive(None, (500, 0), (900, 2000), vehicle="late") + drive(None, (600, 0), (900, 1500), vehicle="next")
    found = predicted(line, bunched, 900).loc[900, "vehicle_id"]
    assert (found["out1", "E"], found["out2", "E"]) == ("late", "next")


@pytest.mark.parametrize("trip_id", ["night", None])
def test_a_trip_past_midnight_belongs_to_its_service_date_alone(line, trip_id):
    records = drive(trip_id, (57_300, 0), (57_800, 2500))
    assert trips(predicted(line, records, 57_800), 57_800) == ["night"]
    assert predicted(line, records, 57_800, day=DATE + timedelta(1)).empty


@pytest.mark.parametrize("exact", [0, 1])
def test_several_vehicles_drive_one_frequency_based_trip(tmp_path, exact):
    frequencies = FREQUENCIES + f"out,08:00:00,10:00:00,300,{exact}\n"
    agency = Agency(write_line(tmp_path / "gtfs.zip", {"out": (0, "")}, frequencies=frequencies))
    records = drive("out", (0, 0), (500, 2500), vehicle="a") + drive("out", (300, 0), (500, 1000), vehicle="b")
    found = predicted(agency, records, 500).reset_index().query("stop_id == 'E'")
    assert dict(zip(found["vehicle_id"], found["expected"], strict=True)) == pytest.approx(
        {"a": 800, "b": 1100}, abs=40
    )


def test_a_bus_that_is_first_heard_at_the_end_of_a_trip_is_predicted_on_its_next(line):
    found = predicted(line, drive("out1", (900, 4000), (1000, 4000)), 900, 1000)
    assert [trips(found, moment) for moment in (900, 1000)] == [["back1"], ["back1"]]


@pytest.mark.parametrize("wrong_id", ["out3", "later"])
def test_a_bus_that_is_signed_on_to_a_later_trip_teaches_no_wrong_times(tmp_path, wrong_id):
    trips = {"out1": (0, ""), "out3": (1700, ""), "later": (3000, "")}
    agency, first = Agency(write_line(tmp_path / "gtfs.zip", trips)), drive(wrong_id, (0, 0), (800, 4000))
    found = predicted(agency, first + drive("out3", (1690, 0), (1700, 0), vehicle="next"), 1700).loc[1700, "expected"]
    assert np.diff(found["out3"]) == pytest.approx([200] * 4, abs=40)
