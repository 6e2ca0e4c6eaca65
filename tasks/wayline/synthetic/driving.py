"""How buses move along a course: many runs at once, each a chain of phases of constant acceleration."""

from dataclasses import dataclass

import numpy as np

from wayline.synthetic.city import SPEED_LIMIT_KMH
from wayline.synthetic.routes import Course

ACCELERATION_MPS2 = 1.0  # braking too
_CRUISE_MPS = (7.5, SPEED_LIMIT_KMH / 3.6)
_CORNER_MPS = 4.0
_U_TURN_MPS = 1.0
_SERVED_SHARE = 0.8
_DWELL_S = (10.0, 35.0)
_RED_SHARE = 0.2
_RED_S = (8.0, 40.0)


@dataclass(frozen=True)
class Runs:
    """One row for each run. Times count from its departure from the first stop."""

    # One column for each phase, with the state in which it starts. The last phase stands at the last stop for good.
    start_s: np.ndarray
    start_m: np.ndarray
    start_mps: np.ndarray
    acceleration_mps2: np.ndarray
    # One column for each stop.
    served: np.ndarray
    arrival_s: np.ndarray
    departure_s: np.ndarray


def drive(course: Course, held_s: np.ndarray, rng: np.random.Generator) -> Runs:
    """Drive the course once for each entry of `held_s`, the extra time for which that run stands at `hold_m`."""
    count = len(held_s)
    marks_m = np.unique(np.concatenate([course.driven_m, course.stop_m, course.light_m, [course.hold_m]]))
    stops, lights = np.searchsorted(marks_m, course.stop_m), np.searchsorted(marks_m, course.light_m)

    served = rng.random((count, len(stops))) < _SERVED_SHARE
    served[:, [0, -1]] = True
    red = rng.random((count, len(lights))) < _RED_SHARE
    wait_s = np.zeros((count, len(marks_m)))
    wait_s[:, stops] = served * rng.uniform(*_DWELL_S, served.shape)
    wait_s[:, lights] = red * rng.uniform(*_RED_S, red.shape)
    wait_s[:, np.searchsorted(marks_m, course.hold_m)] += held_s
    wait_s[:, [0, -1]] = 0

    cruise = rng.uniform(*_CRUISE_MPS, (count, 1))
    limit = np.full(len(marks_m), np.inf)
    limit[np.searchsorted(marks_m, course.driven_m)] = _vertex_limits(course)
    speed = _reachable_speeds(marks_m, np.where(wait_s > 0, 0.0, np.minimum(limit, cruise)))

    # From each mark to the next, a bus waits, speeds up, cruises and brakes; any of the four may take no time.
    entry, leave, length_m = speed[:, :-1], speed[:, 1:], np.diff(marks_m)
    peak = np.minimum(cruise, np.sqrt(ACCELERATION_MPS2 * length_m + (entry**2 + leave**2) / 2))
    rise_s, fall_s = (peak - entry) / ACCELERATION_MPS2, (peak - leave) / ACCELERATION_MPS2
    rise_m, fall_m = rise_s * (peak + entry) / 2, fall_s * (peak + leave) / 2
    cruise_s = (length_m - rise_m - fall_m) / peak
    duration_s = _interleave(wait_s[:, :-1], rise_s, cruise_s, fall_s, last=0.0).clip(min=0)
    start_s = np.pad(duration_s[:, :-1].cumsum(axis=1), ((0, 0), (1, 0)))
    none = np.zeros_like(peak)
    return Runs(
        start_s=start_s,
        start_m=_interleave(marks_m[:-1], marks_m[:-1], marks_m[:-1] + rise_m, marks_m[1:] - fall_m, last=marks_m[-1]),
        start_mps=_interleave(none, entry, peak, peak, last=0.0),
        acceleration_mps2=_interleave(none, none + ACCELERATION_MPS2, none, none - ACCELERATION_MPS2, last=0.0),
        served=served,
        arrival_s=start_s[:, 4 * stops],
        departure_s=start_s[:, 4 * stops] + wait_s[:, stops],
    )


def state_at(runs: Runs, run: np.ndarray, time_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distance driven and speed of each given run at each given time. Before time 0 it stands at the first stop."""
    time_s = time_s.clip(0, runs.start_s[run, -1])
    # Setting the runs end to end on one clock finds every phase in a single search.
    offset_s = np.arange(len(runs.start_s)) * (runs.start_s.max() + 1)
    phase = np.searchsorted((runs.start_s + offset_s[:, None]).ravel(), time_s + offset_s[run], "right") - 1
    elapsed_s = time_s - runs.start_s.take(phase)
    initial = runs.start_mps.take(phase)
    speed = (initial + runs.acceleration_mps2.take(phase) * elapsed_s).clip(min=0)
    return runs.start_m.take(phase) + (initial + speed) / 2 * elapsed_s, speed


def _vertex_limits(course: Course) -> np.ndarray:
    heading = np.diff(course.xy, axis=0) / np.diff(course.driven_m)[:, None]
    cosine = (heading[:-1] * heading[1:]).sum(axis=1)
    return np.pad(np.select([cosine < -0.8, cosine < 0.8], [_U_TURN_MPS, _CORNER_MPS], np.inf), 1)


def _reachable_speeds(marks_m: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """The highest speed at each mark that can be reached from every limit behind it and shed before every one ahead."""
    gain = 2 * ACCELERATION_MPS2 * marks_m
    from_behind = np.minimum.accumulate(limit**2 - gain, axis=1) + gain
    from_ahead = np.minimum.accumulate((limit**2 + gain)[:, ::-1], axis=1)[:, ::-1] - gain
    return np.sqrt(np.minimum(from_behind, from_ahead).clip(min=0))


def _interleave(*phases: np.ndarray, last: float) -> np.ndarray:
    legs = np.stack(np.broadcast_arrays(*phases), axis=-1)
    return np.column_stack([legs.reshape(len(legs), -1), np.full(len(legs), last)])
