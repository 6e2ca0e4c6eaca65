"""Settings of a taxi dataset."""

import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from wayline.datasets.files import suggestion
from wayline.datasets.values import PATH_ALONE, Location, Name, NotNegative, Positive, Section, one_or_more
from wayline.errors import SettingsError
from wayline.flows.settings import Streets, Tiled, streets_of
from wayline.machine import addresses

type Strategy = Literal["index", "cartesian", "base-partition", "separated", "multi-knn"]
SWEPT = {"capacity": "seats", "max_wait_s": "wait", "max_delay_s": "delay", "seed": "seed", "taxis": "taxis"}
"""The settings that take a list, and their words in the names of its scenarios."""
MAX_VARIANTS = 200


def _from_percent(share: Any) -> Any:
    return float(share.strip("% ")) / 100 if isinstance(share, str) and share.endswith("%") else share


class Scenario(Section):
    name: Name
    policy: str = "optimal"
    """`optimal`, `greedy`, or a user's own as `file.py:Class`."""
    taxis: Annotated[int, Field(ge=1, le=1_000_000)]
    capacity: Annotated[int, Field(ge=1, le=100, title="Seats in a taxi")] = 4
    max_wait_s: Positive = Field(420.0, title="Longest wait, in seconds")
    max_delay_s: Positive = Field(840.0, title="Longest delay, in seconds")
    """Bounds drop-off time minus request time minus direct time."""
    batch_s: Positive = Field(2.0, title="Seconds between decisions")
    boarding_s: NotNegative = Field(30.0, title="Seconds at each pickup")
    """For getting in and, later, out. Recorded durations run from the meter's start to its stop, and have neither."""
    candidates: Annotated[int, Field(ge=1, le=1000, title="Taxis considered for a request")] = 10
    strategy: Strategy = Field("index", title="Search for the nearest taxis")
    nearest: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """How many taxis `optimal` estimates for a request. By default all with `index`, and 50 with another strategy."""
    silent_s: Positive = Field(60.0, title="Seconds until a silent taxi is left out")
    """Live only: a taxi that has sent nothing for this long gets no new riders."""
    min_similarity: Annotated[float, Field(ge=0, le=1, title="Least likeness of pooled rides, for greedy")] = 0.5
    rebalance: bool = Field(True, title="Send idle taxis towards demand")
    reassign: bool = Field(True, title="Let a waiting rider get another taxi")
    """In a simulation only."""
    seed: Annotated[int, Field(ge=0, title="Random seed")] = 1
    from_form: bool = False
    """The trigger form sets this on the scenario that it has changed or added."""

    @property
    def sizing(self) -> "Sizing | None":
        return None

    def variants(self) -> list["Scenario"]:
        """What this item of the dataset file stands for, with one value for each setting."""
        return [self]


class Sizing(Section):
    serve: Annotated[float, BeforeValidator(_from_percent), Field(gt=0, le=1)]
    every_hour: bool = False
    dates: Annotated[float, BeforeValidator(_from_percent), Field(gt=0, le=1)] = 0.9
    """The share of a range's dates for which its report gives the fleet."""


