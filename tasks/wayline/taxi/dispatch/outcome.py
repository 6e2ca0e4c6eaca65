"""What a simulation did, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from wayline.geodesy import Floats
from wayline.keys import INSTANT
from wayline.roads.router import Route
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Leg, Stop
from wayline.taxi.routing.calibration import TravelFactors, seconds
from wayline.taxi.settings import Scenario

ENDS = ("from_lon", "from_lat", "to_lon", "to_lat")
LEGS = pa.schema(
    {"taxi_id": pa.string(), "leg": pa.int64(), "start_time": INSTANT, "end_time": INSTANT, "purpose": pa.string()}
    | {"passengers": pa.int64(), "diverted": pa.bool_(), "distance_m": pa.float64()}
    | dict.fromkeys(ENDS, pa.float64())
    | {"geom": pa.binary()}
)
BATCHES = pa.schema({"batch_time": INSTANT, "requests": pa.int64(), "assigned": pa.int64(), "compute_s": pa.float64()})
LEGS_AT_ONCE = 5_000

type Driven = tuple[int, int, str, int, bool, Leg, Route]
"""The taxi, the number of the leg, its purpose, its passengers, and whether it was diverted."""


@dataclass(frozen=True)
class Outcome:
    rides: pa.Table
    legs: pa.Table
    batches: pa.Table
    summary: pa.Table

    def __reduce__(self) -> tuple[object, ...]:
        """On their way to another process the tables are copied four times, and a day's legs take half a gigabyte."""
        return _unpacked, tuple(map(_packed, (self.rides, self.legs, self.batches, self.summary)))


def _packed(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_table(table)
    return sink.getvalue()


def _unpacked(*tables: pa.Buffer) -> Outcome:
    return Outcome(*(pa.ipc.open_stream(own).read_all() for own in tables))


class Log:
    """Collects what happens. Taxis are named from 1."""

    def __init__(self, requests: pa.Table, taxis: int, with_lines: bool) -> None:
        self._requests, self._with_lines = requests, with_lines
        self._row_of = {name: row for row, name in enumerate(requests["request_id"].to_pylist())}
        self._taxi = np.zeros(len(requests), np.int64)
        self._pickup_s, self._dropoff_s = np.full((2, len(requests)), np.nan)
        self._legs_driven = [0] * taxis
        self._legs: list[Driven] = []
        self._leg_tables: list[pa.Table] = []
        self._batches: list[tuple[object, ...]] = []

    def drove(self, taxi: int, leg: Leg, purpose: str, passengers: int, *, diverted: bool) -> None:
        if leg.route is None:
            return
        self._legs_driven[taxi] += 1
        self._legs.append((taxi + 1, self._legs_driven[taxi], purpose, passengers, diverted, leg, leg.route))
        if len(self._legs) == LEGS_AT_ONCE:
            self._leg_tables.append(_legs_table(self._legs, self._with_lines))
            self._legs = []

    def reached(self, taxi: int, stop: Stop, passengers: int) -> None:
        self.drove(taxi, stop.leg, stop.purpose, passengers, diverted=False)
        if stop.request:
            row = self._row_of[stop.request.id]
            self._taxi[row] = taxi + 1
            (self._pickup_s if stop.is_pickup else self._dropoff_s)[row] = stop.leg.end_s

    def decided(self, time_s: float, requests: int, assigned: int, compute_s: float) -> None:
        self._batches.append((round(time_s * 1e6), requests, assigned, compute_s))

    def outcome(self, scenario: Scenario, factors: TravelFactors, matrix: TravelMatrix | None) -> Outcome:
        rides, batches = self._rides(), _table(self._batches, BATCHES)
        legs = pa.concat_tables([*self._leg_tables, _legs_table(self._legs, self._with_lines)])
        errors_s = _matrix_errors_s(legs, factors, matrix)
        return Outcome(rides, legs, batches, _summary(scenario, rides, legs, batches, errors_s, factors.timezone))

    def _rides(self) -> pa.Table:
        requests, unserved = self._requests, self._taxi == 0
        pickup_us, dropoff_us = (np.round(np.nan_to_num(s) * 1e6) for s in (self._pickup_s, self._dropoff_s))
        request_us = requests["request_time"].cast(pa.int64()).to_numpy()
        delay_s = (dropoff_us - request_us) / 1e6 - requests["direct_s"].to_numpy()
        return pa.table(
            {
                "request_id": requests["request_id"],
                "status": pa.array(np.where(unserved, "unserved", "served"), pa.string()),
                "taxi_id": pa.array(self._taxi, mask=unserved).cast(pa.string()),
                **{name: requests[name] for name in ("passengers", "request_time")},
                "pickup_time": pa.array(pickup_us.astype(np.int64), INSTANT, mask=unserved),
                "dropoff_time": pa.array(dropoff_us.astype(np.int64), INSTANT, mask=unserved),
                **{name: requests[name] for name in ("pickup_lon", "pickup_lat", "dropoff_lon", "dropoff_lat")},
                **{name: requests[name] for name in ("direct_s", "direct_m")},
                "wait_s": pa.array((pickup_us - request_us) / 1e6, mask=unserved),
                "delay_s": pa.array(delay_s, mask=unserved),
                "shared": pa.array(_shared(self._taxi, pickup_us, dropoff_us), mask=unserved),
                **{name: requests[name] for name in ("split", "sampled", "source_file_id", "source_row", "extra")},
            }
        )


def _table(rows: list[tuple[object, ...]], schema: pa.Schema) -> pa.Table:
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=schema) if rows else schema.empty_table()


