"""A leg's mode and how sure that is, from what `leg_kernel` measures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wayline.errors import SettingsError
from wayline.geodesy import Floats, Ints
from wayline.trajectories.trips.leg_kernel import ON_FOOT, SILENT, TUNNEL_MPS, WALK_MPS, WINDOW_S
from wayline.trajectories.trips.path_kernel import AIR_MPS, FLIGHT_M, GROUND_MPS
from wayline.trajectories.trips.ways import Ways

MODES = ("walk", "bike", "motor", "air", "unknown")
WALK, BIKE, MOTOR, AIR, UNKNOWN = range(len(MODES))
RHYTHM_HALTS, RHYTHM_PER_KM, RHYTHM_GAIN = 3, (1.0, 3.0), 0.2
"""Trams and buses halt two to four times a kilometre, and cyclists about once. Given so many halts, each one for a
kilometre within this range raises the top speed by this share."""
HALTS_SHOW_S = 20.0
"""Sparser fixes miss halts."""
SPARSE_S = 150.0
"""With sparser fixes, a mode that is more likely wrong than right is unknown."""
BEELINE_SHARE = 0.7
"""In a straight line, a cyclist averages less than this share of the top speed. A far longer way may hide a flight."""
ON_RAILS = {"tram", "metro", "train", "ferry"}
FIT = np.array([[0.43, 4.28, -0.59, 1.42], [5.1, 0.0, -1.73, 1.93], [2.42, 0.0, -0.33, 0.0]])
"""For walk, bike and motor, the weights of the clues in the log odds of being right. `bench confidence` fits them."""
SURE, LIKELY = 0.95, 0.7
"""For what the labels have none of: a flight, a ride that is known by its route, and a silence at a vehicle's speed.
The second is for a speed that a fast cyclist has too, or for a flight the fastest trains."""

type Legs = Mapping[str, Floats]
"""Those of `measuring.Measured`."""


@dataclass(frozen=True)
class ModeRule:
    """The top speeds that part a run from a bike ride, and that from a motor vehicle. A run counts as walking."""

    run_mps: float = 4.0
    bike_mps: float = 8.0
    ways: Ways | None = None

    def __post_init__(self) -> None:
        if not 0 < self.run_mps <= self.bike_mps:
            raise SettingsError("run_mps must be above 0, and at most bike_mps")

    @property
    def limits_mps(self) -> dict[str, float]:
        """The mean speed that no leg of each mode exceeds."""
        return dict(zip(MODES, (self.run_mps, self.bike_mps, GROUND_MPS, AIR_MPS, AIR_MPS), strict=True))


def modes_of(
    legs: Legs, rule: ModeRule, traced: Callable[[int], tuple[Floats, Floats]]
) -> tuple[Ints, pa.Array, Floats]:
    """Mode, submode and confidence. `traced` gives the path of a leg, and the places at which it halts."""
    mode, clues = by_speeds(legs, rule)
    confidence = 1 / (1 + np.exp(-(FIT[mode] * clues).sum(axis=1)))
    is_silent, known_mps = legs["gait"] == SILENT, legs["distance_m"] / legs["known_s"]
    is_unseen = is_silent | ((mode == BIKE) & (legs["step_s"] > SPARSE_S))
    is_ride = is_unseen & (known_mps > BEELINE_SHARE * rule.bike_mps) & (legs["distance_m"] < 2 * FLIGHT_M)
    mode[is_silent] = UNKNOWN
    mode[is_ride], confidence[is_ride] = MOTOR, np.where(known_mps > rule.bike_mps, SURE, LIKELY)[is_ride]
    is_flight = (legs["distance_m"] > FLIGHT_M) & (known_mps > np.where(is_silent, TUNNEL_MPS, GROUND_MPS))
    mode[is_flight], confidence[is_flight] = AIR, np.where(known_mps > GROUND_MPS, SURE, LIKELY)[is_flight]
    submode = np.where((mode == WALK) & (legs["gait"] > ON_FOOT), "run", np.array(None))
    if rule.ways:
        for number in np.flatnonzero(((mode == MOTOR) | (known_mps > WALK_MPS)) & (mode != AIR)).tolist():
            found, is_motor = rule.ways.followed(*traced(number)), mode[number] == MOTOR
            if ridden := [name for name, calls in found.items() if is_motor or _is_ridden(legs, number, name, calls)]:
                mode[number], confidence[number] = MOTOR, max(confidence[number] * is_motor, SURE)
                submode[number] = ridden[0] if len(ridden) == 1 else None
    is_too_fast = legs["distance_m"].round(1) > np.array([*rule.limits_mps.values()])[mode] * legs["duration_s"]
    is_unknown = (mode == UNKNOWN) | is_too_fast | ((confidence < 0.5) & (legs["step_s"] > SPARSE_S))
    mode[is_unknown], submode[is_unknown], confidence[is_unknown] = UNKNOWN, None, 0
    return mode, pa.array(submode, pa.string()), confidence


def by_speeds(legs: Legs, rule: ModeRule) -> tuple[Ints, Floats]:
    """Walk, bike or motor, and the clues to whether that is right: 1, and the logarithms of how far the top speed
    is from a limit, of the time between fixes and of the duration."""
    halts_per_km = (1000 * legs["halts"] / legs["distance_m"].clip(1)).clip(*RHYTHM_PER_KM) - RHYTHM_PER_KM[0]
    top_mps = legs["top_mps"] * (1 + RHYTHM_GAIN * halts_per_km * (legs["halts"] >= RHYTHM_HALTS))
    limits, is_on_foot = np.array([rule.run_mps, rule.bike_mps]), legs["gait"] == ON_FOOT
    clear = np.abs(np.log(top_mps.clip(1e-9)[:, None] / limits)).min(axis=1).clip(0, 0.5)
    sparse, long = np.log(legs["step_s"].clip(WINDOW_S) / WINDOW_S), np.log(legs["duration_s"].clip(60, 1200) / 600)
    mode = np.where(is_on_foot, WALK, np.searchsorted(limits, top_mps))
    return mode, np.stack([np.ones(len(mode)), clear, sparse, long], axis=1)


def _is_ridden(legs: Legs, number: int, submode: str, calls: bool) -> bool:
    """Cyclists and runners also follow routes, but they neither call at the stops nor vanish underground."""
    if submode == "ferry" or legs["step_s"][number] > HALTS_SHOW_S:
        return submode in ON_RAILS
    halts = legs["halts"][number]
    return bool(calls and halts >= max(2, RHYTHM_PER_KM[0] * legs["distance_m"][number] / 1000))
