"""What the three synthetic datasets share: a file of rows for each date, and the dataset file that names them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import yaml

from wayline.errors import SettingsError
from wayline.synthetic.plan import Plan

UNQUOTED = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")


@dataclass(frozen=True, eq=False)
class Truth:
    """What the files hold.

    faults: source_file, source_row, reason, for each row that cleaning must reject. source_row is the line of a CSV,
        where the header is line 1, or the 1-based record of a Parquet file. Of the copies of a row, all but the first
        in the file are listed, though a cleaner may keep any.
    """

    dataset_file: Path
    rows: int
    faults: pd.DataFrame


def day_files(plan: Plan, folder: Path) -> dict[date, Path]:
    """Make the folder, and name the file of each date in it."""
    paths = {day: folder / f"{day}.{plan.file_format}" for day in plan.dates}
    if strays := sorted(set(folder.glob("[!.]*")) - set(paths.values())):
        raise SettingsError(f"{strays[0]} is not part of this plan but would be read with it; use an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return paths


def write_rows(rows: pa.Table, path: Path) -> None:
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(rows, path)
    else:
        with pa.output_stream(path) as file:
            pyarrow.csv.write_csv(rows, file, UNQUOTED)


def list_faults(path: Path, rows: np.ndarray, reasons: pa.Array) -> pa.Table:
    """A file's part of `Truth.faults`. `rows` count from 0."""
    source_row = rows + (1 if path.suffix == ".parquet" else 2)
    return pa.table({"source_file": pa.repeat(path.name, len(rows)), "source_row": source_row, "reason": reasons})


def write_dataset(settings: Mapping[str, object], path: Path) -> Path:
    path.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    return path
