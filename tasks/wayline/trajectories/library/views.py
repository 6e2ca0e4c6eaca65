"""The three views of a trajectory, each in points or in tiles. Signatures say which of the six an operation takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import pyarrow as pa
import pyarrow.compute as pc

from wayline.flows import counts as flows
from wayline.flows.motifs import motif_labels
from wayline.flows.tessellations import Tessellation
from wayline.roads.matching.road_map import Roads
from wayline.trajectories.ingest.pseudonyms import checked_key, with_pseudonyms
from wayline.trajectories.library import conversions, interchange, travel
from wayline.trajectories.library.conversions import LON_LAT, TILE_ID, Place, end_of, gap_us
from wayline.trajectories.library.intake import Layout, Options, take_in
from wayline.trajectories.library.ordering import in_order
from wayline.trajectories.library.results import Motifs, Table
from wayline.trajectories.library.rows import Kernel, Rows, with_tiles
from wayline.trajectories.library.spaces import Point, PointType, Tile
from wayline.trajectories.library.timing import Timing, division
from wayline.trajectories.library.travel import Legs, Trips, Visits
from wayline.trajectories.places import disclosure
from wayline.trajectories.places.daily_motifs import daily_motifs
from wayline.trajectories.places.diary import TRIPS, keep_diary
from wayline.trajectories.places.metrics import Convention, move_metrics, radius_of_gyration, with_duration
from wayline.trajectories.places.visits import find_places, find_visits
from wayline.trajectories.stays.rule import USUAL_GAP_MINUTES, StayRule
from wayline.trajectories.stays.scan import find_stays
from wayline.trajectories.trips.legs import find_trips
from wayline.trajectories.trips.modes import ModeRule

_DEGREES, _USUAL_RULE, _USUAL_MODES = PointType(), StayRule(), ModeRule()
_BY_START = ("object_id", "start_time")
_GAP_MINUTES = USUAL_GAP_MINUTES["published"]


class WrongViewError(TypeError, AttributeError):
    """An operation of another view. It is an AttributeError too, so that `hasattr` works."""


@dataclass(frozen=True)
class MoveCounts:
    """Pairs of consecutive stays: those that make a move, and those skipped, by reason."""

    moves: int
    silence: int
    outside: int
    same_tile: int


@dataclass(frozen=True, eq=False, repr=False)
class _View[S: (Point, Tile)](Table):
    space: type[S]
    timezone: str

    _TIMES: ClassVar[tuple[str, ...]]
    _ENDS: ClassVar[tuple[str, ...]] = ()

    def outside(self: "_View[Tile]") -> int:
        """How many rows lie outside all tiles; for moves, at either end."""
        self._require(Tile, "outside")
        names = self._ENDS or TILE_ID
        return _totals(self._rows, lambda rows: pa.table({"n": [len(rows) - len(rows.select(names).drop_null())]}))["n"]

    def pseudonymised(self, key: str | None = None) -> Self:
        """With the pipeline's pseudonyms for ids. The key is by default that in WAYLINE_PSEUDONYM_KEY."""
        hide, time = partial(with_pseudonyms, checked_key(key)), self._TIMES[0]
        return self._new(self._rows.by_object(lambda rows: in_order(hide(rows), time)), self.space, self.timezone)

    @classmethod
    def _new(cls, rows: Rows, space: type, timezone: str) -> Any:
        return cls(rows, ("object_id", *cls._TIMES), space, timezone)

    @classmethod
    def _take(cls, data: Any, point_type: PointType | None, options: Options, max_gap_us: float | None = None) -> Any:
        rows = take_in(data, Layout(cls._TIMES, point_type, cls._ENDS, max_gap_us), options)
        return cls._new(rows, Point if point_type else Tile, options.get("timezone") or "UTC")

    @property
    def _place(self) -> Place:
        return LON_LAT if self.space is Point else TILE_ID

    def _into(self, view: "type[_View[Any]]", kernel: Kernel) -> Any:
        return view._new(self._rows.in_blocks(kernel), self.space, self.timezone)

    def _table(self, kernel: Kernel) -> Table:
        return Table(self._rows.by_object(kernel), self._order)

    def _require(self, space: type, operation: str) -> None:
        if self.space is not space:
            view, advice = type(self).__name__, "tessellate() first" if space is Tile else "it before tessellate()"
            raise TypeError(
                f"{operation}() takes {view}[{space.__name__}], not {view}[{self.space.__name__}]. Call {advice}."
            )

    def _tessellate(self, tessellation: Tessellation, join: bool) -> Any:
        self._require(Point, "tessellate")
        if not isinstance(tessellation, Tessellation):
            raise TypeError(f"tessellate() takes a Tessellation such as H3(8), not {type(tessellation).__name__}.")
        places = [(f"{end}_lon", f"{end}_lat", end) for end in self._ENDS] or [("lon", "lat", "tile_id")]
        if join:
            rows = self._rows.joined(tessellation, places, partial(in_order, time=self._TIMES[0]))
        else:
            rows = self._rows.by_object(partial(with_tiles, tessellation=tessellation, places=places))
        return self._new(rows, Tile, self.timezone)

    def _gyration(self, convention: Convention) -> Table:
        self._require(Point, "radius_of_gyration")
        return Table(self._rows.by_object(partial(radius_of_gyration, convention=convention)), ("object_id",))

    def __repr__(self) -> str:
        return f"{type(self).__name__}[{self.space.__name__}]({', '.join(self.columns)})"

    if not TYPE_CHECKING:  # A type checker would take this to mean that every name exists.

        def __getattr__(self, name: str) -> Any:
            own = type(self).__name__
            owners = [view.__name__ for view in (Instants, Stays, Moves) if name in vars(view)]
            if not owners or name.startswith("_"):
                raise AttributeError(f"{own} has no attribute {name!r}", name=name, obj=self)
            advice = "" if name == own.lower() else f" Call {owners[0].lower()}() first."
            raise WrongViewError(f"{name}() takes {' or '.join(owners)}, not {own}.{advice}")


