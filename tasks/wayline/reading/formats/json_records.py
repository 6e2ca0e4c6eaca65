"""JSON: one object a line, an array of objects, or an object that holds such an array. Nested keys get dotted names."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from wayline.errors import InputError
from wayline.reading import limits
from wayline.reading.columns import header_score, match_columns, simplify
from wayline.reading.containers import Member
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.lines import BLOCK_BYTES, head_text, line_blocks, text_blocks
from wayline.reading.formats.raw import RawRows
from wayline.reading.formats.realtime import no_positions
from wayline.reading.values.arrays import plain

BATCH_ROWS = 1 << 16
_SAMPLE_LINES = 100
_BETWEEN_VALUES = re.compile(r"[\s,]*")
# Numbers stay as they are written, so that no id loses a digit.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_STEPS = bytes.maketrans(b'"[{]}', b"\0\1\1\xff\xff")
"""What each mark adds to the depth, as a signed byte."""
_NOT_MARKS = bytes(set(range(256)) - set(b'"[{]}'))

type Record = dict[str, Any]
type Score = Callable[[Record], tuple[int, int]]


@dataclass(frozen=True)
class _Block:
    names: list[str]
    column: Callable[[str], pa.Array]
    source_row: np.ndarray
    malformed: np.ndarray


def recognises(head: bytes) -> bool:
    return re.match(r'(?:(?://|#|```).*\s+)?\{\s*["}]|\[\s*(?:\{|\]\s*$)', head_text(head)) is not None


def read(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    def score(record: Record) -> tuple[int, int]:
        return header_score(list(record), fields, options)

    head = head_text(member.head)
    blocks = _lines(member, options) if _is_lines(head, score) else _documents(member, options, score)
    required = {field.name for field in fields if field.required}
    # JSON leaves out a key that has no value, so no record need have an optional one.
    named = [name for field, name in options.columns.items() if field not in required]
    optional = [*options.keep_columns, *options.where, *named]
    seen: dict[str, None] = {}
    for block in blocks:
        seen |= dict.fromkeys(block.names)
        if len(seen) > limits.JSON_KEYS:
            raise InputError(f"{member.label} has over {limits.JSON_KEYS} different keys. Write one object a row.")
        if not seen:
            raise InputError(f"{member.label}: row {block.source_row[0]} is not a JSON object with keys. Correct it.")
        present = set(map(simplify, seen))
        names = [*seen, *(name for name in optional if simplify(name) not in present)]
        matching = match_columns(names, fields, options, member.label)
        absent = pa.nulls(len(block.source_row), pa.string())
        columns = {at: block.column(names[at]) if names[at] in block.names else absent for at in matching.needed}
        yield RawRows(matching, columns, block.source_row, block.malformed)
    if not seen and not _is_snapshot(head):
        raise InputError(f"{member.label} has no rows. Export it again, or leave it out of source.path.")


def _is_snapshot(text: str) -> bool:
    """A GTFS-Realtime message may be empty."""
    return "gtfsrealtimeversion" in simplify(text[:300])


def _is_lines(head: str, score: Score) -> bool:
    """Whether the file starts with an object on a line of its own, allowing for one broken line."""
    lines = [line for line in head.split("\n", _SAMPLE_LINES) if line.strip()][:2]
    if head.startswith("[") or _is_snapshot(head) or lines[0].rstrip().endswith(("{", "[")):
        return False
    first = next(filter(None, map(_parse_line, lines)), None)
    return first is not None and _wrapped_key(first, score) is None


def _parse_line(line: str) -> Record | None:
    try:
        return _flat(_DECODER.decode(line.strip().removesuffix(",")))
    except (ValueError, RecursionError):
        return None


def _flat(value: Any) -> Record | None:
    if not isinstance(value, dict):
        return None
    if value.get("type") == "Feature" and isinstance(properties := value.get("properties"), dict):
        match value.get("geometry"):
            case {"type": "Point", "coordinates": [lon, lat, *_]}:
                properties = {"longitude": lon, "latitude": lat} | properties
        value = properties
    record: Record = {}
    try:
        _add_leaves(record, value, "")
    except RecursionError:
        return None
    return record


def _add_leaves(record: Record, value: Record, prefix: str) -> None:
    for key, inner in value.items():
        if type(inner) is dict:
            _add_leaves(record, inner, f"{prefix}{key}.")
        elif inner is not None:
            record[prefix + key] = inner


def _wrapped_key(record: Record, score: Score) -> str | None:
    """The key of the array that holds the rows, if the record is only a wrapping around them."""
    inner = {
        key: max(score(_flat(item) or {}) for item in value[:_SAMPLE_LINES])
        for key, value in record.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    best = max(inner, key=lambda key: inner[key], default=None)
    return best if best is not None and inner[best] >= score(record) else None


def _block(records: Sequence[Record | None], rows: Sequence[int]) -> _Block:
    names: Record = {}
    for record in filter(None, records):
        names.update(record)

    def column(name: str) -> pa.Array:
        values = [record.get(name) if record else None for record in records]
        try:
            return pa.array(values, pa.string())
        except (pa.ArrowException, UnicodeError):
            return pa.array(map(_spell, values), pa.string())

    return _Block(list(names), column, np.array(rows), np.array([record is None for record in records]))


def _spell(value: Any) -> bytes | None:
    if value is None:
        return None
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode(errors="replace")


def _lines(member: Member, options: ReadOptions) -> Iterator[_Block]:
    first = 1
    for data in line_blocks(member, options.encoding):
        count = data.count(b"\n")
        if (table := _uniform_table(data, count)) is not None:
            columns = dict(zip(table.column_names, map(plain, table.columns), strict=True))
            yield _Block(list(columns), columns.__getitem__, np.arange(first, first + count), np.zeros(count, bool))
        elif filled := {at: line for at, line in enumerate(data.decode().split("\n"), first) if line.strip()}:
            yield _block(list(map(_parse_line, filled.values())), list(filled))
        first += count


def _uniform_table(data: bytes, count: int) -> pa.Table | None:
    """The fast path: Arrow reads lines that all have the keys and types of the first few.

    It is given the types, since by itself it would take text for times and drop their offsets.
    """
    if count <= _SAMPLE_LINES or data.count(b"\n{") + data.startswith(b"{") != count:
        return None
    try:
        sample = pa.array([json.loads(line) for line in data.split(b"\n", _SAMPLE_LINES)[:-1]])
        options = pyarrow.json.ParseOptions(pa.schema(sample.type), unexpected_field_behavior="error")
        table = pyarrow.json.read_json(pa.BufferReader(data), parse_options=options)
        table.validate(full=True)
    except (ValueError, OverflowError, RecursionError, pa.ArrowException):
        return None
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    if len(table) != count or any(map(pa.types.is_nested, table.schema.types)):
        return None
    return table.select([at for at, column in enumerate(table.columns) if column.null_count < count])


def _documents(member: Member, options: ReadOptions, score: Score) -> Iterator[_Block]:
    def records() -> Iterator[tuple[bool, Record | None]]:
        """Each record, and whether it is a row."""
        for value in json_values(member, options.encoding):
            record = _flat(value)
            is_snapshot = bool(record) and _is_snapshot(" ".join(record or ()))
            if record and (key := "entity" if is_snapshot and record.get("entity") else _wrapped_key(record, score)):
                around = {name: inner for name, inner in record.items() if not isinstance(inner, list)}
                rows = [_flat(item) for item in record[key]]
                wanted = _are_positions(rows, member) if is_snapshot else [True] * len(rows)
                yield from zip(wanted, (None if row is None else around | row for row in rows), strict=True)
            elif not is_snapshot:
                yield True, record

    numbered = ((number, record) for number, (is_row, record) in enumerate(records(), 1) if is_row)
    for batch in batched(numbered, BATCH_ROWS):
        rows, found = zip(*batch, strict=True)
        yield _block(found, rows)


def _are_positions(entities: Sequence[Record | None], member: Member) -> list[bool]:
    """Of a GTFS-Realtime message's entities, the alerts, trip updates and deletions are not."""
    parts = [
        {simplify(name.partition(".")[0]) for name, value in (own or {}).items() if value is not False}
        for own in entities
    ]
    wanted = [
        own is None or ("vehicle" in names and "isdeleted" not in names)
        for own, names in zip(entities, parts, strict=True)
    ]
    if not any(wanted) and any("tripupdate" in names for names in parts):
        raise no_positions(member)
    return wanted


