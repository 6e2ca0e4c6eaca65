"""How a vehicle spends the time between two pings.

It drives at a cruising speed, and brakes, stands and pulls away at some stops and at some signals. Each of a fixed
set of draws picks a speed and the places where it stands, and shares the time left over among them. Weighed by how
likely such waits are, the draws give the distribution of each arrival and departure.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.compiled import YES, compiled
from wayline.transit.reference.modes import Mode

MAX_STOPS = 5
"""With more between two pings, so many waits add up that a normal distribution describes them better than draws do."""
MOST_DRAWS = 256
CLOSE_S = 12.0
_random = np.random.default_rng(0)
# Stratified within each block of 32, so that few draws cover each choice evenly.
_UNIFORM = (np.argsort(_random.random((MOST_DRAWS // 32, 32, 4 * MAX_STOPS + 12)), axis=1) + 0.5) / 32
_UNIFORM = (_UNIFORM + (_random.random(_UNIFORM.shape) - 0.5) / 32).reshape(MOST_DRAWS, -1)
_EXPONENTIAL = -np.log(_UNIFORM)
_LOGISTIC = np.log(_UNIFORM[:, 0] / (1 - _UNIFORM[:, 0])) * np.sqrt(3) / np.pi


class Stretch(NamedTuple):
    """Work space for the way between two pings. Node 0 is the first ping, then come the stops, and then the second."""

    along_m: Floats
    stands: Floats
    """The probability that the vehicle stands at each node."""
    wait_s: Floats
    """The mean wait there."""
    signals: Floats
    """The expected number of other stands between each node and the next."""
    arrival: Floats
    departure: Floats
    """(node, draw): seconds after the first ping."""
    weight: Floats
    scratch: Floats
    result: Floats
    """(node, 4): the arrival after the first ping, its mean error, and the same for the departure."""


def new_stretch(stops: int) -> Stretch:
    nodes, times = np.empty((4, stops + 2)), np.empty((2, MAX_STOPS + 2, MOST_DRAWS))
    work = np.empty(MOST_DRAWS), np.empty((4, stops + 2)), np.empty((stops + 2, 4))
    return Stretch(nodes[0], nodes[1], nodes[2], nodes[3], times[0], times[1], *work)


@compiled
def time_stretch(way: Stretch, nodes: int, elapsed_s: float, mode: Mode) -> None:
    """Fill in `result`."""
    if nodes > MAX_STOPS + 2:
        _bridge(way, nodes, elapsed_s, mode)
        return
    draws = 32 if elapsed_s <= 10 else 128 if elapsed_s <= 40 else 256
    _draw(way, nodes, elapsed_s, draws, mode)
    for n in range(nodes):
        way.result[n, 0], way.result[n, 1] = _summarise(way.arrival[n], way.weight, draws) if n else (0.0, 0.0)
        way.result[n, 2], way.result[n, 3] = (
            _summarise(way.departure[n], way.weight, draws) if n < nodes - 1 else (0.0, 0.0)
        )


@compiled
def _bridge(way: Stretch, nodes: int, elapsed_s: float, mode: Mode) -> None:
    """Add up the mean and the variance of each leg and wait, and scale them to the time that all of them took."""
    clock, variance = 0.0, 0.0
    speed = max(mode.cruise_mps, 1.1 * (way.along_m[nodes - 1] - way.along_m[0]) / elapsed_s)
    for n in range(nodes):
        if n:
            leg_m, held = way.along_m[n] - way.along_m[n - 1], way.signals[n - 1]
            driving_s = (leg_m / speed + running_s(leg_m, speed, YES, YES, mode)) / 2
            clock += driving_s + held * mode.signal_wait_s
            variance += (mode.speed_spread * driving_s) ** 2 + 2 * held * mode.signal_wait_s**2 + 1
        way.result[n, 0], way.result[n, 1] = clock, variance
        mean_s = way.wait_s[n] + mode.doors_s * (0 < n < nodes - 1)
        clock += way.stands[n] * mean_s
        variance += way.stands[n] * (way.wait_s[n] ** 2 + (1 - way.stands[n]) * mean_s**2)
        way.result[n, 2], way.result[n, 3] = clock, variance
    surprise_s = elapsed_s - clock
    for n in range(nodes):
        for event in (0, 2):
            due_s, share = way.result[n, event], way.result[n, event + 1] / variance
            # Lost time goes where waits vary most. Time can be gained only where it would have been spent.
            way.result[n, event] = due_s + surprise_s * (share if surprise_s > 0 else due_s / clock)
            spread_s = np.sqrt((variance * min(elapsed_s / clock, 1.0) ** 2 + surprise_s**2 / 4) * share * (1 - share))
            way.result[n, event + 1] = 0.8 * spread_s


@compiled
def running_s(distance_m: float, speed: float, pulls_away: bool, brakes: bool, mode: Mode) -> float:
    inertia = pulls_away / mode.pulling_mps2 + brakes / mode.braking_mps2
    if distance_m >= speed * speed * inertia / 2:
        return distance_m / speed + speed * inertia / 2
    return np.sqrt(2 * distance_m * inertia)


@compiled
def _draw(way: Stretch, nodes: int, elapsed_s: float, draws: int, mode: Mode) -> None:
    """Fill in `arrival`, `departure` and `weight`."""
    stands, driving, wait, signal = way.scratch[0], way.scratch[1], way.scratch[2], way.scratch[3]
    last, length_m = nodes - 1, way.along_m[nodes - 1] - way.along_m[0]
    usual, best = max(mode.cruise_mps, 1.25 * length_m / elapsed_s), -np.inf
    for d in range(draws):
        speed = usual * max(0.3, 1 + mode.speed_spread * _LOGISTIC[d])
        moving_s, fixed_s, shares, waits = 0.0, 0.0, 0.0, 0
        for n in range(nodes):
            stands[n] = _UNIFORM[d, 1 + 4 * n] < way.stands[n]
            wait[n] = stands[n] * _EXPONENTIAL[d, 2 + 4 * n]
            fixed_s += stands[n] * mode.doors_s * (0 < n < last)
            if n:
                leg_m, expected = way.along_m[n] - way.along_m[n - 1], way.signals[n - 1]
                held = _UNIFORM[d, 3 + 4 * n] * (1 + expected) < expected
                signal[n] = held * _EXPONENTIAL[d, 4 + 4 * n]
                if held:
                    driving[n] = running_s(leg_m / 2, speed, stands[n - 1] > 0, YES, mode)
                    driving[n] += running_s(leg_m / 2, speed, YES, stands[n] > 0, mode)
                else:
                    driving[n] = running_s(leg_m, speed, stands[n - 1] > 0, stands[n] > 0, mode)
                moving_s, shares, waits = moving_s + driving[n], shares + signal[n], waits + held
            shares, waits = shares + wait[n], waits + int(stands[n])
        spare_s = elapsed_s - moving_s - fixed_s
        # What waiting cannot account for is an error in the driving time.
        waited_s = max(spare_s, 0.0) if waits else 0.0
        error = (spare_s - waited_s) / (1.0 + mode.speed_spread * moving_s)
        likelihood = 1.0 if waits else 0.4 / (1.0 + mode.speed_spread * moving_s)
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
                        likelihood / mode.signal_wait_s,
                        exponent - signal[n] * unit / mode.signal_wait_s,
                    )
            way.arrival[n, d] = clock
            if stands[n]:
                clock += wait[n] * unit + mode.doors_s * (0 < n < last) * stretch
                likelihood, exponent = likelihood / way.wait_s[n], exponent - wait[n] * unit / way.wait_s[n]
            way.departure[n, d] = clock
        way.weight[d] = np.log(likelihood) + exponent
        best = max(best, way.weight[d])
    for d in range(draws):
        way.weight[d] = np.exp(way.weight[d] - best)


@compiled
def _summarise(times: Floats, weight: Floats, draws: int) -> tuple[float, float]:
    """The middle of the draws that lie close to their weighted median, and the mean distance from that median."""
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
    for _ in range(2):
        pull, mean = 0.0, 0.0
        for d in range(draws):
            share = weight[d] / (1 + ((times[d] - centre) / CLOSE_S) ** 4)
            pull, mean = pull + share, mean + share * times[d]
        centre = mean / pull
    return centre, spread / total
