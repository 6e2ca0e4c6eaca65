"""What ingest does to ids: it hides them behind pseudonyms or numbers, and leaves out the people who are erased."""

import io
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

import pyarrow as pa

from wayline.database.connection import lock
from wayline.datasets.downloads import discard_copy, is_copy
from wayline.errors import InputError, SettingsError
from wayline.lake.files import Lake
from wayline.machine.addresses import PSEUDONYM_KEY as KEY
from wayline.machine.home import home_dir
from wayline.pipeline.bundles import files_in
from wayline.pipeline.hashes import content_hashes
from wayline.pipeline.inputs import PARSED
from wayline.pipeline.raw import Layout, LeftOut
from wayline.reading.containers import Member
from wayline.reading.path_ids import id_in_path, names_in_path
from wayline.runs.erasures import HOME_FOLDER, KEY_RECORD, Erased
from wayline.runs.run import Run
from wayline.runtime.installs import locked
from wayline.trajectories.ingest.pseudonyms import checked_key, pseudonym, with_device_numbers, with_pseudonyms
from wayline.trajectories.settings import Settings


@dataclass(frozen=True)
class Record:
    """Kept in the lake for as long as the dataset."""

    salt: str = field(default_factory=partial(secrets.token_hex, 16))
    key_check: str | None = None
    """Tells whether a key is the one that the pseudonyms were made with."""

    @classmethod
    def of(cls, lake: Lake) -> Self:
        stored = lake.read_json(KEY_RECORD) if lake.exists(KEY_RECORD) else None
        return cls(stored["salt"], stored["key_check"]) if stored else cls()

    def save(self, lake: Lake) -> None:
        lake.write_json(KEY_RECORD, vars(self))

    def key(self, dataset: Settings) -> bytes | None:
        """None for a dataset without pseudonyms."""
        key = checked_key() if dataset.privacy.pseudonyms else None
        if self.key_check and (not key or pseudonym(key, self.salt) != self.key_check):
            wrong = f"{KEY} is another key" if key else "privacy.pseudonyms is off"
            raise SettingsError(f"{dataset.name} has pseudonyms, but {wrong}. Put that back, or `wayline remove` it.")
        return key


def guarded(run: Run[Settings], layout: Layout) -> Layout:
    """Files are often named after people, so where ids are hidden the names of files are too."""
    with run.database.transaction():
        lock(run.database, "ingest", run.dataset.name)
        record, erased = Record.of(run.lake), Erased.of(run.lake)
        if not _has_published(run):
            (erased := Erased(erased.marks | Erased.of_source(run.dataset).marks)).save(run.lake)
        if (key := record.key(run.dataset)) and not record.key_check:
            _require_no_real_ids(run)
            (record := replace(record, key_check=pseudonym(key, record.salt))).save(run.lake)
    state = record.key_check, erased.stored().decode()
    if erased.marks:
        left_out = LeftOut(cache(partial(_is_erased, erased, key)), partial(_is_named_after, erased, run.dataset))
        layout = replace(layout, left_out=left_out, alias=cache(erased.alias), prepared_with=lambda days: state)
    if not key:
        return replace(layout, prepare=partial(_hidden, None))

    def alias(name: str) -> str:
        return f"file-{pseudonym(key, f'file {name}')}"

    return replace(layout, prepare=partial(_hidden, key), alias=alias, prepared_with=lambda days: state)


def _hidden(key: bytes | None, rows: pa.Table) -> pa.Table:
    rows = with_device_numbers(key or b"", rows)
    return with_pseudonyms(key, rows) if key else rows


@contextmanager
def source_files(run: Run[Settings], layout: Layout) -> Iterator[Sequence[tuple[str, Path]]]:
    """Where people are left out, a downloaded copy stays only if ingest has found none of them in it."""
    dataset = run.dataset
    if not layout.left_out:
        yield dataset.inputs.source_files(dataset.source)
        return
    with locked(home_dir() / HOME_FOLDER / f".{dataset.name}.lock"):  # Another run may be reading the copies.
        found = dataset.inputs.source_files(dataset.source)
        try:
            yield found
        finally:
            if any(is_copy(path) for _, path in found):
                _discard_telling_copies(run, [path for _, path in found])


def _discard_telling_copies(run: Run[Settings], paths: Sequence[Path]) -> None:
    manifests = [path for path in (run.load(PARSED) if run.has(PARSED) else ()) if path.endswith(".json")]
    files = (own for path in manifests for own in files_in(run.lake.read_json(path)))
    harmless = {own["sha256"] for own in files if not own["has_left_out"]}
    for path, sha256 in zip(paths, content_hashes(paths, f"{run.dataset.name}/source"), strict=True):
        if is_copy(path) and sha256 not in harmless:
            discard_copy(path)


def _has_published(run: Run[Settings]) -> bool:
    query = "SELECT FROM published_days WHERE dataset = %s LIMIT 1"
    return bool(run.database.execute(query, [run.dataset.name]).rowcount)


def _require_no_real_ids(run: Run[Settings]) -> None:
    """Parsed copies expire, and so do the lake's tables."""
    tables = [name for name in run.lake.names("") if name == "_raw" or not name.startswith("_")]
    if _has_published(run) or any(info.is_file for name in tables for info in run.lake.listing(name, recursive=True)):
        raise SettingsError(
            f"{run.dataset.name} has been run with its real ids. Take those away first, with `wayline remove`."
        )


def _is_erased(erased: Erased, key: bytes | None, name: str, is_track: bool) -> bool:
    def holds(text: str, as_stem: bool) -> bool:
        return erased.holds(text, as_stem) or bool(key and erased.holds(pseudonym(key, text), as_stem))

    return holds(name, False) or (is_track and holds(name.rpartition("/")[2], True))


def _is_named_after(erased: Erased, dataset: Settings, file: str) -> bool:
    if rule := dataset.source.id_from_path:
        with suppress(InputError):
            return erased.holds(id_in_path(Member(file, "", io.BufferedReader(io.BytesIO())), rule))
    # A file that only has the id in its name may be somebody else's, as ann.lee.csv is not ann's.
    return any(erased.holds(name) and erased.is_named_in(name) for name in names_in_path(file))
