"""Settings of a taxi dataset."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wayline.datasets.values import PATH_ALONE, Location, Name, NotNegative, Positive, Section
from wayline.trajectories.settings import Tiled

type Strategy = Literal["index", "cartesian", "base-partition", "separated", "multi-knn"]


class Scenario(Section):
    name: Name
    policy: str = "optimal"
    """`optimal`, `greedy`, or a user's own as `file.py:Class`."""
    taxis: Annotated[int, Field(ge=1, le=1_000_000)]
    capacity: Annotated[int, Field(ge=1, le=100)] = 4
    max_wait_s: Positive = 420.0
    max_delay_s: Positive = 840.0
    """Bounds drop-off time minus request time minus direct time."""
    batch_s: Positive = 2.0
    boarding_s: NotNegative = 0.0
    candidates: Annotated[int, Field(ge=1, le=1000)] = 10
    strategy: Strategy = "index"
    min_similarity: Annotated[float, Field(ge=0, le=1)] = 0.5
    rebalance: bool = True
    seed: Annotated[int, Field(ge=0)] = 1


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

    @property
    def moves_come_from_stays(self) -> bool:
        return False
