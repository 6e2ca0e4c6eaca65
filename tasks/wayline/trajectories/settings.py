"""Settings of a trajectories dataset."""

from typing import Annotated, Literal

from pydantic import field_validator

from wayline.datasets.source import Source
from wayline.datasets.values import PATH_ALONE, NotNegative, Positive, Section
from wayline.flows.settings import Tiled


class Traces(Source):
    view: Literal["points", "stays", "moves"] = "points"

    @field_validator("live")
    @classmethod
    def _from_files(cls, live: bool) -> bool:
        if live:
            raise ValueError("trajectories are read from files; only transit and taxi datasets can be live")
        return live


class Cleaning(Section):
    # Above an airliner's speed, since people fly.
    max_speed_mps: Positive = 300.0
    max_accuracy_m: Positive | None = None


class Stays(Section):
    radius_m: Positive = 200.0
    min_minutes: NotNegative = 20.0
    max_gap_minutes: Positive | None = 720.0
    convention: Literal["wayline", "scikit-mobility"] = "wayline"


class Places(Section):
    radius_m: Positive = 100.0


class Settings(Tiled):
    source: Annotated[Traces, PATH_ALONE]
    cleaning: Cleaning = Cleaning()
    stays: Stays = Stays()
    places: Places = Places()
    publish_points: bool = True

    @property
    def moves_come_from_stays(self) -> bool:
        return self.source.view != "moves"
