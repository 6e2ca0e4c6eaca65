"""What ingest does to ids: it replaces them with pseudonyms, and leaves out the people who have been erased."""

import secrets
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.addresses import PSEUDONYM_KEY as KEY
from wayline.database.connection import lock
from wayline.errors import SettingsError
from wayline.lake import Lake
from wayline.pipeline.raw import Layout
from wayline.runs.run import Run
from wayline.trajectories.pseudonyms import checked_key, pseudonym, with_pseudonyms
from wayline.trajectories.settings import Settings

RECORD = "_privacy/record.json"


@dataclass(frozen=True)
class Record:
    """Kept in the lake for as long as the dataset."""

    salt: str = field(default_factory=partial(secrets.token_hex, 16))
    key_check: str | None = None
    """Tells whether a key is the one that the pseudonyms were made with."""
    erased: list[str] = field(default_factory=list)
    """The `mark` of each."""

    @classmethod
    def of(cls, lake: Lake) -> Self:
        return cls(**lake.read_json(RECORD)) if lake.exists(RECORD) else cls()

    def save(self, lake: Lake) -> None:
        lake.write_json(RECORD, vars(self))

    def mark(self, text: str) -> str:
        return pseudonym(self.salt.encode(), text)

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
        record = Record.of(run.lake)
        if (key := record.key(run.dataset)) and not record.key_check:
            if run.lake.names("_raw"):
                raise SettingsError(
                    f"{run.dataset.name} has been run with its real ids. Take those away first, with `wayline remove`."
                )
            (record := replace(record, key_check=pseudonym(key, record.salt))).save(run.lake)
    if not key and not record.erased:
        return layout

    def prepare(rows: pa.Table) -> pa.Table:
        rows = with_pseudonyms(key, rows) if key else rows
        names = pc.unique(rows["object_id"]).drop_null().to_pylist() if record.erased else []
        gone = pa.array([name for name in names if record.mark(name) in record.erased], pa.string())
        return rows.filter(~keys.flags(pc.is_in(rows["object_id"], gone)))

    def alias(name: str) -> str:
        return f"file-{pseudonym(key, f'file {name}') if key else record.mark(name)}"

    return replace(layout, prepare=prepare, prepared_with=lambda days: vars(record), alias=alias)
