"""One file of a feed as typed columns, with errors that name the file, the row and the value."""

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


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells as categorical text, so that each distinct value is parsed once. The index is the row; the header is 1."""

    label: str
    cells: pd.DataFrame

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: ArrayLike) -> "Sheet":
        """Select or reorder rows, by mask or by position."""
        return replace(self, cells=self.cells.iloc[np.asarray(rows)])

    def refuse(self, faulty: ArrayLike, column: str, problem: str) -> None:
        """Raise InputError for the first faulty row of the file, if there is one."""
        rows = self.cells.index[np.asarray(faulty)]
        if len(rows):
            row = rows.min()
            others = f" ({len(rows):,} rows have this fault)" if len(rows) > 1 else ""
            raise InputError(
                f"{self.label}, row {row}: {column} {self.cells.loc[row, column]!r} {problem}{others}. "
                "Correct the feed, or use another version of it."
            )

    def distinct(self, *key: str) -> "Sheet":
        """Drop exact copies of rows, and refuse rows that share a key of ids yet differ."""
        sheet = self.take(~self.cells.duplicated())
        keys = pd.DataFrame({column: sheet.ids(column) for column in key})
        sheet.refuse(keys.duplicated(), key[-1], "repeats an earlier row's, with other values")
        return sheet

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
        """Find each id among the `known` ids of another file."""
        distinct, codes = self._parse(column, parse_ids)
        positions = pd.Index(known).get_indexer(distinct)[codes]
        self.refuse(positions < 0, column, f"is not in {file}")
        return positions

    def numbers(self, column: str, low: float, high: float, *, required: bool = True) -> NDArray[np.float64]:
        """Numbers within bounds, NaN where blank."""
        values = self._typed(column, parse_numbers, "a number", required)
        self.refuse((values < low) | (values > high), column, f"is not between {low} and {high}")
        return values.astype(float)

    def integers(
        self, column: str, low: int = 0, high: int = _LARGEST_INTEGER, *, default: int | None = None
    ) -> NDArray[np.int64]:
        """Whole numbers within bounds. Without a default, none may be blank."""
        values = self.numbers(column, low, high, required=default is None)
        self.refuse(values > np.floor(values), column, "is not a whole number")
        return np.nan_to_num(values, nan=default or 0).astype(np.int64)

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


def read_sheet(
    files: FeedFiles, name: str, columns: Sequence[str], optional: Sequence[str] = (), *, required: bool = True
) -> Sheet:
    """Read `columns` and any of the `optional` ones. A file that is not `required` may be absent or empty."""
    label = files.label(name)
    wanted = [*columns, *optional]
    cells = _read_cells(files.read(name).lstrip(), wanted, label)
    missing = [column for column in columns if column not in cells]
    if missing and len(cells):
        raise InputError(f"{label} has no column {', '.join(missing)}. Add it to the file's first row and fill it in.")
    for column in wanted:
        if column not in cells:
            cells[column] = pd.Categorical.from_codes(np.zeros(len(cells), np.int8), [""])
    sheet = Sheet(label, cells.set_axis(pd.RangeIndex(2, len(cells) + 2)))
    empty = np.logical_and.reduce([sheet.blank(column) for column in wanted])
    if required and empty.all():
        raise InputError(f"{label} is missing or has no rows. A GTFS feed needs it; download the feed again.")
    return sheet.take(~empty) if empty.any() else sheet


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
