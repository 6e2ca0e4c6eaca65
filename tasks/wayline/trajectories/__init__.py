"""Trajectories: stays, trips, flows and motifs, as a DAG and as a library (`import wayline.trajectories as wt`).

The library's names are imported on first use, because parsing a DAG passes through this package and must stay quick.
"""

# ruff: noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING

_MODULES = {
    "flows.categories": ("Category",),
    "flows.tessellations": ("H3", "Polygons", "Tessellation"),
    "roads.matching.road_map": ("Roads",),
    "trajectories.library.results": ("Motifs", "Table"),
    "trajectories.library.session": ("spark_session",),
    "trajectories.library.spaces": ("Point", "PointType", "Projected", "Tile"),
    "trajectories.library.views": ("Instants", "MoveCounts", "Moves", "Stays"),
    "trajectories.stays.rule": ("StayRule",),
    "trajectories.library.travel": ("Legs", "Trips", "Visits"),
    "trajectories.trips.modes": ("ModeRule",),
    "trajectories.trips.ways": ("Ways",),
}

if TYPE_CHECKING:
    from wayline.flows.categories import Category
    from wayline.flows.tessellations import H3, Polygons, Tessellation
    from wayline.roads.matching.road_map import Roads
    from wayline.trajectories.library.results import Motifs, Table
    from wayline.trajectories.library.session import spark_session
    from wayline.trajectories.library.spaces import Point, PointType, Projected, Tile
    from wayline.trajectories.library.travel import Legs, Trips, Visits
    from wayline.trajectories.library.views import Instants, MoveCounts, Moves, Stays
    from wayline.trajectories.stays.rule import StayRule
    from wayline.trajectories.trips.modes import ModeRule
    from wayline.trajectories.trips.ways import Ways
else:
    __all__ = sorted(name for names in _MODULES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"wayline.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
