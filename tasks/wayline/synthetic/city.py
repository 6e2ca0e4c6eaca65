"""The streets of the synthetic city: a slightly irregular grid.

Positions inside the generator are metres east and north of the city's centre.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import osmium
from pyproj import Geod

type Crossing = tuple[int, int]  # column from the west, row from the south

SPEED_LIMIT_KMH = 40
MAIN_SPEED_LIMIT_KMH = 50
MAIN_STREET_EVERY = 4
_IRREGULARITY = 0.06  # how far a crossing may lie from its place on the grid, in blocks
_ROW_WORDS = ("Quarry", "Orchard", "Foundry", "Meadow", "Lantern", "Granary", "Canal", "Market", "Pebble", "Windmill")
_COLUMN_WORDS = ("Maple", "Cedar", "Birch", "Spruce", "Walnut", "Poplar", "Chestnut", "Larch", "Sycamore", "Elm")
_PREFIXES = ("", "Upper ", "Lower ", "Old ", "New ", "Little ", "Great ", "High ", "Long ", "Broad ")


@dataclass(frozen=True)
class City:
    """A square of `blocks` by `blocks` around (`lon`, `lat`), by default in the open Atlantic. `blocks` is 4 to 99."""

    seed: int = 1
    blocks: int = 12
    block_m: float = 200.0
    lon: float = -71.0
    lat: float = 39.0
    timezone: str = "America/New_York"


def random_stream(city: City, purpose: str) -> np.random.Generator:
    """Random numbers for one purpose, so that drawing more for one part of the city changes no other."""
    return np.random.default_rng([city.seed, *purpose.encode()])


def crossing_positions(city: City) -> np.ndarray:
    """The (east, north) metres of every crossing, indexed by column and row."""
    steps = np.arange(city.blocks + 1) - city.blocks / 2
    grid = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    return city.block_m * (grid + random_stream(city, "streets").uniform(-_IRREGULARITY, _IRREGULARITY, grid.shape))


def street_names(city: City) -> list[str]:
    """The east-west streets from the south, then the north-south avenues from the west."""
    return [
        f"{_PREFIXES[line // len(words)]}{words[line % len(words)]} {kind}"
        for words, kind in ((_ROW_WORDS, "Street"), (_COLUMN_WORDS, "Avenue"))
        for line in range(city.blocks + 1)
    ]


def street_between(city: City, start: Crossing, end: Crossing) -> int:
    """The index in `street_names` of the street that joins two neighbouring crossings."""
    return start[1] if start[1] == end[1] else city.blocks + 1 + start[0]


def to_lon_lat(city: City, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Degrees for positions in metres, at the WGS 84 scale of the city's centre."""
    earth = Geod(ellps="WGS84")
    latitude = np.radians(city.lat)
    flattening_term = 1 - earth.es * np.sin(latitude) ** 2
    parallel_radius_m = earth.a * np.cos(latitude) / np.sqrt(flattening_term)
    meridian_radius_m = earth.a * (1 - earth.es) / flattening_term**1.5
    return city.lon + np.degrees(xy[..., 0] / parallel_radius_m), city.lat + np.degrees(xy[..., 1] / meridian_radius_m)


def write_osm(city: City, path: Path) -> None:
    """Write the streets as OpenStreetMap data: one two-way way for each, sharing a node at every crossing."""
    lon, lat = to_lon_lat(city, crossing_positions(city))
    node_ids = np.arange(1, lon.size + 1).reshape(lon.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    with osmium.SimpleWriter(path, overwrite=True) as writer:
        for node_id, x, y in zip(node_ids.flat, lon.flat, lat.flat, strict=True):
            writer.add_node(osmium.osm.mutable.Node(id=int(node_id), location=(float(x), float(y))))
        for index, (name, nodes) in enumerate(zip(street_names(city), [*node_ids.T, *node_ids], strict=True)):
            main = index % (city.blocks + 1) % MAIN_STREET_EVERY == 0
            tags = {
                "highway": "secondary" if main else "residential",
                "name": name,
                "maxspeed": str(MAIN_SPEED_LIMIT_KMH if main else SPEED_LIMIT_KMH),
            }
            writer.add_way(osmium.osm.mutable.Way(id=index + 1, nodes=nodes.tolist(), tags=tags))