class Instants[S: (Point, Tile)](_View[S]):
    """object_id, time, and lon and lat or tile_id. An object has one row for each time."""

    _TIMES = ("time",)

    @staticmethod
    def from_points(data: Any, point_type: PointType = _DEGREES, **options: Unpack[Options]) -> "Instants[Point]":
        """`data` is a Spark, pandas or Arrow table, or the path of a file, folder or glob."""
        return Instants._take(data, point_type, options)

    @staticmethod
    def from_tiles(data: Any, **options: Unpack[Options]) -> "Instants[Tile]":
        return Instants._take(data, None, options)

    def tessellate(self: "Instants[Point]", tessellation: Tessellation, *, join: bool = True) -> "Instants[Tile]":
        """Add tile_id. On Spark, `join=False` looks polygons up in the Python workers, without Sedona or a shuffle."""
        return self._tessellate(tessellation, join)

    def stays(self, rule: StayRule = _USUAL_RULE) -> "Stays[S]":
        """Detect stays: within the rule's radius for points, and within one tile for tiles."""
        if self.space is Tile:
            return self._into(Stays, partial(conversions.stays_in_tiles, rule=rule))
        return self._into(Stays, lambda points: find_stays(points, rule).drop_columns("provisional"))

    def clean(
        self: "Instants[Point]", max_speed_mps: float = 300, max_accuracy_m: float | None = None
    ) -> "Instants[Point]":
        """Without jumps, fixes at (0, 0), and fixes that report a worse accuracy."""
        self._require(Point, "clean")
        limits: dict[str, Any] = {"max_speed_mps": max_speed_mps, "max_accuracy_m": max_accuracy_m}
        return self._into(Instants, partial(conversions.cleaned, zone=self.timezone, **limits))

    def coverage(self: "Instants[Point]", rule: StayRule = _USUAL_RULE) -> Table:
        """How well each object was tracked on each local date, and the length of its trips between the rule's stays."""
        self._require(Point, "coverage")
        return Table(
            self._rows.in_blocks(partial(conversions.coverage, zone=self.timezone, rule=rule)), ("object_id", "date")
        )

    def trips(
        self: "Instants[Point]",
        rule: StayRule = _USUAL_RULE,
        modes: ModeRule = _USUAL_MODES,
        *,
        roads: Roads | None = None,
        fleet: bool | None = None,
    ) -> Trips:
        """The travel between the rule's stays, and before the first and after the last of a trace.

        With `roads`, each trip has its distance by road. See `street_passes`.
        """
        self._require(Point, "trips")
        return Trips(self._rows.in_blocks(partial(travel.trips, rule, modes, roads, fleet, self.timezone)), _BY_START)

    def street_passes(
        self: "Instants[Point]",
        roads: Roads,
        rule: StayRule = _USUAL_RULE,
        modes: ModeRule = _USUAL_MODES,
        *,
        fleet: bool | None = None,
    ) -> Table:
        """Each link of the roads that the trips took. In a `fleet` all movement counts; None judges each object."""
        self._require(Point, "street_passes")
        rows = self._rows.in_blocks(partial(travel.street_passes, rule, modes, roads, fleet, self.timezone))
        return Table(rows, ("object_id", "enter_time"))

    def legs(self: "Instants[Point]", rule: StayRule = _USUAL_RULE, modes: ModeRule = _USUAL_MODES) -> Legs:
        """The parts of those trips that are made in one mode."""
        self._require(Point, "legs")
        rows = self._rows.in_blocks(lambda points: find_trips(points, rule, modes).legs.drop_columns("journey"))
        return Legs(rows, _BY_START)

    def shared_trips(
        self: "Instants[Point]",
        rule: StayRule = _USUAL_RULE,
        modes: ModeRule = _USUAL_MODES,
        *,
        min_objects: int = 5,
        grid_m: float = 500,
        home_grid_m: float = 2000,
        place_radius_m: float = 100,
    ) -> Table:
        """Trips by hour and mode between the cells of a grid that is coarser at home. Small counts are withheld."""
        self._require(Point, "shared_trips")
        zone = self.timezone

        def kernel(points: pa.Table) -> pa.Table:
            visits = find_visits(find_stays(points, rule), place_radius_m, zone)
            return disclosure.coarse_trips(visits, find_trips(points, rule, modes).trips, zone, grid_m, home_grid_m)

        rows = self._rows.by_object(kernel).summed(disclosure.SHARED_KEY)
        return Table(rows.at_least("objects", min_objects), disclosure.SHARED_KEY)

    def daily_motifs(self: "Instants[Point]", rule: StayRule = _USUAL_RULE, *, place_radius_m: float = 100) -> Motifs:
        """object_id, date, label, places and trips: the network of places on each day that was tracked well enough."""
        self._require(Point, "daily_motifs")
        zone = self.timezone

        def kernel(points: pa.Table) -> pa.Table:
            stays, trips = find_stays(points, rule), find_trips(points, rule, _USUAL_MODES).trips
            place = find_places(stays, place_radius_m, zone)[1]
            return daily_motifs(keep_diary(stays, place, trips, zone, apart_m=2 * rule.radius_m))

        return Motifs(self._rows.in_blocks(kernel), ("object_id", "date"))

    def to_movingpandas(self: "Instants[Point]") -> Any:
        """A TrajectoryCollection with one trajectory for each object."""
        self._require(Point, "to_movingpandas")
        return interchange.to_movingpandas(self.to_arrow())

    def as_stays(self, max_gap_minutes: float | None = _GAP_MINUTES) -> "Stays[S]":
        """Take each instant as a stay of no duration, as suits check-ins and call records."""
        gap = gap_us(max_gap_minutes)
        return self._into(Stays, partial(conversions.instants_as_stays, place=self._place, max_gap_us=gap))

    def moves(self, max_gap_minutes: float | None = _GAP_MINUTES) -> "Moves[S]":
        """From each instant to the next."""
        return self.as_stays(max_gap_minutes).moves()

    def metrics(self: "Instants[Point]") -> Table:
        """`Moves.metrics` of each step between consecutive points, however long."""
        self._require(Point, "metrics")
        return self.moves(None).metrics()

    def radius_of_gyration(self: "Instants[Point]", convention: Convention = "wayline") -> Table:
        return self._gyration(convention)


