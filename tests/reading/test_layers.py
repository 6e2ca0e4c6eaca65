import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio.raw
import pyproj
import pytest
import shapely

from tests.shared_data import shared
from wayline.errors import InputError, SettingsError
from wayline.reading.layers import read_lines
from wayline.reading.polygons import read_polygons

MAIN = shapely.LineString([(-74.0, 40.7), (-73.99, 40.71)])
SIDE = shapely.LineString([(-74.0, 40.71), (-73.99, 40.7)])
STREETS = [("Main St", MAIN), ("Côte St", SIDE)]
TO_FEET = pyproj.Transformer.from_crs(4326, 2263, always_xy=True)
IN_FEET = [(name, shapely.transform(line, TO_FEET.transform, interleaved=False)) for name, line in STREETS]

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


def write(path, features=STREETS, *, column="name", crs="EPSG:4326", geometry_type="Unknown", **options):
    names, shapes = (np.array(values, dtype=object) for values in zip(*features, strict=True))
    wkb = shapely.to_wkb(shapes)
    if path.suffix == ".parquet":
        described = {"encoding": "WKB", "crs": pyproj.CRS(crs).to_json_dict()}
        geo = json.dumps({"version": "1.1.0", "primary_column": "shape", "columns": {"shape": described}})
        pq.write_table(pa.table({column: names, "shape": wkb}, metadata={"geo": geo}), path)
    else:
        pyogrio.raw.write(str(path), wkb, [names], [column], crs=crs, geometry_type=geometry_type, **options)
    return path


def assert_streets(lines):
    assert sorted(lines.name) == ["Côte St", "Main St"]
    assert all(
        line.equals_exact(dict(STREETS)[name], 1e-8) for name, line in zip(lines.name, lines.geometry, strict=True)
    )


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp", ".parquet"])
def test_projected_layer_gives_the_same_streets_and_ids(tmp_path, suffix):
    lines = read_lines(write(tmp_path / f"feet{suffix}", IN_FEET[::-1], crs="EPSG:2263"))
    assert_streets(lines)
    assert list(lines.street_id) == list(read_lines(write(tmp_path / "degrees.geojson")).street_id)
    assert list(lines.level) == [0, 0]
    assert not lines.noded


def test_shapefile_in_a_subfolder_of_a_zip(tmp_path):
    write(tmp_path / "roads.shp")
    with zipfile.ZipFile(tmp_path / "my streets.zip", "w") as archive:
        for file in tmp_path.glob("roads.*"):
            archive.write(file, f"export 1/{file.name}")
        archive.writestr("__MACOSX/export 1/._roads.shp", "x")
        archive.writestr("metadata.json", "{}")
    assert_streets(read_lines(tmp_path / "my streets.zip"))


@pytest.mark.parametrize("encoding", ["cp1252", "UTF-8"])
def test_shapefile_that_names_no_encoding(tmp_path, encoding):
    path = write(tmp_path / "roads.shp", encoding=encoding)
    path.with_suffix(".cpg").unlink()
    assert_streets(read_lines(path))


def test_lines_are_flattened_exploded_and_distinct(tmp_path):
    features = [
        (" Main  St", shapely.force_3d(shapely.MultiLineString([MAIN, SIDE]), 12)),
        ("Main St", MAIN.reverse()),
        (" ", shapely.GeometryCollection([shapely.MultiLineString([MAIN]), shapely.Point(0, 0)])),
        ("Empty", shapely.LineString()),
        ("Dot", shapely.LineString([(1, 1), (1, 1)])),
        ("Nowhere", None),
    ]
    lines = read_lines(write(tmp_path / "roads.gpkg", features))
    assert len(set(lines.street_id)) == len(lines) == 3
    assert set(zip(lines.name, lines.geometry, strict=True)) == {("Main St", MAIN), ("Main St", SIDE), (None, MAIN)}


def test_name_column_is_recognised_or_given(tmp_path):
    assert_streets(read_lines(write(tmp_path / "usual.geojson", column="Street_Name")))
    path = write(tmp_path / "unusual.geojson", column="caption")
    assert list(read_lines(path).name) == [None, None]
    assert_streets(read_lines(path, name_column="CAPTION"))
    with pytest.raises(InputError, match=r"no column 'label'. Set `streets.name_column` to one of: caption"):
        read_lines(path, name_column="label")


@pytest.mark.parametrize("suffix", [".shp", ".geojson"])
def test_huge_coordinates_ask_for_a_crs(tmp_path, suffix):
    path = write(tmp_path / f"roads{suffix}", IN_FEET, crs=None)
    with pytest.raises(InputError, match=r"Set `streets\.crs`"):
        read_lines(path)
    with pytest.raises(InputError, match=r"Set `zones\.crs`"):
        read_polygons(path, "name", setting="zones")
    assert_streets(read_lines(path, crs="EPSG:2263"))


def test_unknown_crs_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="'EPSG:999999' is unknown"):
        read_lines(write(tmp_path / "roads.geojson"), crs="EPSG:999999")


def test_layer_is_chosen_by_geometry_and_then_by_name(tmp_path):
    path = write(tmp_path / "city.gpkg", [("Park", MAIN.envelope)], layer="parks", geometry_type="Polygon")
    write(path, layer="roads", geometry_type="LineString")
    assert_streets(read_lines(path))
    write(path, [("Creek", MAIN)], layer="rivers", geometry_type="LineString")
    assert_streets(read_lines(path, layer="roads"))
    with pytest.raises(InputError, match=r"several layers. Set `streets.layer` to one of: parks, roads, rivers"):
        read_lines(path)
    with pytest.raises(InputError, match="has no layer 'rails'"):
        read_lines(path, layer="rails")
    with pytest.raises(InputError, match=r"holds no lines.*Polygon"):
        read_lines(path, layer="parks")


@pytest.mark.parametrize("name", ["roads.zip", "roads.geojson", "roads.parquet", "roads.osm.pbf"])
def test_missing_and_unreadable_files_are_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{name} does not exist"):
        read_lines(tmp_path / name)
    (tmp_path / name).write_text("<html>Not found</html>")
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_lines(tmp_path / name)


def test_real_census_streets():
    path = shared("wmata/streets.zip")
    lines = read_lines(path)
    assert len(lines) == pyogrio.read_info(path)["features"]
    assert "Georgia Ave NW" in lines.name
    assert shapely.box(-77.2, 38.7, -76.9, 39.0).contains(shapely.multilinestrings(lines.geometry))
