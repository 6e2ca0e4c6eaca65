"""One file of a feed as typed columns. A broken row is noted with its value and its fault, and can be set aside."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from wayline.errors import InputError
from wayline.gtfs.files import FeedFiles
from wayline.reading.values import parse_clocks, parse_dates, parse_ids, parse_numbers

_LARGEST_INTEGER = 2**53
FAULTS = pa.schema({"file": pa.string(), "source_row": pa.int64(), "fault": pa.string(), "set_aside": pa.bool_()})


@dataclass(frozen=True, eq=False)
class TextTable:
    """Cells as categorical text, so that each distinct value is parsed once. The index is the row; the header is 1."""

    name: str
    label: str
    cells: pd.DataFrame
    faults: list[pd.DataFrame] | None
    """Where the feed's broken rows are listed, in the columns of `FAULTS`. With None, a broken row is an InputError."""

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: ArrayLike) -> "TextTable":
        """Select or reorder rows, by mask or by position."""
        return replace(self, cells=self.cells.iloc[np.asarray(rows)])

    @property
    def is_sound(self) -> NDArray[np.bool_]:
        """Whether each row is still in use, after the columns that have been read so far."""
        own = [rows["source_row"][rows["set_aside"] & (rows["file"] == self.name)] for rows in self.faults or ()]
        return ~self.cells.index.isin(np.concatenate([np.empty(0, np.int64), *own]))

    def refuse(self, faulty: ArrayLike, column: str, problem: str, *, set_aside: bool = True) -> None:
        """Note the faulty rows. Unless they are `set_aside`, only that value is ignored."""
        if not np.any(faulty):
            return
        values = self.cells[column][np.asarray(faulty)].sort_index().astype(str)
        texts = [f"{column} {value[:80]!r} {problem}" for value in values]
        if self.faults is None:
            others = f" ({len(texts):,} rows have this fault)" if len(texts) > 1 else ""
            raise InputError(
                f"{self.label}, row {values.index[0]}: {texts[0]}{others}. "
                "Correct the feed, or use another version of it."
            )
        self.faults.append(
            pd.DataFrame(dict(zip(FAULTS.names, (self.name, values.index, texts, set_aside), strict=True)))
        )

    def distinct(self, *key: str) -> "TextTable":
        """Drop exact copies of rows. Of rows that share a key of ids yet differ, the first counts."""
        table = self.take(~self.cells.duplicated())
        keys = pd.DataFrame({column: table.ids(column) for column in key})
        table.refuse(keys.duplicated(), key[-1], "repeats an earlier row's, with other values")
        return table.take(table.is_sound)

    def blank(self, column: str) -> NDArray[np.bool_]:
        cells = self.cells[column].array
        return np.asarray(cells.categories.str.strip() == "")[cells.codes]

    def text(self, column: str) -> NDArray[np.object_]:
        """Trimmed text, None where blank."""
        cells = self.cells[column].array
        trimmed = cells.categories.str.strip().to_numpy()
        return np.where(trimmed == "", None, trimmed)[cells.codes]

    def ids(self, column: str, *, required: bool = True) -> NDArray[np.object_]:
        """Ids spelled as those of pings are, None where missing."""
        distinct, codes = self._parse(column, parse_ids)
        if required:
            self.refuse(pd.isna(distinct)[codes], column, "is not an id")
        return distinct[codes]

    def positions(self, column: str, known: ArrayLike, file: str) -> NDArray[np.intp]:
        """Find each id among the `known` ids of another file; -1 where it is not there."""
        distinct, codes = self._parse(column, parse_ids)
        positions = pd.Index(known).get_indexer(distinct)[codes]
        self.refuse(positions < 0, column, f"is not in {file}")
        return positions

    def numbers(self, column: str, low: float, high: float) -> NDArray[np.float64]:
        """Numbers within bounds."""
        values = self._typed(column, parse_numbers, "a number", required=True)
        self.refuse((values < low) | (values > high), column, f"is not between {low} and {high}")
        return values.astype(float)

    def integers(
        self, column: str, low: int = 0, high: int = _LARGEST_INTEGER, *, default: int | None = None
    ) -> NDArray[np.int64]:
        """Whole numbers within bounds. A default stands in for a blank and for a wrong value, whose row then stays."""
        distinct, codes = self._parse(column, parse_numbers)
        values = distinct.astype(float)[codes]
        valid = (values >= low) & (values <= high) & (values == np.floor(values))
        wanted = f"of {low} or more" if high == _LARGEST_INTEGER else f"from {low} to {high}"
        faulty = ~valid if default is None else ~valid & ~self.blank(column)
        self.refuse(faulty, column, f"is not a whole number {wanted}", set_aside=default is None)
        return np.where(valid, values, default or 0).astype(np.int64)

    def clocks(self, column: str, *, required: bool = True) -> NDArray[np.float64]:
        """Seconds from the origin of the service day, NaN where blank."""
        return self._typed(column, parse_clocks, "a time such as 25:30:00", required).astype(float)

    def dates(self, column: str, *, required: bool = True) -> NDArray[np.datetime64]:
        """Dates, NaT where blank."""
        return self._typed(column, parse_dates, "a date such as 20260131", required)

    def _parse(self, column: str, parse: Callable[[pa.Array], pa.Array]) -> tuple[NDArray, NDArray]:
        cells = self.cells[column].array
        return parse(pa.array(cells.categories, pa.string())).to_numpy(zero_copy_only=False), cells.codes

    def _typed(self, column: str, parse: Callable[[pa.Array], pa.Array], expected: str, required: bool) -> NDArray:
        distinct, codes = self._parse(column, parse)
        unread = pd.isna(distinct)[codes]
        self.refuse(unread if required else unread & ~self.blank(column), column, f"is not {expected}")
        return distinct[codes]


