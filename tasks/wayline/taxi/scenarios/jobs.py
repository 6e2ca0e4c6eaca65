"""A simulation as it is sent to another process, and the variations of it that bound a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.keyed import spark
from wayline.lake.files import Lake
from wayline.roads.router import Router
from wayline.taxi.dispatch.outcome import Outcome
from wayline.taxi.proximity import nearest, nearest_spark
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.scenarios import simulation
from wayline.taxi.settings import Scenario

USUAL_PARTIES = (0.738, 0.126, 0.035, 0.015, 0.053, 0.033)
"""The shares of parties of 1 to 6 in New York's taxis on 2015-12-01."""


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    lake: Lake
    parts: Sequence[str]
    opener: Callable[[], Router]
    factors: TravelFactors
    folder: Path
    is_stored: bool = True
    """Otherwise only its summary is needed."""
    is_pooled: bool = True
    draws_times: bool = False
    """Whether rounded requests get other times within their bounds, by the scenario's seed."""
    draws_parties: bool = False
    """Whether parties of unknown size get usual ones, instead of 1."""

    def varied(self, seed_step: int, time_scale: float = 1.0, *, draws_parties: bool = False) -> Self:
        factors = replace(self.factors, by_hour=tuple(own * time_scale for own in self.factors.by_hour))
        job = self.with_settings(seed=self.scenario.seed + seed_step)
        return replace(job, factors=factors, is_stored=False, draws_times=True, draws_parties=draws_parties)

    def unpooled(self, minimum_fleet: int) -> Self:
        """The same policy with each party alone, and enough taxis for that. The name is dropped, so that the scenarios
        of a sweep can share it."""
        job = self.with_settings(name="unpooled", taxis=max(self.scenario.taxis, minimum_fleet))
        return replace(job, is_stored=False, is_pooled=False)

    def with_settings(self, **settings: object) -> Self:
        return replace(self, scenario=self.scenario.model_copy(update=settings))

    def perform(self) -> Outcome:
        # Every strategy finds the same taxis. Only a stored simulation shows how long that takes.
        strategy = self.scenario.strategy if self.is_stored else "index"
        finder = nearest.index if strategy == "index" else nearest_spark.finder(strategy, spark.session())
        how: dict[str, Any] = {"folder": self.folder, "is_pooled": self.is_pooled, "with_lines": self.is_stored}
        outcome = simulation.simulate(self._trips(), self.scenario, self.opener(), self.factors, finder=finder, **how)
        nothing = pa.table({})
        return outcome if self.is_stored else Outcome(nothing, nothing, nothing, outcome.summary)

    def _trips(self) -> pa.Table:
        trips: pa.Table = self.lake.read_all(self.parts)
        random = np.random.default_rng(self.scenario.seed)
        if self.draws_times:
            asked_s = random.uniform(keys.floats(trips["earliest_s"]), keys.floats(trips["latest_s"]))
            asked = pa.array((asked_s * keys.MICROSECONDS).round().astype(np.int64), keys.INSTANT)
            trips = keys.with_columns(trips, request_time=asked)
        if self.draws_parties:
            usual = 1 + random.choice(len(USUAL_PARTIES), len(trips), p=USUAL_PARTIES)
            party = np.where(keys.flags(trips["party_assumed"]), usual, keys.integers(trips["passengers"]))
            trips = keys.with_columns(trips, passengers=party)
        return trips
