"""How a bus spends the time between two pings.

It drives at a cruising speed, and brakes, stands and pulls away at some stops and at some signals. Each of a fixed
set of draws picks a speed and the places where it stands, and shares the time left over among them. Weighed by how
likely such waits are, the draws give the distribution of each arrival and departure.
"""

from typing import NamedTuple

import numpy as np

from wayline.compiled import compiled
from wayline.geodesy import Floats

MAX_STOPS = 24
"""Between two pings; more make a gap."""
MOST_DRAWS = 256
_random = np.random.default_rng(0)
# Stratified within each block of 32, so that few draws cover each choice evenly.
_UNIFORM = (np.argsort(_random.random((MOST_DRAWS // 32, 32, 4 * MAX_STOPS + 12)), axis=1) + 0.5) / 32
_UNIFORM = (_UNIFORM + (_random.random(_UNIFORM.shape) - 0.5) / 32).reshape(MOST_DRAWS, -1)
_EXPONENTIAL = -np.log(_UNIFORM)
_LOGISTIC = np.log(_UNIFORM[:, 0] / (1 - _UNIFORM[:, 0])) * np.sqrt(3) / np.pi


class Bus(NamedTuple):
    """The same for every route. What differs between places is learnt from the day's other trips."""

    cruise_mps: float = 8.0
    speed_spread: float = 0.15
    braking_mps2: float = 0.7
    pulling_mps2: float = 2.0
    doors_s: float = 7.0
    """The shortest stand that serves a stop."""
    dwell_s: float = 20.0
    """The mean of a dwell beyond that."""
    served: float = 0.75
    signal_wait_s: float = 20.0
    signal_spacing_m: float = 450.0
    """The mean distance between stands away from stops."""
    stand_spread_m: float = 10.0
    """How far from the sign buses stand."""
    prior_trips: float = 4.0
    """How many trips' worth of evidence these figures are."""


class Stretch(NamedTuple):
    """Work space for the way between two pings. Node 0 is the first ping, then come the stops, and then the second."""

    along_m: Floats
    stands: Floats
    """The probability that the bus stands at each node."""
    wait_s: Floats
    """The mean wait there."""
    signals: Floats
    """The expected number of other stands between each node and the next."""
    arrival: Floats
    departure: Floats
    """(node, draw): seconds after the first ping."""
    weight: Floats
    scratch: Floats


@compiled
def new_stretch() -> Stretch:
    n = MAX_STOPS + 2
    times = np.empty((2, n, MOST_DRAWS))
    return Stretch(
        np.empty(n), np.empty(n), np.empty(n), np.empty(n), times[0], times[1], np.empty(MOST_DRAWS), np.empty((4, n))
    )


@compiled
def running_s(distance_m: float, speed: float, pulls_away: bool, brakes: bool, bus: Bus) -> float:
    inertia = pulls_away / bus.pulling_mps2 + brakes / bus.braking_mps2
    if distance_m >= speed * speed * inertia / 2:
        return distance_m / speed + speed * inertia / 2
    return np.sqrt(2 * distance_m * inertia)


@compiled
def draw(way: Stretch, nodes: int, elapsed_s: float, draws: int, bus: Bus) -> None:
    """Fill in `arrival`, `departure` and `weight`."""
    stands, driving, wait, signal = way.scratch[0], way.scratch[1], way.scratch[2], way.scratch[3]
    last, length_m = nodes - 1, way.along_m[nodes - 1] - way.along_m[0]
    usual, best = max(bus.cruise_mps, 1.1 * length_m / elapsed_s), -np.inf
    for d in range(draws):
        speed = usual * max(0.3, 1 + bus.speed_spread * _LOGISTIC[d])
        moving_s, fixed_s, shares, waits = 0.0, 0.0, 0.0, 0
        for n in range(nodes):
            stands[n] = _UNIFORM[d, 1 + 4 * n] < way.stands[n]
            wait[n] = stands[n] * _EXPONENTIAL[d, 2 + 4 * n]
            fixed_s += stands[n] * bus.doors_s * (0 < n < last)
            if n:
                leg_m, expected = way.along_m[n] - way.along_m[n - 1], way.signals[n - 1]
                held = _UNIFORM[d, 3 + 4 * n] * (1 + expected) < expected
                signal[n] = held * _EXPONENTIAL[d, 4 + 4 * n]
                if held:
                    driving[n] = running_s(leg_m / 2, speed, stands[n - 1] > 0, True, bus)
                    driving[n] += running_s(leg_m / 2, speed, True, stands[n] > 0, bus)
                else:
                    driving[n] = running_s(leg_m, speed, stands[n - 1] > 0, stands[n] > 0, bus)
                moving_s, shares, waits = moving_s + driving[n], shares + signal[n], waits + held
            shares, waits = shares + wait[n], waits + int(stands[n])
        spare_s = elapsed_s - moving_s - fixed_s
        # What waiting cannot account for is an error in the driving time.
        waited_s = max(spare_s, 0.0) if waits else 0.0
        error = (spare_s - waited_s) / (1.0 + bus.speed_spread * moving_s)
        likelihood = 1.0 if waits else 0.4 / (1.0 + bus.speed_spread * moving_s)
        for k in range(1, waits):  # The volume of the ways to share the wait.
            likelihood *= (waited_s + 1) / k
        exponent = -0.5 * error * error if error < 0 else -0.5 * error * min(error, 2.0)
        stretch, unit = (elapsed_s - waited_s) / max(moving_s + fixed_s, 1e-9), waited_s / max(shares, 1e-9)
        clock = 0.0
        for n in range(nodes):
            if n:
                clock += driving[n] * stretch + signal[n] * unit
                if signal[n]:
                    likelihood, exponent = (
                        likelihood / bus.signal_wait_s,
                        exponent - signal[n] * unit / bus.signal_wait_s,
                    )
            way.arrival[n, d] = clock
            if stands[n]:
                clock += wait[n] * unit + bus.doors_s * (0 < n < last) * stretch
                likelihood, exponent = likelihood / way.wait_s[n], exponent - wait[n] * unit / way.wait_s[n]
            way.departure[n, d] = clock
        way.weight[d] = np.log(likelihood) + exponent
        best = max(best, way.weight[d])
    for d in range(draws):
        way.weight[d] = np.exp(way.weight[d] - best)


@compiled
def summarise(times: Floats, weight: Floats, draws: int) -> tuple[float, float]:
    """The weighted median, by reweighted means, and the mean distance from it."""
    total, mean = 0.0, 0.0
    for d in range(draws):
        total, mean = total + weight[d], mean + weight[d] * times[d]
    centre, spread = mean / total, 0.0
    for _ in range(3):
        pull, mean, spread = 0.0, 0.0, 0.0
        for d in range(draws):
            away = abs(times[d] - centre)
            share = weight[d] / (away + 2.0)
            pull, mean, spread = pull + share, mean + share * times[d], spread + weight[d] * away
        centre = mean / pull
    return centre, spread / total
