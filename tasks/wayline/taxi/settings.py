"""Settings of a taxi dataset."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wayline.datasets.files import suggestion
from wayline.datasets.values import PATH_ALONE, Location, Name, NotNegative, Positive, Section
from wayline.errors import SettingsError
from wayline.flows.settings import Tiled

type Strategy = Literal["index", "cartesian", "base-partition", "separated", "multi-knn"]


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
    boarding_s: NotNegative = Field(0.0, title="Seconds at each stop")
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
    cleaning: Cleaning = Cleaning()
    scenarios: list[Scenario] = []

    @model_validator(mode="after")
    def _distinct_scenarios(self) -> Self:
        names = [scenario.name for scenario in self.scenarios]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two scenarios are named {min(repeated)}")
        return self

    def own_code(self) -> list[Path]:
        files = (scenario.policy.rpartition(":")[0] for scenario in self.scenarios)
        return super().own_code() + [self.file.parent / file for file in files if file]

    def scenario(self, name: str | None) -> Scenario:
        """The one of that name, or else the first."""
        by_name = {scenario.name: scenario for scenario in self.scenarios}
        if not by_name:
            raise SettingsError(f"{self.file} has no scenarios. Add one, such as {{name: pooled, taxis: 1000}}.")
        if name is not None and name not in by_name:
            raise SettingsError(f"{self.file} has no scenario {name}. {suggestion(name, by_name)}")
        return self.scenarios[0] if name is None else by_name[name]

    @property
    def moves_come_from_stays(self) -> bool:
        return False
