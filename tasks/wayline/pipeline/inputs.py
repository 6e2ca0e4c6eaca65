"""The records of a run's input files, as ingest leaves them for later steps."""

import json
from datetime import date
from pathlib import Path
from typing import Any, TypedDict

from pydantic import TypeAdapter

from wayline.datasets.downloads import origin_of
from wayline.runs.run import Note


class InputRow(TypedDict):
    """A row of `day_inputs`."""

    role: str
    source_file: str
    path: str
    sha256: str
    source_file_id: int | None
    rows: int | None
    notes: str | None


class RawPart(TypedDict):
    """One input file's rows on one date."""

    path: str
    """Of the parsed copy in the lake."""
    rows: int
    times: list[int]
    """The first and the last, in microseconds. There are none if all rows are stray."""
    lineage: InputRow


RAW = Note("raw", TypeAdapter(dict[date, list[RawPart]]))
"""For the run's dates and those near them."""
SPANS = Note("spans", TypeAdapter(dict[date, tuple[int, int]]))
"""The microseconds within which the rows of its neighbours matter to a date."""
DATES = Note("dates", TypeAdapter(list[date]))
"""All on which the source has rows."""
PARSED = Note("parsed", TypeAdapter(list[str]))
"""The lake's files for the source as it is now."""
LATE_INPUTS = Note("late_inputs", TypeAdapter(list[InputRow]))
"""Files that decide every date, but that join its `day_inputs` only after `skip_unchanged`."""


def input_row(role: str, path: Path, sha256: str, notes: dict[str, Any] | None = None) -> InputRow:
    text = json.dumps(notes) if notes else None
    return InputRow(
        role=role,
        source_file=path.name,
        path=origin_of(path),
        sha256=sha256,
        source_file_id=None,
        rows=None,
        notes=text,
    )
