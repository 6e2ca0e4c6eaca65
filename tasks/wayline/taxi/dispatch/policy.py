"""What a policy is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.roads.router import Router
from wayline.taxi.dispatch.fleet import Fleet
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.planner import MAX_TURN_OFF_LAG_S, Planner
from wayline.taxi.dispatch.plans import Place, Plan, Request
from wayline.taxi.proximity import nearest
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.settings import Scenario


@dataclass(frozen=True)
class Context:
    scenario: Scenario
    router: Router
    factors: TravelFactors
    finder: nearest.Finder = nearest.index
    expected_places: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Places whose travel times are worth knowing ahead. Requests may come from anywhere."""
    may_reassign: bool = False
    """Whether a rider can be given another taxi than the one first promised."""


@dataclass(frozen=True, slots=True)
class Assignment:
    """Each position is the number of the taxi's promised stops that come first."""

    request: Request
    taxi: int
    pickup_at: int = 0
    dropoff_at: int = 0


@dataclass(frozen=True, slots=True)
class Transfer:
    """Gives a request that the taxi `holder` has yet to pick up to another taxi."""

    holder: int
    assignment: Assignment


@dataclass(frozen=True, slots=True)
class Move:
    """Sends an idle taxi to a place on a road."""

    taxi: int
    place: Place


@dataclass(frozen=True)
class Batch:
    time_s: float
    requests: Sequence[Request]
    fleet: Fleet
    places: Floats
    """Where each taxi is now."""
    planner: Planner
    _tried: dict[Assignment, Plan | None] = field(default_factory=dict)

    def expect(self, assignments: Iterable[Assignment]) -> None:
        """Optional. Naming together those that `plan` is about to be asked for lets a second core route them."""
        plans = self.fleet.plans
        self.planner.expect(self.time_s, ((plans[a.taxi], a.request, a.pickup_at, a.dropoff_at) for a in assignments))

    def plan(self, assignment: Assignment) -> Plan | None:
        """What the taxi would drive, on exact routes, or None if it would break a limit or is not available."""
        if not self.fleet.available[assignment.taxi]:
            return None
        if assignment not in self._tried:
            self._tried[assignment] = self.planner.insert(
                self.fleet.plans[assignment.taxi],
                self.time_s,
                assignment.request,
                assignment.pickup_at,
                assignment.dropoff_at,
            )
        return self._tried[assignment]


class Policy(ABC):
    """One instance serves a whole run, so it may remember what it has seen."""

    retries = True
    """Whether a request that gets no taxi comes again in the next batch, until its wait is over."""
    crowded_out: Sequence[Request] = ()
    """Requests whose taxis `assign` has just given to others. They are offered again in the same batch."""
    matrix: TravelMatrix | None = None
    """If the policy decides on one, its error is reported."""
    max_turn_off_lag_s = MAX_TURN_OFF_LAG_S
    """A moving taxi is sent elsewhere only if timing its way so far afresh holds it up by no more than this."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def nearest_taxis(self, batch: Batch, count: int) -> Ints:
        """For each request, up to `count` available taxis with a free seat, found by the scenario's strategy."""
        free = np.flatnonzero(batch.fleet.available & (batch.fleet.on_board < self.context.scenario.capacity))
        pickups = np.array([request.pickup for request in batch.requests])
        return free[self.context.finder(batch.places[free], pickups, count)]

    @abstractmethod
    def assign(self, batch: Batch) -> Iterable[Assignment]:
        """At most one assignment for each request and each taxi. One that would break a limit is dropped."""

    def reassign(self, batch: Batch, plans: Mapping[int, Plan]) -> Iterable[Transfer]:
        """Transfers between taxis other than those that have just been given `plans`, with no taxi in two of them."""
        return ()

    def rebalance(self, batch: Batch, plans: Mapping[int, Plan]) -> Iterable[Move]:
        """Moves for idle taxis, other than those that have just been given `plans`."""
        return ()
