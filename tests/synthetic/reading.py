"""Plain readers of the generated files, which share no code with the generator."""

import zipfile

import numpy as np
import osmium
import pandas as pd
import shapely
from pyproj import Proj


def metres(city, lon, lat):
    project = Proj(proj="aeqd", lon_0=city.lon, lat_0=city.lat, ellps="WGS84")
    return np.column_stack(project(np.asarray(lon), np.asarray(lat)))


def read_ways(path):
    return [
        (dict(way.tags), [(node.ref, node.lon, node.lat) for node in way.nodes])
        for way in osmium.FileProcessor(path).with_locations()
        if way.is_way()
    ]


def read_gtfs(folder):
    with zipfile.ZipFile(folder / "gtfs.zip") as archive:
        return {name.removesuffix(".txt"): pd.read_csv(archive.open(name)) for name in archive.namelist()}


def trip_shapes(city, gtfs):
    lines = {
        shape_id: shapely.LineString(metres(city, points.shape_pt_lon, points.shape_pt_lat))
        for shape_id, points in gtfs["shapes"].groupby("shape_id")
    }
    return gtfs["trips"].set_index("trip_id").shape_id.map(lines)


def epoch_seconds(times):
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
