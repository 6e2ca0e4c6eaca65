"""The buses obey physics, the streets and the timetable."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import shapely

from tests.synthetic.reading import epoch_seconds, metres, read_gtfs, read_ways, trip_shapes
from tests.synthetic.truth import true_pings
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

DAY = date(2026, 6, 3)


class Service:
    """A day without noise, so that positions can be checked closely."""

    def __init__(self, city, interval_s, folder):
        self.city, self.folder = city, folder
        self.plan = TransitPlan(DAY, interval_s=interval_s, noise_m=0, file_format="parquet")
        self.truth = write_transit(city, self.plan, folder)
        self.gtfs = read_gtfs(folder)
        self.shapes = trip_shapes(city, self.gtfs)
        self.pings = true_pings(city, self.plan, DAY).to_pandas()
        self.pings["second"] = epoch_seconds(self.pings.time)
        self.pings[["x", "y"]] = metres(city, self.pings.lon, self.pings.lat)
        self.pings["point"] = shapely.points(self.pings[["x", "y"]])
        stops = self.gtfs["stops"]
        self.stops = pd.Series(shapely.points(metres(city, stops.stop_lon, stops.stop_lat)), stops.stop_id)

    def trips_where(self, condition):
        return self.truth.trips.query(condition).trip_id.tolist()


@pytest.fixture(
    scope="module",
    params=[(City(), 5), (City(seed=2, blocks=4, block_m=100), 1), (City(seed=3, blocks=7), 60)],
    ids=["default", "smallest city each second", "each minute"],
)
def service(request, tmp_path_factory):
    return Service(*request.param, tmp_path_factory.mktemp("service"))


def test_vehicles_run_trips_in_turn_and_never_teleport(service):
    for _, pings in service.pings.sort_values("second").groupby("vehicle_id"):
        step = pings[["second", "x", "y", "speed_mps"]].diff().iloc[1:]
        step_m = np.hypot(step.x, step.y)
        new_trip = (pings.trip_id != pings.trip_id.shift()).iloc[1:]
        assert (step.second > 0).all()
        assert (step_m <= 40 / 3.6 * step.second + 0.2).all()
        assert (step.speed_mps.abs() <= step.second + 0.02).all()
        assert new_trip.sum() == pings.trip_id.nunique() - 1 == 3
        assert (step_m[new_trip] < 0.2).all()


def test_pings_lie_on_their_shape_and_street_except_on_the_detour(service):
    pings = service.pings[service.pings.trip_id.isin(service.shapes.index)]
    on_route, detour = pings[pings.street_name.notna()], pings[pings.street_name.isna()]
    expected = shapely.line_interpolate_point(on_route.trip_id.map(service.shapes), on_route.along_m)
    streets = {
        tags["name"]: shapely.LineString(metres(service.city, *np.array(nodes)[:, 1:].T))
        for tags, nodes in read_ways(service.folder / "streets.osm.pbf")
    }
    assert shapely.distance(expected, on_route.point).max() < 1
    assert shapely.distance(on_route.street_name.map(streets), on_route.point).max() < 0.3
    assert pings.groupby("trip_id").along_m.diff().min() > -1e-6
    assert detour.trip_id.unique().tolist() == service.trips_where("detour")
    assert shapely.distance(detour.trip_id.map(service.shapes), detour.point).max() > 60


def test_only_the_incomplete_trip_has_a_gap(service):
    missing_s = service.pings.groupby("trip_id").second.diff() - service.plan.interval_s
    gaps = missing_s[missing_s > 0]
    assert service.pings.trip_id[gaps.index].tolist() == service.trips_where("incomplete")
    assert gaps.item() > 500


def test_buses_stand_at_a_stop_from_arrival_to_departure(service):
    visits = service.truth.visits
    during = visits.merge(service.pings, on="trip_id").query("served and arrival <= second <= departure")
    assert shapely.distance(during.stop_id.map(service.stops), during.point).to_numpy() == pytest.approx(7.5, abs=0.3)
    assert (during.speed_mps == 0).all()
    assert ((visits.departure > visits.arrival) == visits.served).all()
    assert (visits.arrival - visits.groupby("trip_id").departure.shift()).min() > 0
    assert 0.7 < visits.served.mean() < 1


def test_buses_also_wait_away_from_stops(service):
    standing = service.pings.query("speed_mps == 0").point
    assert (shapely.distance(shapely.MultiPoint(service.stops.tolist()), standing) > 30).mean() > 0.02


def test_routes_include_a_loop_and_stops_that_face_each_other(service):
    stops = service.gtfs["stop_times"].groupby("trip_id").stop_id.agg(list)
    assert stops["R2-0001"][0] == stops["R2-0001"][-1]
    for out, back in [("R1-0001", "R1-0002"), ("R3-0001", "R3-0001")]:
        apart_m = shapely.distance(service.stops[stops[out]].to_numpy(), service.stops[stops[back][::-1]].to_numpy())
        assert apart_m == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize(
    ("day", "zero"),
    [(DAY, "04:00"), (date(2026, 3, 8), "04:00"), (date(2026, 11, 1), "05:00")],
    ids=["ordinary day", "clocks go forward", "clocks go back"],
)
def test_buses_keep_near_gtfs_times_counted_from_noon_minus_twelve_hours(day, zero, tmp_path):
    truth = write_transit(City(), TransitPlan(day, faults=False), tmp_path)
    stop_times = read_gtfs(tmp_path)["stop_times"]
    visits = truth.visits.merge(stop_times, on=["trip_id", "stop_sequence", "stop_id"])
    start = pd.Timestamp(f"{day} {zero}Z").timestamp()
    delay_s = visits.departure - start - pd.to_timedelta(visits.departure_time).dt.total_seconds()

    assert len(visits) == len(stop_times) == len(truth.visits)
    assert -400 < delay_s.min() < -20 < 60 < delay_s.max() < 500
    assert set(visits.trip_id[visits.departure_time > "24:00:00"]) == {"R1-0012"}
    night = visits[visits.trip_id == "R1-0012"]
    assert night.arrival.min() < start + 24 * 3600 < night.arrival.max()
