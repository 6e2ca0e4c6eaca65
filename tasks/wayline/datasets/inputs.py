"""The local files behind a dataset's paths and URLs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import commonpath
from pathlib import Path

from pydantic import BaseModel

from wayline.datasets.buckets import mirrored
from wayline.datasets.downloads import Fetching, fetch
from wayline.datasets.source import Source
from wayline.datasets.urls import is_shortened, is_url, public, urls_in
from wayline.datasets.yaml_files import read_yaml
from wayline.errors import SettingsError
from wayline.reading.paths import find_files, with_folder
from wayline.s3 import is_s3


@dataclass(frozen=True)
class Inputs:
    """Asks the server about each URL at most once, so that one task sees one version. `file` is the dataset file."""

    file: Path
    fetching: Fetching = Fetching.ALWAYS
    _copies: dict[str, Path] = field(default_factory=dict, compare=False)

    def resolve(self, path: str) -> Path:
        if is_s3(path) and path not in self._copies:
            self._copies[path] = mirrored(path, self.fetching)
        if not is_url(path) and not is_s3(path):
            return self.file.parent / Path(path).expanduser()
        if path not in self._copies:
            self._copies[path] = fetch(self._in_full(path), str(self.file), self.fetching)
        return self._copies[path]

    def source_files(self, source: Source) -> list[tuple[str, Path]]:
        """The name and path of each file of the source."""
        patterns = [str(self.resolve(path)) if is_s3(path) else path for path in source.paths if not is_url(path)]
        found = {path: name for pattern in patterns for name, path in find_files(pattern, self.file.parent)}
        if len(patterns) > 1:
            root = commonpath([path.parent for path in found])
            found = {path: path.relative_to(root).as_posix() for path in found}
        for path, name in found.items():
            # A name has to hold the folder that gives the id, since a file is parsed once for each name and content.
            if source.id_from_path not in {None, "file"} or path.suffix.lower() == ".plt":
                found[path] = max(name, with_folder(path), key=len)
        for number, url in enumerate(filter(is_url, source.paths), 1):
            copy = self.resolve(url)
            found.setdefault(copy, f"{number}/{copy.name}" if copy.name in found.values() else copy.name)
        return sorted((name, path) for path, name in found.items())

    def download_all(self, settings: BaseModel) -> None:
        """Bring every copy up to date now, where the user can see the progress."""
        for url in _input_urls(settings):
            self.resolve(url)

    def _in_full(self, shown: str) -> str:
        """A URL from elsewhere, such as the command line, is in full already."""
        for url in urls_in(read_yaml(self.file)):
            with suppress(ValueError):
                if public(url) == shown:
                    return url
        if is_shortened(shown):
            raise SettingsError(f"{self.file} no longer names {shown}. Start a new run.")
        return shown


def _input_urls(settings: BaseModel) -> Iterator[str]:
    for key, value in settings:
        if isinstance(value, BaseModel):
            yield from _input_urls(value)
        elif key in {"path", "gtfs", "roads"}:
            yield from urls_in(value)
