"""The formats of `export`, and the function that writes a selection in each."""

import enum
from collections.abc import Callable
from typing import BinaryIO

from wayline.database.connection import Connection
from wayline.database.selection import Selection


class Format(enum.StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    GEOJSON = "geojson"
    TIDES = "tides"
    XLSX = "xlsx"
    GPKG = "gpkg"
    GTFS = "gtfs"
    OMX = "omx"
    SQUARE = "square"


def writer(form: Format) -> Callable[[Connection, Selection, BinaryIO], None]:
    """A GTFS is no one table, and its kind writes it. The writers are slow to import, and every command loads this."""
    from wayline.database import exports, matrices, workbooks

    return {
        Format.CSV: exports.write_csv,
        Format.TIDES: exports.write_tides,
        Format.PARQUET: exports.write_parquet,
        Format.GEOJSON: exports.write_geojson,
        Format.GPKG: exports.write_geopackage,
        Format.XLSX: workbooks.write_workbook,
        Format.OMX: matrices.write_omx,
        Format.SQUARE: matrices.write_square,
    }[form]