class Stays[S: (Point, Tile)](_View[S]):
    """object_id, start_time, end_time, the position, points, and `linked`: no long silence since the previous stay."""

    _TIMES = ("start_time", "end_time")

    @staticmethod
    def from_points(
        data: Any,
        point_type: PointType = _DEGREES,
        *,
        max_gap_minutes: float | None = _GAP_MINUTES,
        **options: Unpack[Options],
    ) -> "Stays[Point]":
        """Without a column `linked`, stays are linked when at most `max_gap_minutes` lie between them."""
        return Stays._take(data, point_type, options, gap_us(max_gap_minutes))

    @staticmethod
    def from_tiles(
        data: Any, *, max_gap_minutes: float | None = _GAP_MINUTES, **options: Unpack[Options]
    ) -> "Stays[Tile]":
        return Stays._take(data, None, options, gap_us(max_gap_minutes))

    def tessellate(self: "Stays[Point]", tessellation: Tessellation, *, join: bool = True) -> "Stays[Tile]":
        return self._tessellate(tessellation, join)

    def merge(self: "Stays[Tile]") -> "Stays[Tile]":
        """Linked stays in one tile become one, from the first start to the last end."""
        self._require(Tile, "merge")
        return self._into(Stays, conversions.merge_stays)

    def moves(self) -> "Moves[S]":
        """From each stay to the next, if that is linked. With tiles, both must have one, and not the same."""
        return self._into(Moves, partial(conversions.moves_between, place=self._place))

    def places(self: "Stays[Point]", radius_m: float = 100) -> Table:
        """Each object's stays, grouped where they lie within the radius of each other. `role` marks home and work."""
        self._require(Point, "places")
        zone = self.timezone
        return Table(self._rows.in_blocks(lambda stays: find_places(stays, radius_m, zone)[0]), ("object_id", "place"))

    def visits(self: "Stays[Point]", radius_m: float = 100) -> Visits:
        """Each stay with its place."""
        self._require(Point, "visits")
        return Visits(self._rows.in_blocks(partial(find_visits, radius_m=radius_m, zone=self.timezone)), _BY_START)

    def daily_motifs(self: "Stays[Point]", *, place_radius_m: float = 100) -> Motifs:
        """As `Instants.daily_motifs`, with a trip for each change of place between linked stays."""
        self._require(Point, "daily_motifs")
        zone = self.timezone

        def kernel(stays: pa.Table) -> pa.Table:
            place = find_places(stays, place_radius_m, zone)[1]
            return daily_motifs(keep_diary(stays, place, TRIPS.empty_table(), zone, apart_m=0))

        return Motifs(self._rows.in_blocks(kernel), ("object_id", "date"))

    def uniqueness(self: "Stays[Tile]", known_places: int = 4) -> Table:
        """How many objects are singled out by their most visited tile, by their two most visited, and so on."""
        self._require(Tile, "uniqueness")
        counts = self._rows.by_object(disclosure.tile_counts)
        return Table(counts.together(partial(disclosure.uniqueness, most=known_places)), ("known_places",))

    def move_counts(self) -> MoveCounts:
        return MoveCounts(**_totals(self._rows, partial(conversions.count_moves, place=self._place)))

    def instants(self) -> Instants[S]:
        """The start and the end of each stay."""
        ends = [(time, self._place) for time in self._TIMES]
        return self._into(Instants, partial(conversions.ends_as_instants, ends=ends, place=self._place))

    def durations(self) -> Table:
        return self._table(partial(with_duration, start="start_time", end="end_time"))

    def radius_of_gyration(self: "Stays[Point]", convention: Convention = "wayline") -> Table:
        return self._gyration(convention)