def json_values(member: Member, encoding: str | None, first_array: bool = False) -> Iterator[Any]:
    """Each top-level value, or each item of a top-level array, without holding the whole file.

    With `first_array`, the items of the first array instead, whatever is around it.
    """
    blocks = text_blocks(member, encoding)
    text, at, lines_before, in_array = "", 0, 0, False
    if first_array:
        at = (text := next(blocks).decode()).index("[")
    while True:
        at = _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]
        if text.startswith("]" if in_array else "[", at):
            if in_array and first_array:
                return
            at, in_array = at + 1, not in_array
            continue
        try:
            value, at = _DECODER.raw_decode(text, at)
        except RecursionError:
            raise InputError(f"{member.label} is nested too deeply to be a table. Check source.path.") from None
        except json.JSONDecodeError as error:
            cut_off = error.pos > len(text) - 10 or error.msg.startswith("Unterminated")
            more = _rest_of_value(text[at:].encode(), blocks, member) if cut_off else ""
            if more:
                text, at, lines_before = text[at:] + more, 0, lines_before + text.count("\n", 0, at)
            elif at == len(text) and not in_array:
                return
            else:
                raise InputError(
                    f"{member.label} is truncated or not JSON: on line {lines_before + error.lineno}, at "
                    f"{text[max(error.pos - 20, 0) : error.pos + 20]!r}. Export it again."
                ) from None
        else:
            yield value


