"""Settings of a trajectories dataset."""

import math
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from wayline.datasets.source import Source
from wayline.datasets.values import PATH_ALONE, Location, Locations, NotNegative, Positive, Section, one_or_more
from wayline.flows.settings import MAX_MIN_OBJECTS, Streets, Tiled, streets_of
from wayline.trajectories.stays.rule import USUAL_GAP_MINUTES


class Lines(Section):
    """A column that holds a line of points in each row."""

    column: str
    every_s: Annotated[float, Field(gt=0, le=86_400)]
    lat_first: bool = False


class Traces(Source):
    view: Literal["points", "stays", "moves"] = "points"
    where: dict[str, Annotated[list[StrictBool | str | None], Field(min_length=1)]] = {}
    polyline: Lines | None = None

    @field_validator("where", mode="before")
    @classmethod
    def _as_lists(cls, where: Any) -> Any:
        """YAML makes a date of 2026-02-16, which a file has as text."""
        if not isinstance(where, dict):
            return where
        return {
            column: [str(value) if isinstance(value, date) else value for value in one_or_more(values)]
            for column, values in where.items()
        }

    @model_validator(mode="after")
    def _lines_of_points(self) -> Self:
        if self.polyline and (self.view != "points" or self.columns.keys() & {"lon", "lat"}):
            raise ValueError("polyline is for the view points, and goes in place of columns for lon and lat")
        return self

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
    method: Literal["published", "robust"] = "robust"
    radius_m: Positive = 200.0
    min_minutes: NotNegative = 20.0
    max_gap_minutes: Positive | None = USUAL_GAP_MINUTES["robust"]
    convention: Literal["wayline", "scikit-mobility"] = "wayline"

    @model_validator(mode="before")
    @classmethod
    def _usual(cls, given: Any) -> Any:
        """The convention decides the default method, and the method the default gap."""
        if not isinstance(given, dict):
            return given
        method = given.get("method", "robust" if given.get("convention", "wayline") == "wayline" else "published")
        return {"method": method, "max_gap_minutes": USUAL_GAP_MINUTES.get(str(method))} | given

    @model_validator(mode="after")
    def _one_definition(self) -> Self:
        if self.method == "robust" and self.convention != "wayline":
            raise ValueError("scikit-mobility's convention goes only with the published method")
        return self


class Modes(Section):
    run_mps: Positive = 4.0
    bike_mps: Positive = 8.0
    ways: Locations = []
    """GTFS feeds and OpenStreetMap files."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.run_mps > self.bike_mps:
            raise ValueError("run_mps must be at most bike_mps")
        return self


class Privacy(Section):
    pseudonyms: bool = False
    min_objects: Annotated[int, Field(ge=1, le=MAX_MIN_OBJECTS, exclude=True)] = 1
    """Another place to write the dataset's `min_objects`."""
    grid_m: Positive = 500.0
    home_grid_m: Positive = 2000.0
    """These two are for the view shared_trips."""


class Places(Section):
    radius_m: Positive = 100.0


class Speeds(Section):
    by: Literal["period", "hour"] = "period"


class Matrix(Section):
    by: Literal["period", "hour"] | None = None
    weights: Location | None = None
    population: Location | None = None

    @model_validator(mode="after")
    def _one_expansion(self) -> Self:
        if self.weights and self.population:
            raise ValueError("give either `weights` or `population`")
        return self


class Settings(Tiled):
    source: Annotated[Traces, PATH_ALONE]
    cleaning: Cleaning = Cleaning()
    stays: Stays = Stays()
    places: Places = Places()
    modes: Modes = Modes()
    roads: Location | None = None
    """An OpenStreetMap file."""
    fleet: Literal["auto"] | StrictBool = "auto"
    speeds: Speeds = Speeds()
    matrix: Matrix = Matrix()
    privacy: Privacy = Privacy()
    publish_points: bool = True

    @model_validator(mode="before")
    @classmethod
    def _given_stays(cls, given: Any) -> Any:
        """Where no stays are found, the method only decides the gap across which they are linked."""
        match given:
            case {"source": {"view": "stays" | "moves"}} if isinstance(stays := given.get("stays", {}), dict):
                return given | {
                    "stays": {"max_gap_minutes": USUAL_GAP_MINUTES["published"], "method": "published"} | stays
                }
        return given

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        """Where both are written, the greater holds."""
        if self.privacy.min_objects > self.min_objects:
            return self.model_copy(update={"min_objects": self.privacy.min_objects})
        return self

    @model_validator(mode="after")
    def _whole_matrix(self) -> Self:
        """`by` is settled here, since the settings that a run stores do not tell which ones the file gave."""
        if self.matrix.population and not self.moves_come_from_stays:
            raise ValueError("matrix.population needs homes, which moves do not show. Use matrix.weights")
        is_hourly = (self.time_slots.window_s or math.inf) <= 3600 and "periods" not in self.model_fields_set
        by = self.matrix.by or ("hour" if is_hourly else "period")
        return self.model_copy(update={"matrix": self.matrix.model_copy(update={"by": by})})

    @model_validator(mode="after")
    def _points_for_roads(self) -> Self:
        if self.roads and self.source.view != "points":
            raise ValueError(f"roads needs points, since {self.source.view} do not show a way. For maps, use `streets`")
        return self

    @classmethod
    def as_stored(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Format 1 had only the published method."""
        return values | {"stays": {"method": "published"} | values["stays"]}

    @property
    def moves_come_from_stays(self) -> bool:
        return self.source.view != "moves"

    @property
    def map_streets(self) -> Streets | None:
        return self.streets or streets_of(self.roads)

    @property
    def slack_m(self) -> float:
        is_found = self.source.view == "points" and self.stays.convention == "wayline"
        return 2 * self.stays.radius_m if is_found else math.inf

    def shared_settings(self) -> dict[str, Any]:
        own = {"stays": self.stays.model_dump(), "modes": self.modes.model_dump(exclude={"ways"})}
        roads = {"roads": bool(self.roads), "fleet": self.roads and self.fleet}
        return super().shared_settings() | own | roads | {"source.view": self.source.view}

    def own_code(self) -> list[Path]:
        files = filter(None, [*self.modes.ways, self.matrix.weights, self.matrix.population])
        return [*super().own_code(), *map(self.resolve, files)]
