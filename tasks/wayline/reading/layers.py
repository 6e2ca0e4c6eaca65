"""Map layers in any usual format and CRS, brought to flat longitude and latitude."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from wayline.errors import InputError, SettingsError
from wayline.reading import limits, osm
from wayline.reading.decoding import encoding_of

type Kind = Literal["LineString", "Polygon"]

# In order of preference, compared without case, spaces or underscores.
_NAME_COLUMNS = (
    *("name", "fullname", "streetname", "street", "stname", "fullstreetname", "roadname", "rdname", "road"),
    *("stnamelabel", "name1", "straatnaam", "naam", "strasse", "nom", "nombre", "nome"),
)
LAYER_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".kml", ".gml", ".tab", ".gdb")
OUTLINE_FEATURES = 20_000
_UNREADABLE = (DataSourceError, DataLayerError, zipfile.BadZipFile, pa.ArrowException, OSError)


@dataclass(frozen=True, eq=False)
class Layer:
    """The features of one layer. `geometry` is flat, in EPSG:4326, and None where a feature has none."""

    path: Path
    attributes: pa.Table
    geometry: NDArray[np.object_]
    flattened: int
    """How many features had heights."""

    def column(self, name: str, setting: str) -> pa.ChunkedArray:
        """Return the attribute that `setting` names, in whatever letter case the layer has it."""
        columns = self.attributes.column_names
        matches = [name] if name in columns else [column for column in columns if column.lower() == name.lower()]
        if not matches:
            raise InputError(
                f"{self.path} has no column {name!r}. Set `{setting}` to one of: {', '.join(columns) or '(none)'}."
            )
        return self.attributes[matches[0]]


@dataclass(frozen=True, eq=False)
class Lines:
    """Parallel arrays with one entry for each street, in the order of `street_id`.

    `level` is 0 on the ground, higher on bridges and lower in tunnels. When `noded`, streets meet
    only at vertices they share; otherwise they may meet wherever they cross.
    """

    street_id: NDArray[np.object_]
    name: NDArray[np.object_]
    level: NDArray[np.int64]
    geometry: NDArray[np.object_]
    noded: bool

    def __len__(self) -> int:
        return len(self.street_id)


@dataclass(frozen=True, eq=False)
class Outline:
    """The start of a layer. It has a `name` if its file has others, and a `box` in degrees if its CRS is known."""

    name: str | None
    kind: Kind
    attributes: pa.Table
    box: tuple[float, ...] | None


def read_lines(
    path: Path, *, name_column: str | None = None, crs: str | None = None, layer: str | None = None
) -> Lines:
    """Read the streets of a line layer or an OSM file.

    OSM files have a fixed layout, so `name_column`, `crs` and `layer` do not apply to them.
    """
    path = Path(path)
    if osm.is_osm(path):
        _require_file(path, "streets")
        if not (streets := osm.read_streets(path)):
            raise InputError(f"{path} holds no roads. Set `streets` to an extract with highway ways and their nodes.")
        return _distinct(*zip(*streets, strict=True), noded=True)
    source = open_layer(path, kind="LineString", crs=crs, layer=layer, setting="streets")
    parts, feature = single_parts(source.geometry)
    usable = (shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING) & (shapely.length(parts) > 0)
    if not usable.any():
        found = ", ".join(sorted({part.geom_type for part in parts})) or "no geometry"
        raise InputError(f"{path} holds no lines with a length (found: {found}). Set `streets` to a line layer.")
    geometry = parts[usable]
    names = _names(source, name_column)[feature[usable]]
    return _distinct(_content_ids(names, geometry), names, np.zeros(len(names)), geometry, noded=False)


def open_layer(path: Path, *, kind: Kind, crs: str | None, layer: str | None, setting: str) -> Layer:
    """Open a layer and reproject it. `crs` overrides the file's own; `kind` chooses among several layers."""
    _require_file(path, setting)
    with _reporting_damage(path, setting):
        if _is_parquet(path):
            table, column, declared = _read_geoparquet(path)
        else:
            table, column, declared = _read_ogr(*_choose_layer(path, kind, layer, setting))
    stored = shapely.from_wkb(table[column].to_numpy(), on_invalid="fix")
    if (vertices := shapely.get_num_coordinates(stored)).max(initial=0) > limits.FEATURE_VERTICES:
        raise InputError(
            f"{path}: feature {vertices.argmax() + 1} has {vertices.max():,} vertices, and the limit is "
            f"{limits.FEATURE_VERTICES:,}. Simplify it, for example in QGIS."
        )
    geometry = _to_lon_lat(shapely.force_2d(stored), crs or declared, path, setting)
    return Layer(path, table.drop_columns(column), geometry, int(shapely.has_z(stored).sum()))


