"""Places on the roads of each zone, for trips that give zone ids instead of coordinates."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from wayline import keys
from wayline.geodesy import Floats, Ints, distance_m
from wayline.roads.router import Router

_ROUNDS = 4
_FEWEST_DRAWS = 100


@dataclass(frozen=True, eq=False)
class ZonePoints:
    """Zone `ids[k]` has the rows `bounds[k]:bounds[k + 1]` of `places`, which may be none."""

    ids: pa.Array
    bounds: Ints
    places: Floats

    def pick(self, zone_ids: keys.Column, draws: NDArray[np.uint64]) -> tuple[Floats, Floats]:
        """Longitude and latitude of one of each zone's places; NaN if the zone is unknown or has no road."""
        zones = keys.integers(pc.index_in(zone_ids.cast(pa.string()), self.ids))
        counts = np.append(np.diff(self.bounds), 0)[zones]
        found = counts > 0
        offsets = np.asarray(draws, np.uint64)[found] % counts[found].astype(np.uint64)
        lon, lat = np.full((2, len(zones)), np.nan)
        lon[found], lat[found] = self.places[self.bounds[zones[found]] + offsets.astype(np.int64)].T
        return lon, lat


def sample_on_roads(zones: pa.Table, router: Router, seed: int, per_zone: int = 200) -> ZonePoints:
    """Up to `per_zone` places in each zone of a table of tile_id and geom (WKB).

    Places are drawn evenly over the zone, moved to the nearest road, and kept if they are still in the zone.
    On given roads they depend on the seed and on the zone's id and shape alone.
    """
    codes, ids = keys.ranks(zones["tile_id"].cast(pa.string()))
    shapes = shapely.from_wkb(zones["geom"].to_numpy())
    places = [
        _sample(shapely.normalize(shapely.union_all(shapes[codes == code])), router, _stream(seed, name), per_zone)
        for code, name in enumerate(ids.to_pylist())
    ]
    return ZonePoints(ids, np.cumsum([0, *map(len, places)]), np.concatenate([np.empty((0, 2)), *places]))


def _stream(seed: int, zone_id: str) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(hashlib.sha256(f"{seed}/{zone_id}".encode()).digest()))


def _sample(zone: shapely.Geometry, router: Router, random: np.random.Generator, count: int) -> Floats:
    kept = np.empty((0, 2))
    if zone.area == 0 or not _near_a_road(zone, router):
        return kept
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(zone))
    corners, areas = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3], shapely.area(triangles)
    shapely.prepare(zone)
    for _ in range(_ROUNDS):
        draws = max(count - len(kept), min(count, _FEWEST_DRAWS))
        chosen = corners[random.choice(len(areas), draws, p=areas / areas.sum())]
        snapped, _ = router.snap(np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), draws), chosen))
        kept = np.concatenate([kept, snapped[shapely.contains_xy(zone, snapped)]])
        if not 0 < len(kept) < count:
            break
    return kept[:count]


def _near_a_road(zone: shapely.Geometry, router: Router) -> bool:
    """False if the road nearest to the zone's centre is farther from it than any part of the zone."""
    centre, outline = shapely.get_coordinates(zone.centroid), shapely.get_coordinates(zone)
    _, metres = router.snap(centre)
    return bool(metres[0] <= distance_m(centre[0, 0], centre[0, 1], outline[:, 0], outline[:, 1]).max())
