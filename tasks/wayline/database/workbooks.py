"""Writes a selection as an Excel workbook, in which numbers, dates and times keep their types and text stays text."""

import io
import tempfile
from datetime import date
from typing import Any, BinaryIO

import xlsxwriter
from psycopg import sql

from wayline.database.connection import Connection
from wayline.database.exports import batches, with_lists_as_text
from wayline.database.selection import Selection
from wayline.errors import SettingsError

MAX_ROWS = 1_048_575
"""Excel's limit, less the header."""
MAX_CHARACTERS = 32_767
EXACT_BELOW = 10**15
"""Excel keeps 15 digits of a number."""
FIRST_YEAR = 1901
OPTIONS = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True}
TEMPLATES = {
    "geometry": "ST_AsText({}, 7)",
    "jsonb": "({})::text",
    "numeric": "({})::float8",
    "float4": "({})::text::float8",
    "timestamptz": "({})::timestamp",
}


def write_workbook(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    """Excel has no time zones, so times are those of the session's clock. The second sheet names its zone."""
    first_rows = sql.SQL("SELECT count(*) FROM (SELECT {} LIMIT {}) AS first").format(selection.rows, MAX_ROWS + 1)
    [(count,)] = connection.execute(first_rows)
    if count > MAX_ROWS:
        raise SettingsError(
            f"{selection.table} has more than the {MAX_ROWS:,} rows that an Excel sheet holds. "
            "Take fewer dates or one route, or write .csv, .parquet or .gpkg."
        )
    columns = {
        name: own
        for name, own in with_lists_as_text(selection).columns.items()
        if own[1] != "geometry" or "lon" not in selection.columns
    }
    expressions = {name: sql.SQL(TEMPLATES.get(kind, "{}")).format(value) for name, (value, kind) in columns.items()}
    packed = io.BytesIO()  # After a failed write, XlsxWriter would leave its zip open, to fail again at exit.
    with tempfile.TemporaryDirectory() as folder, xlsxwriter.Workbook(packed, OPTIONS | {"tmpdir": folder}) as book:
        sheet, bold = book.add_worksheet(selection.table[:31]), book.add_format({"bold": True})
        forms = {"date": "yyyy-mm-dd", "timestamptz": "yyyy-mm-dd hh:mm:ss", "text": "@"}
        looks = {kind: book.add_format({"num_format": form}) for kind, form in forms.items()}
        for at, (name, (_, kind)) in enumerate(columns.items()):
            sheet.set_column(at, at, max(len(name) + 4, 20 if kind in {"timestamptz", "text"} else 12), looks.get(kind))
            sheet.write_string(0, at, name, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, count, len(columns) - 1)
        rows = (row for batch in batches(connection, selection.query(expressions)) for row in batch)
        for number, row in enumerate(rows, 1):
            for at, (name, value) in enumerate(zip(columns, row, strict=True)):
                if value is not None:
                    _write_cell(sheet, number, at, name, value)
        [(zone,)] = connection.execute("SHOW timezone")
        book.add_worksheet("about").write_string(0, 0, f"Times are local to {zone}.")
    stream.write(packed.getbuffer())


def _write_cell(sheet: Any, row: int, column: int, name: str, value: Any) -> None:
    """What Excel cannot hold as a number or a date becomes text."""
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT_BELOW):
        sheet.write_number(row, column, value)
    elif isinstance(value, date) and value.year >= FIRST_YEAR:
        sheet.write_datetime(row, column, value)
    elif len(text := str(value)) > MAX_CHARACTERS:
        raise SettingsError(
            f"{name} has a value of more than the {MAX_CHARACTERS:,} characters that an Excel cell holds. "
            "Leave it out with --columns, or write .gpkg."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
