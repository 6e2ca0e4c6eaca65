"""Reads enough of a source to describe it, however large it is."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from wayline.reading.containers import Member
from wayline.reading.conversion import Chunk, convert, date_columns
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.raw import RawRows
from wayline.reading.source import raw_rows
from wayline.reading.values.day_order import DayOrder, orders_shown

MOST_ROWS = 2_000_000
MOST_BYTES = 64 << 20
MOST_PIECES = 200
ROWS_SHOWN = 20_000

type Files = Sequence[tuple[str, Path]]


@dataclass(frozen=True)
class Sample:
    """The start of some of the files, as it is written. `whole` says that nothing was left unread."""

    fields: Sequence[Field]
    pieces: list[tuple[Member, RawRows]]
    whole: bool

    def orders(self) -> dict[bool, str]:
        """What the sample proves about the order of day and month."""
        columns = (column for _, raw in self.pieces for column in date_columns(raw, self.fields))
        return {order: date for column in columns for order, date in orders_shown(column[:ROWS_SHOWN]).items()}

    def chunks(self, options: ReadOptions) -> list[Chunk]:
        order = DayOrder(options.day_first, self.orders)
        return [convert(member, raw, self.fields, options, order) for member, raw in self.pieces]


def as_table(chunks: Sequence[Chunk]) -> pa.Table:
    return pa.Table.from_batches([chunk.batch for chunk in chunks])


def take_sample(files: Files, fields: Sequence[Field], options: ReadOptions) -> Sample:
    """The files are spread evenly from the first to the last."""
    size = sum(path.stat().st_size for _, path in files)
    count = min(len(files), MOST_PIECES, max(3, MOST_BYTES * len(files) // max(size, 1)))
    pieces, whole = [], count == len(files)
    for at in np.linspace(0, len(files) - 1, count).round().astype(int):
        name, path = files[at]
        rows = 0
        with closing(raw_rows(path, name, fields, options)) as found:
            for taken, (member, raw) in enumerate(found):
                if rows >= MOST_ROWS / count or taken >= max(MOST_PIECES / count, 2):
                    whole = False
                    break
                pieces.append((member, raw))
                rows += len(raw.source_row)
    return Sample(fields, pieces, whole)


def first_rows(
    files: Files, fields: Sequence[Field], options: ReadOptions
) -> tuple[Member, dict[str, pa.Array]] | None:
    """Every column of the first file that has rows. `fields` only help to find the header."""
    optional = [replace(field, required=False) for field in fields]
    for name, path in files:
        with closing(raw_rows(path, name, optional, options)) as found:
            names = next(([name for name in raw.matching.names if name] for _, raw in found), None)
        if names is not None:
            with closing(raw_rows(path, name, optional, replace(options, keep_columns=names))) as found:
                member, raw = next(found)
            return member, {
                name: raw.columns[at][:ROWS_SHOWN] for name, at in zip(names, raw.matching.kept, strict=True)
            }
    return None
