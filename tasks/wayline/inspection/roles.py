"""Sorts the given files into tables, schedules, roads and map layers, and finds a short way to name the tables."""

import glob
import os
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from wayline.datasets.downloads import fetch
from wayline.datasets.urls import is_url
from wayline.errors import InputError, SettingsError
from wayline.reading import takeout
from wayline.reading.layers import LAYER_SUFFIXES
from wayline.reading.osm import is_osm
from wayline.reading.paths import find_files

_SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qmd", ".shp.xml")


class Role(Enum):
    TABLE = auto()
    GTFS = auto()
    OSM = auto()
    LAYER = auto()


@dataclass(frozen=True)
class Given:
    """`location` is a path or a URL, and `path` the local file."""

    location: str
    path: Path


@dataclass
class Sorted:
    by_role: dict[Role, list[Given]] = field(default_factory=lambda: {role: [] for role in Role})
    source: list[str] = field(default_factory=list)
    """Files, folders, globs and URLs that give the tables and nothing else."""


def sort_files(arguments: list[str], owner: str) -> Sorted:
    """`owner` is for downloads."""
    result, single = Sorted(), list[str]()
    verdicts: dict[str, Role] = {}
    for argument in dict.fromkeys(arguments):
        found = _expand(argument, owner)
        feeds = {given.path.parent for given in found if given.path.name.lower() == "agency.txt"}
        result.by_role[Role.GTFS] += [Given(str(folder), folder) for folder in sorted(feeds)]
        tables: list[Given] = []
        for given in found:
            if given.path.parent in feeds or given.path.name.lower().endswith(_SHAPEFILE_PARTS):
                continue
            # Of a long series of files that differ only in their numbers, one is opened.
            series = re.sub(r"\d", "0", str(given.path))
            role = verdicts[series] = verdicts.get(series) or _role(given.path)
            (tables if role is Role.TABLE else result.by_role[role]).append(given)
        result.by_role[Role.TABLE] += tables
        if len(tables) == len(found) and (is_url(argument) or not Path(argument).is_file()):
            result.source.append(argument if is_url(argument) else str(Path(argument).expanduser()))
        else:
            single += [given.location for given in tables]
    # The shell gives the files of a schedule one by one.
    feeds = {given.path for given in result.by_role[Role.GTFS]}
    result.by_role[Role.TABLE] = [given for given in result.by_role[Role.TABLE] if given.path.parent not in feeds]
    result.source += _shortened([Path(path) for path in dict.fromkeys(single) if Path(path).parent not in feeds])
    return result


def _expand(argument: str, owner: str) -> list[Given]:
    if is_url(argument):
        return [Given(argument, fetch(argument, owner))]
    if argument.startswith("s3://"):
        raise SettingsError(f"init reads no S3. Give it a local sample, then put {argument} in the dataset file.")
    try:
        return [Given(str(path), path) for _, path in find_files(argument, Path.cwd())]
    except InputError as error:
        if takeout.NO_HISTORY in str(error):
            raise
        raise SettingsError(f"there are no data files at {argument}. Give files, folders or URLs.") from None


def _role(path: Path) -> Role:
    suffix = path.suffix.lower()
    # Whatever cannot be opened is left to the reader of tables, which says what is wrong with it.
    with suppress(OSError, zipfile.BadZipFile, pa.ArrowException):
        with path.open("rb") as file:
            head = file.read(1 << 16)
        if is_osm(path) and (suffix != ".pbf" or b"OSMHeader" in head[:64]):
            return Role.OSM
        if head.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                names = [PurePosixPath(name.lower()) for name in archive.namelist()]
                if any(map(takeout.is_within, archive.namelist())):
                    return Role.TABLE
            if any(name.name == "agency.txt" for name in names):
                return Role.GTFS
            suffixes = {entry.suffix for name in names for entry in (name, name.parent)} - {".json"}
            return Role.LAYER if suffixes.intersection(LAYER_SUFFIXES) else Role.TABLE
        if head.startswith(b"PAR1"):
            geo = (pq.read_metadata(path).metadata or {}).get(b"geo", b"")
            return Role.LAYER if geo and not re.search(rb'\[\s*"Point', geo) else Role.TABLE
        if suffix in {".json", ".geojson"}:
            return Role.LAYER if re.search(rb'"type"\s*:\s*"(Multi)?(Polygon|LineString)"', head) else Role.TABLE
    return Role.LAYER if suffix in LAYER_SUFFIXES else Role.TABLE


def _shortened(paths: list[Path]) -> list[str]:
    """A glob that means exactly these files, where there is one. It will also take in tomorrow's file."""
    wanted = sorted(map(str, paths))
    if len(paths) < 2 or len({len(path.parts) for path in paths}) > 1:
        return wanted
    levels = [set(names) for names in zip(*(path.parts for path in paths), strict=True)]
    # With more than one open folder, checking the glob could mean searching the whole disk.
    if sum(len(names) > 1 for names in levels[:-1]) <= 1:
        for keep_start in (True, False):
            pattern = str(Path(*(_wildcard(names, keep_start) for names in levels)))
            if sorted(islice(glob.iglob(pattern), len(wanted) + 1)) == wanted:  # noqa: PTH207
                return [pattern]
    return wanted


def _wildcard(names: set[str], keep_start: bool) -> str:
    if len(names) == 1:
        return glob.escape(min(names))
    # The words that all names start with, up to a number. The "an" of ann.csv and andy.csv is no word.
    common = os.path.commonprefix([re.sub(r"\d", "0", name) for name in names])  # noqa: RUF071
    words = re.match(r"\D*(?=\d)|\D*[-_ ]", common)
    start = words[0] if words and keep_start else ""
    endings = {"".join(re.findall(r"(?:\.[A-Za-z]\w*)+$", name)) for name in names}
    return f"{glob.escape(start)}*{min(endings) if len(endings) == 1 else ''}"