class TextTables:
    """A feed's files, and the broken rows found in them so far."""

    def __init__(self, files: FeedFiles) -> None:
        self.files = files
        self.rows: dict[str, int] = {}
        """How many each file that was read has."""
        self._faults: list[pd.DataFrame] = []

    def read(
        self,
        name: str,
        columns: Sequence[str],
        optional: Sequence[str] = (),
        *,
        required: bool = True,
        strict: bool = False,
    ) -> TextTable:
        """Read `columns` and any of the `optional` ones. A file that is not `required` may be absent or empty.

        In a `strict` file, no row can be done without.
        """
        label = self.files.label(name)
        wanted = [*columns, *optional]
        cells = _read_cells(self.files.read(name).lstrip(), wanted, label)
        missing = [column for column in columns if column not in cells]
        if missing and len(cells):
            raise InputError(
                f"{label} has no column {', '.join(missing)}. Add it to the file's first row and fill it in."
            )
        for column in wanted:
            if column not in cells:
                cells[column] = pd.Categorical.from_codes(np.zeros(len(cells), np.int8), [""])
        table = TextTable(
            name, label, cells.set_axis(pd.RangeIndex(2, len(cells) + 2)), None if strict else self._faults
        )
        empty = np.logical_and.reduce([table.blank(column) for column in wanted])
        if required and empty.all():
            raise InputError(f"{label} is missing or has no rows. A GTFS feed needs it; download the feed again.")
        self.rows[name] = int((~empty).sum())
        return table.take(~empty) if empty.any() else table

    def faults(self) -> pd.DataFrame:
        """Each broken row once, with the first fault for which it was set aside. Causes come before their effects."""
        found = pd.concat(self._faults or [FAULTS.empty_table().to_pandas()], ignore_index=True)
        gravest = found.sort_values("set_aside", ascending=False, kind="stable").drop_duplicates(["file", "source_row"])
        return gravest.sort_index().reset_index(drop=True)

    def require(self, is_left: bool, what: str) -> None:
        """Refuse a feed in which the broken rows leave no `what`."""
        if not is_left:
            first = [f" {row.file}, row {row.source_row}: {row.fault}." for row in self.faults().head(1).itertuples()]
            raise InputError(
                f"{self.files.path} has no usable {what}.{''.join(first)} Correct the feed, or use another version."
            )


def _read_cells(data: bytes, wanted: Sequence[str], label: str) -> pd.DataFrame:
    if not data:
        return pd.DataFrame()
    try:
        # Unlike pyarrow's, this parser pads short rows and, given usecols, cuts long ones.
        header = pd.read_csv(io.BytesIO(data), nrows=0, index_col=False, skipinitialspace=True).columns
        names = {name.strip().lower(): name for name in reversed(header)}
        cells = pd.read_csv(
            io.BytesIO(data),
            usecols=[names[name] for name in wanted if name in names] or [0],
            index_col=False,
            dtype="category",
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{label} is not valid CSV ({str(error).strip()}). Look for an unclosed quote.") from error
    return cells.rename(columns=lambda name: name.strip().lower())
