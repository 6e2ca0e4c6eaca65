"""The local files behind a dataset's paths and URLs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonpath
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel

from wayline.datasets import buckets, downloads
from wayline.datasets.downloads import Fetching
from wayline.datasets.source import Source
from wayline.datasets.urls import is_shortened, is_url, public, series, texts_in
from wayline.datasets.yaml_files import read_yaml
from wayline.errors import SettingsError
from wayline.lake.s3 import is_s3
from wayline.reading.paths import find_files, naming_its_owner


@dataclass(frozen=True)
class Inputs:
    """Asks the server about each URL at most once, so that one task sees one version. `file` is the dataset file."""

    file: Path
    fetching: Fetching = Fetching.ALWAYS
    _copies: dict[str, Path] = field(default_factory=dict, compare=False)

    def resolve(self, path: str) -> Path:
        if is_s3(path) and path not in self._copies:
            self._copies[path] = buckets.mirrored(path, self.fetching)
        if not is_url(path) and not is_s3(path):
            return self.file.parent / Path(path).expanduser()
        if path not in self._copies:
            self._copies[path] = downloads.fetch(self._in_full(path), str(self.file), self.fetching, self.series(path))
        return self._copies[path]

    def source_files(self, source: Source) -> list[tuple[str, Path]]:
        """The name and path of each file of the source."""
        patterns = [str(self.resolve(path)) if is_s3(path) else path for path in source.paths if not is_url(path)]
        found = {path: name for pattern in patterns for name, path in find_files(pattern, self.file.parent)}
        if len(patterns) > 1:
            root = commonpath([path.parent for path in found])
            found = {path: path.relative_to(root).as_posix() for path in found}
        # A name has to hold the folder that gives the id, since a file is parsed once for each name and content.
        by_folder = source.id_from_path not in {None, "file"}
        found = {path: naming_its_owner(name, path, by_folder) for path, name in found.items()}
        for number, url in enumerate(filter(is_url, source.paths), 1):
            name = (copy := self.resolve(url)).name
            if source.id_from_path and name.startswith(downloads.UNNAMED):  # The end of the URL is an id, and no key.
                name = downloads.plain_name(unquote(urlsplit(self._in_full(url)).path))
            found.setdefault(copy, f"{number}/{name}" if name in found.values() else name)
        return sorted((name, path) for path, name in found.items())

    def download_all(self, settings: BaseModel) -> None:
        """Bring every copy up to date now, where the user can see the progress."""
        for url in _input_urls(settings):
            self.resolve(url)

    def series(self, url: str) -> str:
        """What the downloads of a URL have in common, even after its key is renewed. Store only a hash of it."""
        own = series(self._in_full(url))
        return public(url) if [*map(series, self._named.values())].count(own) > 1 else own

    def _in_full(self, shown: str) -> str:
        """A URL from elsewhere, such as the command line, is in full already."""
        if is_shortened(shown) and shown not in self._named:
            raise SettingsError(f"{self.file} no longer names {shown}. Start a new run.")
        return self._named.get(shown, shown)

    @cached_property
    def _named(self) -> dict[str, str]:
        """The dataset file's URLs, by the form that settings hold."""
        found: dict[str, str] = {}
        for url in filter(is_url, map(str.strip, texts_in(read_yaml(self.file)))):
            with suppress(ValueError):
                found.setdefault(public(url), url)
        return found


def discard_copies(file: Path, settings: Any) -> None:
    """Delete all that was downloaded for a dataset file, and the copies of the places on S3 that `settings` name.

    `settings` are plain values, as a run stores them. The file need not exist any more.
    """
    downloads.discard(str(file))
    for uri in filter(is_s3, texts_in(settings)):
        buckets.discard(uri)


def _input_urls(settings: BaseModel) -> Iterator[str]:
    for key, value in settings:
        if isinstance(value, BaseModel):
            yield from _input_urls(value)
        elif key in {"path", "gtfs", "roads"}:
            yield from filter(is_url, texts_in(value))
