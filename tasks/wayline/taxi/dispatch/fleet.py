"""The state of every taxi: its plan, who is on board, and how far along its route it is."""

from collections.abc import Iterator

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import compiled
from wayline.taxi.dispatch.plans import Plan, Stop


class Fleet:
    """Whoever drives the dispatcher keeps this up to date. The dispatcher and policies only read it."""

    def __init__(self, places: Floats) -> None:
        self.plans: list[Plan] = []
        self.on_board = np.empty(0, np.int64)
        self.idle = np.empty(0, np.bool_)
        """Has no rider, on board or promised."""
        self.available = np.empty(0, np.bool_)
        """May be given a new plan. A live taxi may not while it is silent or off duty."""
        self.revision = np.empty(0, np.int64)
        """Rises whenever the taxi's plan changes."""
        self.next_stop_s = np.empty(0)
        self._origins = np.empty((0, 2))
        self._tracks = np.empty((0, 3))  # time, lon and lat along the present legs, one after another
        self._spans = np.empty((0, 3), np.int64)  # each one's first row and end, and the row last looked at
        self._used = 0
        self.extend(places)

    def __len__(self) -> int:
        return len(self.plans)

    def extend(self, places: Floats) -> None:
        """Add a standing taxi at each place."""
        count = len(places)
        self.plans += [Plan((lon, lat), -np.inf) for lon, lat in places.tolist()]
        self.on_board, self.revision = (np.pad(values, (0, count)) for values in (self.on_board, self.revision))
        self.idle, self.available = (
            np.append(flags, np.ones(count, np.bool_)) for flags in (self.idle, self.available)
        )
        self.next_stop_s = np.append(self.next_stop_s, np.full(count, np.inf))
        self._origins = np.concatenate([self._origins, places])
        self._spans = np.pad(self._spans, ((0, count), (0, 0)))

    def places(self, time_s: float | Floats) -> Floats:
        """Where the taxis are, at an instant before their next stops: one for all, or one for each."""
        return _interpolate(self._origins, self._tracks, self._spans, np.full(len(self), time_s, np.float64))

    def follow(self, taxi: int, plan: Plan) -> None:
        before, self.plans[taxi] = self.plans[taxi], plan
        self.on_board[taxi] = plan.on_board
        self.idle[taxi] = not plan.promised
        self.revision[taxi] += 1
        leg = plan.stops[0].leg if plan.stops else None
        if leg and before.stops and leg is before.stops[0].leg:
            return
        self.next_stop_s[taxi] = leg.end_s if leg else np.inf
        self._origins[taxi] = plan.origin
        if leg and (route := leg.route) and route.duration_s > 0:
            self._make_room(len(route.points))
            times_s = float(leg.start_s), float(leg.end_s)
            self._used = _lay(self._tracks, self._spans[taxi], self._used, route.points, route.elapsed_s, times_s)
        else:
            self._spans[taxi] = 0

    def advance(self, time_s: float) -> Iterator[tuple[int, Stop, int]]:
        """Drive on. Yields the taxi, each stop that it reaches by then, and the passengers it arrives with."""
        for taxi in np.flatnonzero((self.next_stop_s <= time_s) & np.isfinite(self.next_stop_s)).tolist():
            plan = self.plans[taxi]
            while plan.stops and (stop := plan.stops[0]).leg.end_s <= time_s:
                yield taxi, stop, plan.on_board
                plan = Plan(stop.leg.destination, stop.leave_s, plan.on_board + stop.boarding, plan.stops[1:])
            self.follow(taxi, plan)

    def _make_room(self, points: int) -> None:
        if self._used + points <= len(self._tracks):
            return
        lengths = self._spans[:, 1] - self._spans[:, 0]
        ends = np.cumsum(lengths)
        self._used = int(ends[-1])
        live = np.arange(self._used) + np.repeat(self._spans[:, 1] - ends, lengths)
        tracks = np.empty((4 * (self._used + points), 3))
        tracks[: self._used] = self._tracks[live]
        self._tracks, self._spans = tracks, np.column_stack([ends - lengths, ends, ends - lengths])


@compiled
def _lay(
    tracks: Floats, span: Ints, begin: int, points: Floats, elapsed_s: Floats, times_s: tuple[float, float]
) -> int:
    pace = (times_s[1] - times_s[0]) / elapsed_s[-1]
    for at in range(len(points)):
        tracks[begin + at, 0] = times_s[0] + elapsed_s[at] * pace
        tracks[begin + at, 1], tracks[begin + at, 2] = points[at, 0], points[at, 1]
    span[0], span[1], span[2] = begin, begin + len(points), begin
    return begin + len(points)


@compiled
def _interpolate(origins: Floats, tracks: Floats, spans: Ints, times_s: Floats) -> Floats:
    places = origins.copy()
    for taxi in range(len(places)):
        first, last, low, time_s = spans[taxi, 0], spans[taxi, 1] - 1, spans[taxi, 2], times_s[taxi]
        if last <= first:
            continue
        while low > first and time_s <= tracks[low, 0]:
            low -= 1
        while low + 1 < last and tracks[low + 1, 0] < time_s:
            low += 1
        spans[taxi, 2], high = low, low + 1
        if time_s <= tracks[low, 0]:
            continue
        share = min((time_s - tracks[low, 0]) / (tracks[high, 0] - tracks[low, 0]), 1.0)
        for axis in range(2):
            places[taxi, axis] = tracks[low, axis + 1] + share * (tracks[high, axis + 1] - tracks[low, axis + 1])
    return places
