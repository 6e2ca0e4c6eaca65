"""Who has been erased from a dataset, as salted hashes of their ids.

The record is in the lake, where every machine that runs tasks finds it. The home has a copy, which outlasts a lake that
is emptied or restored. Whoever reads it takes both together, so it only ever grows.
"""

import hmac
import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa

from wayline.datasets.settings import Dataset
from wayline.lake.files import Lake
from wayline.machine.home import home_dir

RECORD = "_privacy/erased.json"
KEY_RECORD = "_privacy/record.json"
"""It tells the key of the pseudonyms."""
HOME_FOLDER = "erasures"
WORD_LENGTHS = range(4, 129)
"""A shorter id cannot be told from other words and numbers, and neither can a year."""
_YEAR = re.compile(r"(19|20)\d\d")
_UNSALTED = re.compile(r"erased-[0-9a-f]{12}")
"""What format 2 put in place of a file's name: the start of its MD5."""


class Mark(NamedTuple):
    salt: str
    digest: str
    is_stem: bool
    """Up to format 2, the id of a track was the stem of its file's name, without the folders."""


@dataclass(frozen=True)
class Erased:
    marks: frozenset[Mark] = frozenset()

    @classmethod
    def of(cls, lake: Lake) -> Self:
        stored = lake.read_json(RECORD) if lake.exists(RECORD) else []
        if (copy := _copy(lake)).exists():
            stored += json.loads(copy.read_text())
        return cls(frozenset(Mark(*mark) for mark in stored))

    @classmethod
    def of_source(cls, dataset: Dataset) -> Self:
        """Those whom this home has erased from any dataset with the same source."""
        records = (cls.read(path.read_bytes()) for path in (home_dir() / HOME_FOLDER).glob("[!.]*.json"))
        return cls(frozenset().union(*(own.marks for own in records if any(map(own.holds, source_marks(dataset))))))

    @classmethod
    def read(cls, stored: bytes) -> Self:
        return cls(frozenset(Mark(*mark) for mark in json.loads(stored)))

    def adding(self, ids: Iterable[str], are_stems: bool = False) -> Self:
        salt = min(self._salts, default=secrets.token_hex(16))
        return type(self)(self.marks | {Mark(salt, _digest(salt, name), are_stems) for name in ids})

    def save(self, lake: Lake) -> None:
        if self.marks:
            (copy := _copy(lake)).parent.mkdir(parents=True, exist_ok=True)
            (draft := copy.with_name(f".{copy.name}")).write_bytes(self.stored())
            draft.replace(copy)
            with lake.creating(RECORD) as stream:
                stream.write(self.stored())

    def stored(self) -> bytes:
        return json.dumps(sorted(self.marks)).encode()

    def holds(self, name: str, as_stem: bool = False) -> bool:
        found = ((salt, _digest(salt, name)) for salt in self._salts)
        return any(Mark(*own, is_stem) in self.marks for own in found for is_stem in {True, as_stem})

    def is_named_in(self, text: str) -> bool:
        """Whether an erased id stands in the text, apart from other letters and digits."""
        starts = [i for i in range(len(text)) if not text[i - 1 : i].isalnum()]
        ends = [i for i in range(1, len(text) + 1) if not text[i : i + 1].isalnum()]
        words = (text[start:end] for start in starts for end in ends if end - start in WORD_LENGTHS)
        return any(self.holds(word) for word in words if not _YEAR.fullmatch(word))

    def alias(self, name: str) -> str:
        """What is stored for a file's name or path: itself, unless it tells who was erased."""
        is_telling = self.marks and (_UNSALTED.fullmatch(name) or self.is_named_in(name))
        return f"file-{_digest(min(self._salts), f'file {name}')}" if is_telling else name

    @cached_property
    def _salts(self) -> set[str]:
        return {mark.salt for mark in self.marks}


def source_marks(dataset: Dataset) -> list[str]:
    """What an erasure records besides the ids, so that it holds for the same source under a new name."""
    places = (path if "://" in path else (dataset.file.parent / path).resolve() for path in dataset.source.paths)
    return [f"\0source {place}" for place in places]


def hide_file_names(lake: Lake, erased: Erased) -> None:
    """In the lake's tables that name input files."""
    for table in ("day_inputs", "rejects", "duplicates"):
        for info in lake.listing(table, recursive=True):
            if not info.is_file or info.base_name.startswith("."):
                continue
            path = info.path.removeprefix(lake.locate(""))
            for column in {"source_file", "path"} & set(lake.schema(path).names):
                names = lake.read(path, [column])[column].to_pylist()
                if new := {name: alias for name in set(names) if (alias := erased.alias(name)) != name}:
                    rows, hidden = lake.read(path), pa.array([new.get(name, name) for name in names], pa.string())
                    lake.write(path, rows.set_column(rows.column_names.index(column), column, hidden))


def _digest(salt: str, text: str) -> str:
    return hmac.digest(salt.encode(), text.encode(errors="surrogatepass"), "sha256").hex()[:20]


def _copy(lake: Lake) -> Path:
    return home_dir() / HOME_FOLDER / f"{lake.dataset}.json"
