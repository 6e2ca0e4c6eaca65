"""Tessellations divide the Earth into tiles: H3 cells, the polygons of a map layer, or a user's own scheme."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import h3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from h3ronpy import cells_to_string
from h3ronpy.vector import coordinates_to_cells

from wayline import keys
from wayline.errors import InputError, SettingsError
from wayline.flows.settings import Tiles
from wayline.geodesy import Floats, Ints
from wayline.reading.polygons import Areas, Shapes, multipolygons, read_polygons, split_at_antimeridian, tidy
from wayline.reading.values import parse_ids

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

type Degrees = keys.Column | Floats
type Ids = keys.Column | Iterable[str]

_POINTS_AT_ONCE = 1 << 18
_FINEST_WHOLE_GLOBE = 3


class Tessellation(ABC):
    """Implement `tile_ids` and `polygons` to add one. It must be picklable to run on Spark."""

    @abstractmethod
    def tile_ids(self, lon: Degrees, lat: Degrees) -> pa.Array:
        """The id of each point's tile as text; null outside all tiles and for a missing position."""

    @abstractmethod
    def polygons(self, ids: Ids | None = None) -> pa.Table:
        """tile_id and geom (a MultiPolygon as WKB), once for each of these tiles that exists, or for all tiles."""

    def on_spark(self, frame: "DataFrame", lon: str, lat: str, into: str) -> "DataFrame":
        """Add the column `into` with each row's tile. Every row is kept, once."""
        from pyspark.sql.types import StringType, StructField, StructType

        def add(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                yield batch.append_column(into, self.column(batch[lon], batch[lat]))

        frame = frame.drop(into)
        return frame.mapInArrow(add, StructType([*frame.schema.fields, StructField(into, StringType())]))

    def column(self, lon: keys.Column, lat: keys.Column) -> pa.Array:
        """`tile_ids` of two Arrow columns. It is handed NumPy arrays of real positions only, and may give any ids."""
        rows, east, north = _on_earth(lon, lat)
        found = self.tile_ids(east, north) if len(rows) else pa.array([], pa.string())
        if len(found) != len(rows):
            raise SettingsError(f"{type(self).__name__}.tile_ids gave {len(found)} ids for {len(rows)} points.")
        if not isinstance(found, pa.Array | pa.ChunkedArray):
            found = pa.array(found, from_pandas=True)
        found = found if isinstance(found, pa.StringArray) else parse_ids(found)
        return found if len(rows) == len(lon) else keys.labels(_spread(np.arange(len(rows)), rows, len(lon)), found)


@dataclass(frozen=True)
class H3(Tessellation):
    """Uber's hexagons, with ids in their usual hexadecimal form. Resolution 8 has edges of about 530 m."""

    resolution: int

    def __post_init__(self) -> None:
        if not isinstance(self.resolution, int | np.integer) or not 0 <= self.resolution <= 15:
            raise SettingsError(f"the H3 resolution is {self.resolution!r}. Use a whole number from 0 to 15.")

    def tile_ids(self, lon: Degrees, lat: Degrees) -> pa.Array:
        rows, east, north = _on_earth(lon, lat)
        if not len(rows):
            return pa.nulls(len(lon), pa.string())
        cells = pc.dictionary_encode(pa.array(coordinates_to_cells(north, east, int(self.resolution))))
        names = pa.array(cells_to_string(cells.dictionary)).cast(pa.string())
        return keys.labels(_spread(cells.indices.to_numpy(), rows, len(lon)), names)

    def polygons(self, ids: Ids | None = None) -> pa.Table:
        if ids is None:
            if self.resolution > _FINEST_WHOLE_GLOBE:
                raise SettingsError(f"H3 has too many cells at resolution {self.resolution}. Pass the ids you need.")
            ids = h3.uncompact_cells(h3.get_res0_cells(), self.resolution)
        cells = sorted(filter(h3.is_valid_cell, _distinct(ids).to_pylist()))
        if not cells:
            return _table(pa.array([], pa.string()), np.empty(0, object))
        corners = [h3.cell_to_boundary(cell) for cell in cells]
        owner = np.repeat(np.arange(len(cells)), list(map(len, corners)))
        rings = shapely.linearrings(np.concatenate(corners)[:, ::-1], indices=owner)
        return _table(pa.array(cells), multipolygons(split_at_antimeridian(shapely.polygons(rings), 180)))


@dataclass(frozen=True, eq=False)
class Polygons(Tessellation):
    """The user's own tiles. On a border or in an overlap the lowest id wins, by number if all ids are integers."""

    areas: Areas

    @classmethod
    def read(cls, path: str | Path, id_column: str, crs: str | None = None, layer: str | None = None) -> Self:
        """Read GeoJSON, a shapefile, a GeoPackage or GeoParquet. `crs` overrides the file's own."""
        return cls(read_polygons(Path(path), id_column, crs=crs, layer=layer))

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """From tile_id and geom (WKB in longitude and latitude), as `polygons` gives them."""
        if missing := {"tile_id", "geom"} - set(table.column_names):
            raise InputError(f"the table of tiles has no column {min(missing)!r}. It needs tile_id and geom.")
        shapes = shapely.from_wkb(table["geom"].to_numpy(), on_invalid="fix")
        return cls(tidy(parse_ids(table["tile_id"]), shapes, "the table of tiles", "tile_id"))

    @property
    def notes(self) -> dict[str, int]:
        """How many features were repaired, flattened, merged and skipped."""
        return self.areas.notes

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.areas.geometry)

    def tile_ids(self, lon: Degrees, lat: Degrees) -> pa.Array:
        rows, east, north = _on_earth(lon, lat)
        shapes = self.areas.geometry
        shapely.prepare(shapes)
        lowest = np.full(len(rows), len(shapes))
        for first in range(0, len(rows), _POINTS_AT_ONCE):
            x, y = east[first : first + _POINTS_AT_ONCE], north[first : first + _POINTS_AT_ONCE]
            point, tile = self._tree.query(shapely.points(x, y))
            inside = shapely.intersects_xy(shapes[tile], x[point], y[point])
            np.minimum.at(lowest, first + point[inside], tile[inside])
        return keys.labels(_spread(np.where(lowest < len(shapes), lowest, -1), rows, len(lon)), self.areas.ids)

    def polygons(self, ids: Ids | None = None) -> pa.Table:
        table = _table(self.areas.ids, self.areas.geometry)
        return table if ids is None else table.filter(pc.is_in(table["tile_id"], _distinct(ids)))

    def on_spark(self, frame: "DataFrame", lon: str, lat: str, into: str) -> "DataFrame":
        """A Sedona join, with the tiles indexed and sent to every worker."""
        from pyspark.sql import Window
        from pyspark.sql import functions as sf

        table = self.polygons().append_column("position", pa.array(np.arange(len(self.areas.ids))))
        tiles = frame.sparkSession.createDataFrame(table)
        tiles = tiles.selectExpr("tile_id AS _tile", "position AS _position", "ST_GeomFromWKB(geom) AS _outline")
        x, y = (sf.col(name).cast("double") for name in (lon, lat))
        point = sf.when(x.between(-180, 180) & y.between(-90, 90), sf.call_function("ST_Point", x, y))
        rows = frame.drop(into).withColumns({"_row": sf.monotonically_increasing_id(), "_point": point})
        found = rows.join(sf.broadcast(tiles), sf.expr("ST_Intersects(_outline, _point)"), "left")
        choice = sf.row_number().over(Window.partitionBy("_row").orderBy("_position"))
        lowest = found.drop("_outline", "_point").withColumn("_choice", choice).where("_choice = 1")
        return lowest.drop("_row", "_position", "_choice").withColumnRenamed("_tile", into)


def from_settings(tiles: Tiles, resolve: Callable[[str], Path]) -> Tessellation:
    if tiles.h3 is not None:
        return H3(tiles.h3)
    return Polygons.read(resolve(str(tiles.path)), str(tiles.id_column), tiles.crs, tiles.layer)


def _on_earth(lon: Degrees, lat: Degrees) -> tuple[Ints, Floats, Floats]:
    """The rows that hold a real position, and those positions."""
    east, north = (
        keys.floats(values) if isinstance(values, pa.Array | pa.ChunkedArray) else np.asarray(values, np.float64)
        for values in (lon, lat)
    )
    rows = np.flatnonzero((np.abs(east) <= 180) & (np.abs(north) <= 90))
    return rows, east[rows], north[rows]


def _spread(codes: Ints, rows: Ints, size: int) -> Ints:
    result = np.full(size, -1)
    result[rows] = codes
    return result


def _distinct(ids: Ids) -> pa.Array:
    column = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(list(ids), from_pandas=True)
    return pc.unique(column.cast(pa.string())).drop_null()


def _table(ids: pa.Array, shapes: Shapes) -> pa.Table:
    return pa.table({"tile_id": ids, "geom": pa.array(shapely.to_wkb(shapes), pa.binary())})
