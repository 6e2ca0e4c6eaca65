"""Reads many files at once. Small ones are joined and converted as one table, which gives what each would alone.

Where it might not, or where one of them cannot be read, they are split into ever smaller groups.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, count, islice
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wayline.errors import InputError
from wayline.reading.containers import Member, members
from wayline.reading.conversion import InseparableError, Notes, convert_joined, split_times
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats import ReadTogether, joint_reader, read_member
from wayline.reading.formats.raw import Origin, RawRows
from wayline.reading.source import SourceOrder, chunks_of, fields_in_columns
from wayline.reading.values.day_order import DayOrder

SMALL_BYTES = 1 << 20
JOINED_BYTES, JOINED_MEMBERS = 8 << 20, 2048
SPLIT_INTO = 8


class Place(NamedTuple):
    """A file, or a member of an archive. `number` counts them as they are opened, and `file` counts the files."""

    number: int
    file: int
    member: str


class Part(NamedTuple):
    place: Place
    rows: int
    notes: Notes


@dataclass(frozen=True)
class Rows:
    """The rows of one part after the other, in the form of `batch_schema`. A large member is part of many."""

    batch: pa.RecordBatch
    parts: Sequence[Part]


@dataclass(frozen=True)
class Failure:
    """None of the file's rows may be used. It may fail in several places."""

    place: Place
    error: InputError


class _Small(NamedTuple):
    place: Place
    file: str
    content: bytes
    path: Path | None

    def opened(self) -> Member:
        return Member.in_memory(self.file, self.place.member, self.content, self.path)


@dataclass(frozen=True)
class Reader:
    """`without` tells by its path a member to pass over."""

    fields: Sequence[Field]
    options: ReadOptions
    among: SourceOrder
    without: Callable[[str], bool] | None = None

    def read(
        self, files: Sequence[tuple[str, Path]], skipped: Sequence[list[str]], given_up: Container[int]
    ) -> Iterator[Rows | Failure]:
        """In any order. A file is read no further once the caller has added its number to `given_up`.

        The paths of the clutter in an archive are added to its list in `skipped`.
        """
        numbers, waiting, size = count(), list[_Small](), 0
        for at, (name, path) in enumerate(files):
            try:
                for member in members(path, name, skipped[at]):
                    if self.without and self.without(f"{name}/{member.name}"):
                        continue
                    place, start = Place(next(numbers), at, member.name), member.stream.read(SMALL_BYTES + 1)
                    if len(start) > SMALL_BYTES:
                        for rows in self._alone(place, member.starting_with(start)):
                            yield rows
                            if at in given_up:
                                break
                    else:
                        waiting.append(_Small(place, name, start, member.path))
                        size += len(start)
                    if size >= JOINED_BYTES or len(waiting) >= JOINED_MEMBERS:
                        yield from self._small(waiting)
                        waiting, size = [], 0
                    if at in given_up:
                        break
            except InputError as error:
                yield Failure(Place(next(numbers), at, ""), error)
        yield from self._small(waiting)

    def _alone(self, place: Place, member: Member) -> Iterator[Rows]:
        pieces = read_member(member, fields_in_columns(self.fields, self.options), self.options)
        for chunk in chunks_of(((member, raw) for raw in pieces), self.fields, self.options, self._day_order()):
            yield Rows(chunk.batch, [Part(place, len(chunk.batch), chunk.notes)])

    def _small(self, smalls: Sequence[_Small]) -> Iterator[Rows | Failure]:
        """Polylines become points that are numbered through their own file."""
        if len(smalls) < 2 or self.options.polyline:
            yield from self._one_by_one(smalls)
            return
        by_format = defaultdict[ReadTogether | None, list[_Small]](list)
        for small in smalls:
            by_format[joint_reader(small.content, self.options)].append(small)
        for read, alike in by_format.items():
            yield from self._messages(read, alike) if read else self._tables(alike)

    def _one_by_one(self, smalls: Sequence[_Small]) -> Iterator[Rows | Failure]:
        for small in smalls:
            try:
                yield from self._alone(small.place, small.opened())
            except InputError as error:
                yield Failure(small.place, error)

    def _messages(self, read: ReadTogether, smalls: Sequence[_Small]) -> Iterator[Rows | Failure]:
        def joined(some: Sequence[_Small]) -> list[Rows]:
            opened = {small.opened(): small.place for small in some}
            pieces = read(list(opened), fields_in_columns(self.fields, self.options), self.options)
            return [self._converted(raw, origins, [opened[own.member] for own in origins]) for raw, origins in pieces]

        return self._splitting(joined, smalls)

    def _tables(self, smalls: Sequence[_Small]) -> Iterator[Rows | Failure]:
        """The format reads each by itself, and those whose columns are alike are converted together."""
        fields, raws = fields_in_columns(self.fields, self.options), dict[Place, RawRows]()
        groups = defaultdict[Hashable, list[_Small]](list)
        for small in smalls:
            try:
                pieces = list(islice(read_member(small.opened(), fields, self.options), 2))
            except InputError:
                yield from self._one_by_one([small])
                continue
            if len(pieces) == 1 and not pieces[0].counts and len(pieces[0].source_row):
                raws[small.place] = pieces[0]
                groups[_form(pieces[0])].append(small)
            elif pieces:
                yield from self._one_by_one([small])

        def joined(some: Sequence[_Small]) -> list[Rows]:
            pieces = [raws[small.place] for small in some]
            names = pieces[0].matching.names
            origins = [Origin(small.opened(), len(raws[small.place].source_row), names) for small in some]
            return [self._converted(_concatenated(pieces), origins, [small.place for small in some])]

        for alike in groups.values():
            yield from self._splitting(joined, alike)

    def _splitting(
        self, joined: Callable[[Sequence[_Small]], list[Rows]], smalls: Sequence[_Small]
    ) -> Iterator[Rows | Failure]:
        if len(smalls) == 1:
            yield from self._one_by_one(smalls)
            return
        try:
            found = joined(smalls)
        except (InputError, InseparableError):
            for some in batched(smalls, ceil(len(smalls) / SPLIT_INTO) if len(smalls) > 2 * SPLIT_INTO else 1):
                yield from self._splitting(joined, some)
        else:
            yield from found

    def _converted(self, raw: RawRows, origins: Sequence[Origin], places: Sequence[Place]) -> Rows:
        batch, notes = convert_joined(origins, raw, self.fields, self.options, self._day_order())
        return Rows(batch, list(map(Part, places, (origin.rows for origin in origins), notes)))

    def _day_order(self) -> DayOrder:
        return DayOrder(self.options.day_first, self.among.proofs)


def _form(raw: RawRows) -> Hashable:
    """All that decides how a piece is converted, other than its values."""
    types = tuple(column.type for column in raw.columns.values())
    return (
        raw.matching.names,
        tuple(raw.matching.bindings.items()),
        types,
        split_times(raw),
        raw.comma_likely,
        raw.is_track,
    )


def _concatenated(pieces: Sequence[RawRows]) -> RawRows:
    return replace(
        pieces[0],
        columns={at: pa.concat_arrays([piece.columns[at] for piece in pieces]) for at in pieces[0].columns},
        source_row=np.concatenate([piece.source_row for piece in pieces]),
        malformed=np.concatenate([piece.malformed for piece in pieces]),
    )
