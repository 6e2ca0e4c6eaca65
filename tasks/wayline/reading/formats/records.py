"""Splits a block of delimited lines into cells, keeping each record's line number."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from wayline.reading.values.arrays import mask, matches, plain

_MOST_LINES_IN_A_RECORD = 200
_QUOTED = r'"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Dialect:
    """The delimiter, the number of cells in a record, and whether spaces stand before opening quotes."""

    delimiter: str
    width: int
    spaced_quotes: bool = False

    @property
    def mark(self) -> str:
        """The delimiter, for use in a regular expression."""
        return f"\\x{ord(self.delimiter):02x}"


@dataclass(frozen=True)
class Records:
    """Cells by column position, and each record's first line, counted from 0 within the block.

    `lines_used` lines were consumed. `unfinished` is the start of a record that may go on in the next block.
    """

    columns: dict[int, pa.Array]
    line: np.ndarray
    malformed: np.ndarray
    lines_used: int
    unfinished: bytes = b""


def split_records(block: bytes, dialect: Dialect, wanted: list[int], *, last: bool) -> Records:
    """Read the `wanted` columns of a block that ends with a line feed."""
    return _one_record_a_line(block, dialect, wanted) or _line_by_line(block, dialect, wanted, last)


def _parse(data: bytes | pa.Buffer, dialect: Dialect, wanted: list[int], quoted: bool, piece: int) -> pa.Table:
    names = [str(at) for at in wanted or [0]]
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=[str(at) for at in range(dialect.width)], block_size=piece),
        csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
        csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _one_record_a_line(block: bytes, dialect: Dialect, wanted: list[int]) -> Records | None:
    """The fast path: Arrow reads the block as it is, and every line proves to be one full record."""
    last_line = block[block.rfind(b"\n", 0, -1) + 1 :].decode().rstrip("\r\n")
    if dialect.spaced_quotes or ('"' in last_line and _leaves_quote_open(pa.array([last_line]), dialect)[0]):
        return None
    try:
        table = _parse(block, dialect, wanted, b'"' in block, 1 << 20)
    except pa.ArrowInvalid:
        return None
    count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if len(table) != count:
        return None
    columns = [plain(column) for column in table.columns]
    maybe_empty = pa.scalar(True)
    for column in columns:
        maybe_empty = pc.and_(maybe_empty, pc.or_kleene(column.is_null(), pc.ascii_is_space(column)))
        if not maybe_empty.true_count:
            break
    else:
        return None
    return Records(dict(zip(wanted, columns, strict=False)), np.arange(count), np.zeros(count, bool), count)


def _line_by_line(block: bytes, dialect: Dialect, wanted: list[int], last: bool) -> Records:
    """Sort the lines into empty, malformed and sound ones, and let Arrow read the sound ones."""
    lines = pc.split_pattern(pa.array([block[:-1]], pa.binary()), "\n").flatten().cast(pa.string())
    lines = pc.replace_substring(pc.utf8_rtrim(lines, "\r"), "\r", " ")
    if dialect.spaced_quotes:
        lines = pc.replace_substring_regex(lines, f"(^|{dialect.mark}) +({_QUOTED})", r"\1\2")
    is_record = ~mask(matches(lines, rf'(?:[\s\x00{dialect.mark}]|"")*'))
    broken = np.zeros(len(lines), bool)
    used = len(lines)
    unquoted = lines
    if b'"' in block:
        broken = _leaves_quote_open(lines, dialect)
        if broken.any():
            lines, used = _join_quoted_lines(lines, broken, is_record, dialect, last)
        unquoted = pc.replace_substring_regex(lines, f"(^|{dialect.mark}){_QUOTED}", r"\1")
    broken |= pc.count_substring(unquoted, dialect.delimiter).to_numpy() != dialect.width - 1

    line = np.flatnonzero(is_record[:used])
    malformed = broken[line]
    sound = lines.take(line[~malformed])
    if len(sound):
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(sound)], sound), "\n")[0].as_buffer().to_pybytes()
        table = _parse(text + b"\n", dialect, wanted, True, len(text) + 2)
        spread = pa.array(np.cumsum(~malformed) - 1, mask=malformed)
        columns = {at: plain(table[str(at)]).take(spread) for at in wanted}
    else:
        columns = dict.fromkeys(wanted, pa.nulls(len(line), pa.string()))
    unfinished = "".join(f"{text}\n" for text in lines[used:].to_pylist()).encode()
    return Records(columns, line, malformed, used, unfinished)


def _leaves_quote_open(lines: pa.Array, dialect: Dialect) -> np.ndarray:
    # A quote is special only at the start of a cell.
    bare = f'(?:[^"{dialect.mark}][^{dialect.mark}]*)?'
    cell = f"(?:{_QUOTED})?{bare}"
    return ~mask(matches(lines, f"{cell}(?:{dialect.mark}{cell})*"))


def _join_quoted_lines(
    lines: pa.Array, broken: np.ndarray, is_record: np.ndarray, dialect: Dialect, last: bool
) -> tuple[pa.Array, int]:
    """Join lines that are one record with a line break in a quoted cell, updating `broken` and `is_record`.

    They must add up to a strictly valid record. Otherwise the quote is a stray one, and costs only its own line.
    Returns the lines and how many of them are settled.
    """
    cell = f'(?:"(?:[^"]|"")*+"|[^"\\n{dialect.mark}][^\\n{dialect.mark}]*+|)'
    record = re.compile(f"{cell}(?:{dialect.mark}{cell}){{{dialect.width - 1}}}")
    still_open = re.compile(f'(?:{cell}{dialect.mark})*+"(?:[^"]|"")*+')
    texts = lines.to_pylist()
    for start in np.flatnonzero(broken).tolist():
        if not is_record[start]:
            continue
        for end in range(start + 1, start + _MOST_LINES_IN_A_RECORD):
            if end == len(texts):
                if last:
                    break
                return pa.array(texts, pa.string()), start
            if '"' not in texts[end]:
                continue
            joined = "\n".join(texts[start : end + 1])
            if record.fullmatch(joined):
                texts[start], broken[start], is_record[start + 1 : end + 1] = joined, False, False
                break
            if not still_open.fullmatch(joined):
                break
    return pa.array(texts, pa.string()), len(texts)