class Moves[S: (Point, Tile)](_View[S]):
    """object_id, departure_time, arrival_time, and origin and destination: tile ids, or as origin_lon and so on."""

    _TIMES = ("departure_time", "arrival_time")
    _ENDS = ("origin", "destination")

    @staticmethod
    def from_points(data: Any, point_type: PointType = _DEGREES, **options: Unpack[Options]) -> "Moves[Point]":
        return Moves._take(data, point_type, options)

    @staticmethod
    def from_tiles(data: Any, **options: Unpack[Options]) -> "Moves[Tile]":
        return Moves._take(data, None, options)

    def tessellate(self: "Moves[Point]", tessellation: Tessellation, *, join: bool = True) -> "Moves[Tile]":
        return self._tessellate(tessellation, join)

    def stays(self, max_gap_minutes: float | None = _GAP_MINUTES) -> Stays[S]:
        """The waits between consecutive moves."""
        gap = gap_us(max_gap_minutes)
        return self._into(Stays, partial(conversions.stays_between, place=self._place, max_gap_us=gap))

    def instants(self) -> Instants[S]:
        """The departure and the arrival of each move."""
        ends = [(time, end_of(end, self._place)) for time, end in zip(self._TIMES, self._ENDS, strict=True)]
        return self._into(Instants, partial(conversions.ends_as_instants, ends=ends, place=self._place))

    def durations(self) -> Table:
        return self._table(partial(with_duration, start="departure_time", end="arrival_time"))

    def metrics(self: "Moves[Point]") -> Table:
        """The moves with duration_s, distance_m, speed_mps and bearing_deg."""
        self._require(Point, "metrics")
        return self._table(move_metrics)

    def od_flows(self: "Moves[Tile]", *, min_objects: int = 1, **timing: Unpack[Timing]) -> Table:
        """slot_start, category, origin, destination, outflow, inflow, objects. Rows of fewer objects are withheld."""
        self._require(Tile, "od_flows")
        return self._flows(flows.od_parts, self._ENDS, min_objects, timing)

    def tile_flows(self: "Moves[Tile]", *, min_objects: int = 1, **timing: Unpack[Timing]) -> Table:
        """As `od_flows`, by tile_id."""
        self._require(Tile, "tile_flows")
        return self._flows(flows.tile_parts, TILE_ID, min_objects, timing)

    def motifs(self: "Moves[Tile]", window: str | None = "1d", offset: str = "0h") -> Motifs:
        self._require(Tile, "motifs")
        kernel = partial(motif_labels, division=division(self.timezone, {"window": window, "offset": offset}))
        return Motifs(self._rows.in_blocks(kernel), ("object_id", "slot_start"))

    def _flows(self, parts: Callable[..., pa.Table], places: Sequence[str], min_objects: int, timing: Timing) -> Table:
        """No object is in two partitions, so even the counts of distinct objects add up."""
        key, slots = ("slot_start", "category", *places), division(self.timezone, timing)
        rows = self._rows.by_object(lambda moves: parts(moves, slots).drop_columns("witnesses")).summed(key)
        return Table(rows.at_least("objects", min_objects) if min_objects > 1 else rows, key)


def _totals(rows: Rows, kernel: Kernel) -> dict[str, int]:
    counts = rows.by_object(kernel).to_arrow(())
    return {name: pc.sum(counts[name], min_count=0).as_py() for name in counts.column_names}