def _legs_table(driven: list[Driven], with_lines: bool) -> pa.Table:
    if not driven:
        return LEGS.empty_table()
    taxis, numbers, purposes, passengers, diverted, legs, routes = zip(*driven, strict=True)
    ends = np.array([(*leg.origin, *leg.destination, leg.start_s, leg.end_s) for leg in legs])
    lines = _lines(routes, ends) if with_lines else pa.nulls(len(legs), pa.binary())
    when = [pa.array(taxis).cast(pa.string()), numbers, *(ends[:, 4:].T * 1e6).round().astype(np.int64)]
    what = [purposes, passengers, diverted, [route.distance_m for route in routes]]
    return pa.table([*when, *what, *ends[:, :4].T.copy(), lines], schema=LEGS)


def _lines(routes: Sequence[Route], ends: Floats) -> np.ndarray:
    points = np.concatenate([route.points for route in routes])
    bounds = np.cumsum([0, *(len(route.points) for route in routes)])
    points[bounds[:-1]], points[bounds[1:] - 1] = ends[:, :2], ends[:, 2:4]
    return shapely.to_wkb(shapely.from_ragged_array(shapely.GeometryType.LINESTRING, points, (bounds,)))


def _shared(taxi: np.ndarray, pickup: Floats, dropoff: Floats) -> np.ndarray:
    """Whether another request was in the same taxi for some time."""
    rides = pd.DataFrame({"taxi": taxi, "pickup": pickup, "dropoff": dropoff})[dropoff > pickup]
    rides = rides.sort_values(["taxi", "pickup"])
    rides["occupied_until"] = rides.groupby("taxi").dropoff.cummax()
    by_taxi = rides.groupby("taxi")
    overlaps = (rides.pickup < by_taxi.occupied_until.shift()) | (by_taxi.pickup.shift(-1) < rides.dropoff)
    return overlaps.reindex(range(len(taxi)), fill_value=False).to_numpy(bool)


def _matrix_errors_s(legs: pa.Table, factors: TravelFactors, matrix: TravelMatrix | None) -> Floats:
    """The matrix's time against the exact one, on the legs that were driven to their end."""
    whole = legs.drop_columns("geom").filter(~legs["diverted"].to_numpy())
    if matrix is None or not len(whole):
        return np.empty(0)
    ends, start_s = np.column_stack([whole[name].to_numpy() for name in ENDS]), seconds(whole["start_time"])
    estimate_s = matrix.estimate(ends[:, :2], ends[:, 2:]) * factors.at(start_s)
    errors_s = np.abs(estimate_s - (seconds(whole["end_time"]) - start_s))
    return errors_s[np.isfinite(errors_s)]


def _summary(
    scenario: Scenario, rides: pa.Table, legs: pa.Table, batches: pa.Table, errors_s: Floats, zone: str
) -> pa.Table:
    served = rides.select(["wait_s", "delay_s", "shared", "direct_m"]).drop_null().to_pandas()
    km, on_board = legs["distance_m"].to_numpy() / 1000, legs["passengers"].to_numpy()
    loaded_km, empty_km, direct_km = km[on_board > 0].sum(), km[on_board == 0].sum(), served.direct_m.sum() / 1000
    counts: dict[str, int | None] = {
        "taxis": scenario.taxis,
        "capacity": scenario.capacity,
        "requests": len(rides),
        "served": len(served),
    }
    by_trip = rides.group_by(["source_file_id", "source_row"]).aggregate(
        [("wait_s", "count", pc.CountOptions("only_null"))]
    )
    counts["trips_served"] = int((by_trip["wait_s_count"].to_numpy() == 0).sum())
    hour = pc.hour(rides["request_time"].cast(pa.timestamp("us", zone))).to_numpy()
    by_hour = pd.Series(rides["wait_s"].is_valid().to_numpy()).groupby(hour).mean()
    counts |= {"seed": scenario.seed, "worst_hour": by_hour.idxmin() if len(rides) else None}
    measures = {
        **{name: getattr(scenario, name) for name in ("max_wait_s", "max_delay_s", "boarding_s")},
        "worst_hour_share": by_hour.min(),
        "served_share": len(served) / len(rides) if len(rides) else None,
        "wait_mean_s": served.wait_s.mean(),
        "wait_median_s": served.wait_s.quantile(0.5),
        "wait_p90_s": served.wait_s.quantile(0.9),
        "delay_mean_s": served.delay_s.mean(),
        "extra_in_car_mean_s": (served.delay_s - served.wait_s).mean(),
        "pooled_share": served.shared.mean(),
        "occupancy": (km * on_board).sum() / loaded_km if loaded_km else None,
        "loaded_km": loaded_km,
        "empty_km": empty_km,
        "direct_km": direct_km,
        # Empty legs come by chance, and so does the half of a shared ride that is not driven for it alone.
        "driven_error_km": np.linalg.norm([*km[on_board == 0], *served.direct_m[served.shared == 1] / 2000]),
        "compute_p99_s": batches["compute_s"].to_pandas().quantile(0.99),
        "batch_s": scenario.batch_s,
        "matrix_error_mean_s": pd.Series(errors_s).mean(),
        "matrix_error_p90_s": pd.Series(errors_s).quantile(0.9),
    }
    return pa.table(
        {"policy": [scenario.policy]}
        | {name: pa.array([count], pa.int64()) for name, count in counts.items()}
        | {name: pa.array([value], pa.float64(), from_pandas=True) for name, value in measures.items()}
    )