class Sweep(Scenario):
    """A scenario with lists of values, or with a `Sizing` for its taxis. Each variant is checked as a `Scenario`."""

    taxis: Any
    capacity: Any = 4
    max_wait_s: Any = 420.0
    max_delay_s: Any = 840.0
    seed: Any = 1

    @field_validator("taxis")
    @classmethod
    def _sized(cls, taxis: Any) -> Any:
        if isinstance(taxis, dict) and not taxis.keys() <= Sizing.model_fields.keys():
            raise ValueError("to size the fleet, write {serve: 0.95}, which also takes every_hour and dates")
        return Sizing.model_validate(taxis) if isinstance(taxis, dict) else taxis

    @model_validator(mode="after")
    def _few_and_valid(self) -> Self:
        if not 0 < (count := math.prod(len(one_or_more(getattr(self, key))) for key in SWEPT)) <= MAX_VARIANTS:
            raise ValueError(f"its lists make {count:,} scenarios. Give from 1 to {MAX_VARIANTS}")
        self.variants()
        return self

    @property
    def sizing(self) -> Sizing | None:
        return self.taxis if isinstance(self.taxis, Sizing) else None

    def variants(self) -> list[Scenario]:
        """Each is named after its values from the lists. Where the fleet is yet to be sized, it has one taxi."""
        fixed: dict[str, Any] = self.model_dump() | ({"taxis": 1} if self.sizing else {})
        lists = {key: fixed[key] for key in SWEPT if isinstance(fixed[key], list)}
        found = {}
        for values in product(*lists.values()):
            one = Scenario.model_validate(fixed | dict(zip(lists, values, strict=True)))
            name = "-".join([self.name, *(f"{SWEPT[key]}{getattr(one, key):.10g}" for key in lists)])
            found[name] = one.model_copy(update={"name": name})
        return list(found.values())


def _or_sweep(item: Any) -> Any:
    is_sweep = isinstance(item, dict) and any(isinstance(item.get(key), list | dict) for key in SWEPT)
    return Sweep.model_validate(item) if is_sweep else item


class Zones(Section):
    path: Location
    id_column: str = "LocationID"
    crs: str | None = None
    layer: str | None = None


class Cleaning(Section):
    max_road_distance_m: Positive = 100.0


class Settings(Tiled):
    roads: Location | None = None
    """An OpenStreetMap file. Only an external OSRM server makes it optional."""
    zones: Annotated[Zones | None, PATH_ALONE] = None
    """The polygons behind the zone ids of trips without coordinates. By default, the tiles."""
    seed: Annotated[int, Field(ge=0)] = 1
    travel_time_factor: Literal["auto"] | Positive = "auto"
    street_speeds: Location = "auto"
    """`auto`, `none`, or a file of the table street_speeds."""
    cleaning: Cleaning = Cleaning()
    scenarios: list[Annotated[Scenario, BeforeValidator(_or_sweep), SerializeAsAny()]] = []

    @model_validator(mode="after")
    def _distinct_scenarios(self) -> Self:
        names = [name for item in self.scenarios for name in {item.name, *(one.name for one in item.variants())}]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two scenarios are named {min(repeated)}")
        trials = tuple(f"{one.name}-taxis" for item in self.scenarios if item.sizing for one in item.variants())
        if taken := [name for name in names if name.startswith(trials)]:
            raise ValueError(f"the name {taken[0]} is needed for the trials that size a fleet")
        return self

    @property
    def speeds_file(self) -> Path | None:
        return None if self.street_speeds in ("auto", "none") else self.resolve(self.street_speeds)

    def own_code(self) -> list[Path]:
        files = (scenario.policy.rpartition(":")[0] for scenario in self.scenarios)
        return super().own_code() + [self.file.parent / file for file in files if file]

    def fixed_scenarios(self) -> list[Scenario]:
        """Those that have a number of taxis."""
        return [one for item in self.scenarios if not item.sizing for one in item.variants()]

    def scenario(self, name: str | None) -> Scenario:
        """The one of that name, or else the first."""
        by_name = {scenario.name: scenario for scenario in self.fixed_scenarios()}
        if not by_name:
            raise SettingsError(
                f"{self.file} has no scenarios of a fixed size. Add one, such as {{name: pooled, taxis: 1000}}."
            )
        if name is not None and name not in by_name:
            raise SettingsError(f"{self.file} has no scenario {name}. {suggestion(name, by_name)}")
        return next(iter(by_name.values())) if name is None else by_name[name]

    @property
    def map_streets(self) -> Streets | None:
        """By default the roads, where the run drives on them."""
        return self.streets or streets_of(self.roads if self.scenarios and not addresses.osrm_url() else None)

    @property
    def moves_come_from_stays(self) -> bool:
        return False
