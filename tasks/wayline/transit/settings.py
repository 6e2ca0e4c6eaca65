"""Settings of a transit dataset. The defaults are those of the published method."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wayline.datasets.source import Source
from wayline.datasets.values import PATH_ALONE, Locations, NotNegative, Positive, Section, check_pattern
from wayline.flows.settings import Tiled
from wayline.gtfs.files import agency_timezone
from wayline.live.settings import Poll
from wayline.reading.decoding import check_encoding


class Positions(Source):
    trip_id_pattern: Annotated[str, AfterValidator(check_pattern)] | None = None
    poll: Poll | None = None
    keep_days: Annotated[int, Field(ge=2, le=36500)] | None = None
    """The collector removes the pings of earlier dates."""

    @model_validator(mode="after")
    def _check_live(self) -> Self:
        if (self.poll or self.keep_days) and not self.live:
            raise ValueError("poll and keep_days need live: true")
        if self.poll:
            self.poll.check()
        return self


class Cleaning(Section):
    max_missing_s: Positive = 500.0
    interval_s: Positive | None = None
    """Seconds between a vehicle's reports. None takes the median of each service date."""
    incomplete_trips: Literal["flag", "drop"] = "flag"
    max_speed_mps: Positive | None = None
    """None takes 50, or 100 where the schedule has trains."""


class Matching(Section):
    use_trip_ids: bool = True
    """False matches by positions and times alone, as for a feed whose ids belong to another version of the GTFS."""


class Context(Section):
    move_m: Positive = 15.0
    stop_radius_m: Positive = 30.0
    route_buffer_m: Positive = 30.0
    cell_m: Positive = 10.0
    intersection_radius_m: Positive = 30.0


class Visits(Section):
    max_gap_s: Positive | None = None
    """Stops passed during a longer silence get no times. None follows the time between pings."""


class OnTime(Section):
    early_s: NotNegative = 60.0
    late_s: NotNegative = 300.0
    timepoints_only: bool = True


class Predictions(Section):
    """Written as `true`, or in full."""

    every_s: Annotated[int, Field(ge=5, le=3600)] = 60
    horizon_s: Annotated[int, Field(ge=1200, le=86400)] = 1800


def _switched(value: Any) -> Any:
    return {} if value is True else None if value is False else value


class UpdatesPoll(Poll):
    every_s: Positive = 60.0


class TripUpdates(Section):
    path: Locations = []
    live: bool = False
    poll: UpdatesPoll | None = None
    columns: dict[str, str] = {}
    ignore_offset: bool = False
    time_format: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, value: Any) -> Any:
        """A run's stored settings leave `poll` out, and so need `live`."""
        if not isinstance(value, dict):
            return {"path": value}
        return value | {"live": True} if value.get("poll") else value

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.live == bool(self.path):
            raise ValueError("give either path, or poll, or live: true for messages that are posted to the collector")
        if self.poll:
            self.poll.check()
        return self


class Settings(Tiled):
    source: Annotated[Positions, PATH_ALONE]
    gtfs: Locations = []
    gtfs_encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    """Of the GTFS files that are not in Unicode."""
    cleaning: Cleaning = Cleaning()
    matching: Matching = Matching()
    context: Context = Context()
    stop_visits: Visits = Visits()
    on_time: OnTime = OnTime()
    bunching_share: Positive = 0.25
    predictions: Annotated[Predictions | None, BeforeValidator(_switched)] = None
    trip_updates: TripUpdates | None = None

    @model_validator(mode="after")
    def _check_predictions(self) -> Self:
        if (self.predictions or self.trip_updates) and not self.gtfs:
            raise ValueError("predictions and trip_updates need a gtfs, which has the trips and their stops")
        if self.trip_updates and self.trip_updates.live and not self.source.live:
            raise ValueError("trip_updates can be collected only beside the positions, with source: {live: true}")
        return self

    @property
    def sampling(self) -> Predictions:
        return self.predictions or Predictions()

    @property
    def map_streets(self) -> None:
        """They are loaded with the GTFS, since its routes are joined to them."""

    @property
    def is_followed(self) -> bool:
        """Whether dates are run while they last. Files that are run once are taken as complete."""
        return self.source.live or bool(self.schedule and self.schedule.refresh_minutes)

    def default_zone(self) -> str | None:
        return agency_timezone(self.resolve(self.gtfs[0])) if self.gtfs else None
