import json
import pickle

import h3
import numpy as np
import pyarrow as pa
import pytest
import shapely

from tests.shared_data import shared
from wayline.errors import InputError, SettingsError
from wayline.flows.settings import Tiles
from wayline.flows.tessellations import H3, Polygons, from_settings


def layer(folder, *features):
    listed = [
        {"type": "Feature", "properties": {"zone": zone}, "geometry": shape.__geo_interface__}
        for zone, shape in features
    ]
    (path := folder / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": listed}))
    return path


def outlines(table):
    return shapely.from_wkb(table["geom"].to_numpy())


def test_h3_gives_the_ids_of_the_h3_library():
    lon, lat = np.random.default_rng(0).uniform((-180, -90), (180, 90), (500, 2)).T
    assert H3(9).tile_ids(lon, lat).to_pylist() == [h3.latlng_to_cell(y, x, 9) for x, y in zip(lon, lat, strict=True)]
    assert H3(9).tile_ids(pa.array([None, np.nan, 500.0, 1]), pa.array([1.0, 1, 1, 91])).null_count == 4
    assert len(H3(9).tile_ids(lon[:0], lat[:0])) == len(H3(9).polygons([])) == 0


def test_h3_outlines_cover_the_globe_once():
    shapes = outlines(H3(1).polygons())
    assert shapely.is_valid(shapes).all()
    assert {shape.geom_type for shape in shapes} == {"MultiPolygon"}
    assert shapely.area(shapes).sum() == pytest.approx(360 * 180)


def test_a_cell_on_the_antimeridian_is_not_globe_wide():
    lon, lat = np.array([179.9999, -179.9999]), np.zeros(2)
    (shape,) = outlines(H3(7).polygons(H3(7).tile_ids(lon, lat)))
    assert [part.bounds[2] - part.bounds[0] < 0.1 for part in shape.geoms] == [True, True]
    assert shapely.intersects_xy(shape, lon, lat).all()


@pytest.mark.parametrize(("ids", "lowest"), [((10.0, 9.0, 11.0, 100.0), "9"), (("10", "9", "x", "100"), "10")])
def test_the_lowest_id_has_the_corner(tmp_path, ids, lowest):
    squares = [shapely.box(x, y, x + 1, y + 1) for x in (0, 1) for y in (0, 1)]
    tiles = Polygons.read(layer(tmp_path, *zip(ids, squares, strict=True)), "zone")
    for same in (tiles, Polygons.from_table(tiles.polygons()), pickle.loads(pickle.dumps(tiles))):
        assert same.tile_ids(pa.array([1, 1.5, 5, None]), pa.array([1, 1.5, 5, 1])).to_pylist() == [
            lowest,
            "100",
            None,
            None,
        ]


def test_polygons_are_repaired_flattened_and_merged(tmp_path):
    path = layer(
        tmp_path,
        (1, shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])),
        (2, shapely.force_3d(shapely.box(3, 0, 5, 1), 7)),
        (3, shapely.box(4, 0, 6, 1)),
        (3, shapely.box(7, 0, 8, 1)),
        (4, shapely.Point(9, 9)),
        (5, shapely.Polygon([(179, 0), (-179, 0), (-179, 1), (179, 1)])),
    )
    tiles = from_settings(Tiles(path=path.name, id_column="ZONE"), tmp_path.joinpath)
    assert tiles.notes == {"repaired": 1, "flattened": 1, "merged": 1, "skipped": 1}
    lon = np.array([0.1, 1.9, 4.5, 7.5, -179.5, 90])
    assert tiles.tile_ids(lon, np.full(6, 0.5)).to_pylist() == ["1", "1", "2", "3", "5", None]
    assert tiles.polygons(["3", "3", "none"])["tile_id"].to_pylist() == ["3"]
    assert shapely.is_valid(outlines(tiles.polygons())).all()


def test_unusable_layers_name_the_setting(tmp_path):
    path = layer(tmp_path, (1, shapely.box(980_000, 190_000, 990_000, 220_000)))
    with pytest.raises(InputError, match=r"tiles\.crs"):
        Polygons.read(path, "zone")
    with pytest.raises(SettingsError, match=r"tiles\.crs"):
        Polygons.read(path, "zone", crs="EPSG:0")
    with pytest.raises(InputError, match=r"tiles\.id_column` to one of: zone"):
        Polygons.read(path, "id", crs="EPSG:2263")
    with pytest.raises(InputError, match=r"feature 2 has no id.*tiles\.id_column"):
        Polygons.read(layer(tmp_path, (1, shapely.box(0, 0, 1, 1)), (None, shapely.box(1, 0, 2, 1))), "zone")
    with pytest.raises(InputError, match=r"no polygons.*Point"):
        Polygons.read(layer(tmp_path, (1, shapely.Point(0, 0))), "zone")


def test_the_projected_taxi_zones_of_new_york():
    zones = Polygons.read(shared("nyc-taxi/taxi_zones.zip"), "LocationID")
    assert zones.notes["merged"] == 3
    assert zones.tile_ids(np.array([-73.9665]), np.array([40.7812])).to_pylist() == ["43"]  # Central Park