def _rest_of_value(start: bytes, blocks: Iterator[bytes], member: Member) -> str:
    """The blocks up to the one in which a value ends. Parsing takes ten times its size, so it is measured first."""
    nesting, room = _Nesting(), limits.JSON_VALUE_BYTES - len(start)
    if not start or nesting.ends_in(start):
        return next(blocks, b"").decode()
    with SpooledTemporaryFile(4 * BLOCK_BYTES) as taken:
        for block in blocks:
            taken.write(block)
            if nesting.ends_in(block[: max(room, 0)]):
                break
            if (room := room - len(block)) < 0:
                raise InputError(
                    f"{member.label} has one JSON value of over {limits.JSON_VALUE_BYTES >> 20} MB. "
                    "Write it as an array of rows, or as one object a line."
                )
        taken.seek(0)
        return taken.read().decode()


@dataclass
class _Nesting:
    """Follows the brackets and quotes of one JSON value, block by block."""

    depth: int = 0
    in_string: bool = False
    escaping: bool = False

    def ends_in(self, block: bytes) -> bool:
        if self.escaping or b"\\" in block:
            block = block[self.escaping :].replace(b"\\\\", b"").replace(b'\\"', b"")
            self.escaping = block.endswith(b"\\")
        steps = np.frombuffer(block.translate(_STEPS, _NOT_MARKS), np.int8)
        brackets = np.flatnonzero(steps != 0)
        # The marks before a bracket that are not brackets are quotes.
        quoted = np.bitwise_and(np.subtract(brackets, np.arange(len(brackets)), dtype=np.int32) + self.in_string, 1)
        quotes, was_in_string = len(steps) - len(brackets), self.in_string
        self.in_string ^= bool(quotes & 1)
        if not len(depths := np.cumsum(steps[brackets[quoted == 0]], dtype=np.int32) + self.depth):
            return not self.depth and quotes + was_in_string >= 2
        self.depth = int(depths[-1])
        return bool(depths.min() <= 0)