def outlines(path: Path) -> list[Outline]:
    """Each layer of lines or polygons in a file, judged by its first features."""
    starts: dict[str | None, tuple[pa.Table, str, Any]]
    with _reporting_damage(path, "path"):
        if _is_parquet(path):
            starts = {None: _read_geoparquet(path)}
        else:
            layers = _list_layers(path)
            starts = {
                name if layers[1:] else None: _read_ogr(source, name, OUTLINE_FEATURES) for source, name, _ in layers
            }
    found = []
    for name, (table, column, declared) in starts.items():
        geometry = single_parts(shapely.force_2d(shapely.from_wkb(table[column].to_numpy(), on_invalid="fix")))[0]
        if (dimension := shapely.get_dimensions(geometry).max(initial=0)) > 0:
            try:
                box = tuple(shapely.total_bounds(_to_lon_lat(geometry, declared, path, "path")).tolist())
            except (InputError, SettingsError):
                box = None
            found.append(Outline(name, "Polygon" if dimension == 2 else "LineString", table.drop_columns(column), box))
    return found


def single_parts(geometry: NDArray[np.object_]) -> tuple[NDArray[np.object_], NDArray[np.intp]]:
    """Explode multi-part geometries and collections. Also return the feature that each part comes from."""
    parts, feature = shapely.get_parts(geometry, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, parent = shapely.get_parts(parts, return_index=True)
        feature = feature[parent]
    return parts, feature


def _require_file(path: Path, setting: str) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct `{setting}` in the dataset file.")


@contextmanager
def _reporting_damage(path: Path, setting: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InputError(
            f"{path} cannot be read as a map layer ({error}). "
            f"Set `{setting}` to a complete shapefile, GeoJSON, GeoPackage or GeoParquet file."
        ) from error


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".geoparquet")


def _read_geoparquet(path: Path) -> tuple[pa.Table, str, Any]:
    metadata = pq.read_metadata(path).metadata or {}
    try:
        geo = json.loads(metadata[b"geo"])
        column = geo["primary_column"]
        described = geo["columns"][column]
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is Parquet without GeoParquet metadata. Write it as GeoParquet.") from error
    if described.get("encoding", "WKB").upper() != "WKB":
        raise InputError(f"{path}: column {column!r} is encoded as {described['encoding']!r}. Write it as WKB.")
    return pq.read_table(path), column, described.get("crs")


def _ogr_sources(path: Path) -> list[str]:
    """GDAL looks only at the top of an archive, so each dataset inside one is addressed by its own path."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        limits.check_zip(str(path), archive, path.stat().st_size)
        members = [PurePosixPath(name) for name in archive.namelist()]
    datasets = {
        entry
        for member in members
        for entry in (member, member.parent)
        if entry.suffix.lower() in LAYER_SUFFIXES and not entry.name.startswith(".")
    }
    # A .json beside other datasets is their description.
    datasets = {entry for entry in datasets if entry.suffix.lower() != ".json"} or datasets
    return [f"/vsizip/{path.resolve()}/{dataset}" for dataset in sorted(datasets)] or [str(path)]


def _list_layers(path: Path) -> list[tuple[str, str, str]]:
    return [
        (source, name, geometry_type)
        for source in _ogr_sources(path)
        for name, geometry_type in pyogrio.list_layers(source)
        if geometry_type is not None
    ]


def _choose_layer(path: Path, kind: Kind, layer: str | None, setting: str) -> tuple[str, str]:
    if not (layers := _list_layers(path)):
        raise InputError(f"{path} has no layer with geometry. Set `{setting}` to a map layer.")
    if layer is None:
        chosen = [(source, name) for source, name, geometry_type in layers if kind in geometry_type or len(layers) == 1]
    else:
        chosen = [(source, name) for source, name, _ in layers if name == layer]
    if len(chosen) != 1:
        problem = "has several layers" if layer is None or chosen else f"has no layer {layer!r}"
        raise InputError(f"{path} {problem}. Set `{setting}.layer` to one of: {', '.join(row[1] for row in layers)}.")
    return chosen[0]


def _read_ogr(source: str, layer: str, most: int | None = None) -> tuple[pa.Table, str, Any]:
    try:
        meta, table = pyogrio.read_arrow(source, layer=layer, max_features=most)
        table.validate(full=True)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        meta, table = pyogrio.read_arrow(source, layer=layer, max_features=most, encoding="cp1252")
        texts = (text for column in table.columns if pa.types.is_string(column.type) for text in column.to_pylist())
        if encoding_of("\n".join(filter(None, texts)).encode("cp1252", "replace")) != "cp1252":
            raise InputError(
                f"{source} is in neither UTF-8 nor Windows-1252. Save it as UTF-8, or name a shapefile's encoding, "
                "such as 1250, in a .cpg file beside it."
            ) from None
    return table, meta["geometry_name"] or "wkb_geometry", meta["crs"]


def _to_lon_lat(geometry: NDArray[np.object_], crs: Any, path: Path, setting: str) -> NDArray[np.object_]:
    projected = geometry
    if crs is not None:
        # Datum grids fetched on demand would make the result depend on the network.
        pyproj.network.set_network_enabled(False)
        try:
            transformer = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise SettingsError(
                f"{path}: the CRS {str(crs)[:80]!r} is unknown or cannot be converted to longitude and latitude. "
                f"Set `{setting}.crs` to a code such as EPSG:2263."
            ) from error
        projected = shapely.transform(geometry, transformer.transform, interleaved=False)
    # The margin lets through layers that overshoot the antimeridian or a pole by a rounding error.
    on_earth = (np.abs(shapely.get_coordinates(projected)) <= (180.001, 90.001)).all(axis=1)
    if not on_earth.all():
        x, y = shapely.get_coordinates(geometry)[np.argmin(on_earth)]
        reason = "it names no CRS" if crs is None else f"they do not fit the CRS {pyproj.CRS(crs).name!r}"
        raise InputError(
            f"{path} has coordinates such as ({x:.10g}, {y:.10g}) that are not longitude and latitude, and {reason}. "
            f"Set `{setting}.crs` to the layer's CRS, for example EPSG:2263."
        )
    return projected


def _names(source: Layer, name_column: str | None) -> NDArray[np.object_]:
    if name_column is None:
        columns = {name.lower().replace("_", "").replace(" ", ""): name for name in source.attributes.column_names}
        name_column = next((columns[usual] for usual in _NAME_COLUMNS if usual in columns), None)
    if name_column is None:
        return np.full(len(source.geometry), None)
    values = source.column(name_column, "streets.name_column").to_pylist()
    return np.array([_street_name(value) for value in values], dtype=object)


def _street_name(value: object) -> str | None:
    if isinstance(value, list):  # OSMnx lists the names of the ways that it merged.
        value = value[0] if value else None
    return None if value is None else " ".join(str(value).split()) or None


def _content_ids(names: NDArray[np.object_], geometry: NDArray[np.object_]) -> list[str]:
    """Hash each name and line, whichever way it is drawn, on a 1 cm grid that hides noise from reprojection."""
    on_grid = shapely.transform(geometry, lambda points: np.rint(points * 1e7).astype(np.int64).astype(float))
    lines = shapely.to_wkb(shapely.normalize(on_grid), byte_order=1)
    return [
        hashlib.sha256(line + (name or "").encode()).hexdigest()[:16] for name, line in zip(names, lines, strict=True)
    ]


def _distinct(ids: Any, names: Any, levels: Any, geometry: Any, *, noded: bool) -> Lines:
    street_id, first = np.unique(np.array(ids, dtype=object), return_index=True)
    return Lines(
        street_id=street_id,
        name=np.array(names, dtype=object)[first],
        level=np.array(levels, dtype=np.int64)[first],
        geometry=np.array(geometry, dtype=object)[first],
        noded=noded,
    )
