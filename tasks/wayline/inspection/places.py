"""Where the data is, and which of the given layers are its streets and its tiles."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import impossible
from wayline.datasets.urls import public
from wayline.inspection.columns import Shape
from wayline.inspection.draft import Basis, Draft
from wayline.inspection.roles import Given
from wayline.pipeline.area import Area, misplaced_in_zone
from wayline.pipeline.units import not_degrees
from wayline.pipeline.zone_cities import all_cities
from wayline.reading import values
from wayline.reading.columns import simplify
from wayline.reading.layers import Outline

type Layers = Sequence[tuple[Given, Outline]]

# From the likeliest name for the id of a zone to the least likely. Row numbers come after all other names.
_ID_NAMES = (r"(location|zone|tile|taz|geo|cell)id\d*", r".*(zip|postcode|code).*|id|zone", r".*id", r".*name.*", r".*")
_REMOTE_KM = 600
_ROW_NUMBERS = r"objectid\d*|fid|gid|ogcfid|index"


def ask_for_crs(rows: pa.Table, shape: Shape, zone: str | None, draft: Draft) -> bool:
    """Whether the positions are not in degrees."""
    if sign := not_degrees(rows, shape.places[0][:2], shape.time, zone or "UTC"):
        what = "the coordinate system of the positions, such as EPSG:28992. They look like metres or kilometres"
        draft.ask("source.crs", f"{what}: {sign}. If they really are degrees, write EPSG:4326")
    return bool(sign)


def note_area(
    rows: pa.Table, shape: Shape, reference: Area | None, zone: str | None, is_track: bool, draft: Draft
) -> tuple[float, float] | None:
    """The centre of the rows, or of `reference` if they have no coordinates or are misplaced."""
    lon, lat = (keys.floats(rows[name]) for name in shape.places[0][:2])
    given = np.isfinite(lon + lat) & ((lon != 0) | (lat != 0))
    if not given.any():
        return reference.centre if reference else None
    area = Area.around("rows", lon[given], lat[given])
    centre = float(np.median(lon[given])), float(np.median(lat[given]))
    draft.note("area", f"latitude {area.south:.2f} to {area.north:.2f}, longitude {area.west:.2f} to {area.east:.2f}")
    if reference and (slip := reference.misplaced("the source", *centre)):
        draft.note("area", slip.removesuffix("."), Basis.WARNING)
        return reference.centre
    if not reference and not is_track and (slip := _slip(*centre, zone)):
        draft.note("area", slip.removesuffix("."), Basis.WARNING)
        return None
    if impossible(np.array(centre[:1]), np.array(centre[1:]))[0]:
        draft.ask("source.crs", "the coordinate system of the positions, such as EPSG:28992. They are off the globe")
        return None
    if reference and not reference.is_near(*centre):
        draft.note("area", f"the {reference.what} are far from these positions", Basis.WARNING)
    return centre


def _slip(lon: float, lat: float, zone: str | None) -> str | None:
    """Without a time zone, it is tried with the one that the positions would have if they were swapped."""
    cities = all_cities()
    if zone is None and abs(lon) <= 90 and 2 * cities.nearest_km(lat, lon) < cities.nearest_km(lon, lat) > _REMOTE_KM:
        zone = cities.zones[int(cities.km_from(lat, lon).argmin())]
    return misplaced_in_zone("the source", lon, lat, zone or "UTC")


def set_layer(key: str, layers: Layers, draft: Draft) -> Outline:
    """Give the first of the layers to the section `key`."""
    given, outline = layers[0]
    draft.set(f"{key}.path", draft.location(given.location))
    draft.note(key, f"{given.path.name}, a layer of {'polygons' if outline.kind == 'Polygon' else 'lines'}")
    if outline.name:
        draft.guess(f"{key}.layer", outline.name, "the first of the file's layers that fits")
    if outline.box is None:
        draft.ask(f"{key}.crs", f"the CRS of {given.path.name}, such as EPSG:2263. Its coordinates are not degrees")
    note_unused([other for other, _ in layers[1:] if other != given], draft)
    return outline


def note_unused(files: Sequence[Given], draft: Draft) -> None:
    for given in dict.fromkeys(files):
        draft.note("not used", f"{public(given.location)}: this dataset has no setting left for it", Basis.WARNING)


def set_tiles(layers: Layers, zone_ids: pa.Array, draft: Draft) -> None:
    """`zone_ids` are those that the rows give in place of coordinates."""
    if not layers:
        draft.set(
            "tiles", {"h3": 8}, "Hexagons about 1 km across. For your own polygons: {path: FILE, id_column: NAME}."
        )
        return
    attributes = set_layer("tiles", layers, draft).attributes

    def could_be(name: str) -> bool:
        ids = values.parse_ids(attributes[name])
        if ids.null_count or pc.any(pc.match_substring_regex(ids, r"^-?\d+\.\d+")).as_py():
            return False
        if len(zone_ids):
            return bool(2 * pc.is_in(zone_ids, ids).true_count >= len(zone_ids))
        return 2 * len(pc.unique(ids)) > len(ids)

    def rank(name: str) -> tuple[bool, int]:
        place = next(at for at, pattern in enumerate(_ID_NAMES) if re.fullmatch(pattern, simplify(name)))
        return re.fullmatch(_ROW_NUMBERS, simplify(name)) is not None, place

    if best := min(filter(could_be, attributes.column_names), key=rank, default=None):
        why = "it has the zone ids of the rows" if len(zone_ids) else "it tells the polygons apart"
        draft.guess("tiles.id_column", best, why)
    else:
        draft.ask("tiles.id_column", f"the column with the ids of the polygons: {', '.join(attributes.column_names)}")
