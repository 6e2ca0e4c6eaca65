"""What a table holds. Lake files are checked against this, and it gives the row checks and the data dictionary."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict

from wayline.errors import ContractError

type ColumnType = Literal[
    "text", "text[]", "boolean", "smallint", "integer", "bigint", "real", "double precision", "date", "timestamptz",
    "jsonb", "geometry",
]  # fmt: skip


class Column(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    type: ColumnType
    description: str
    required: bool = False
    """Whether it is never null."""
    unit: str | None = None
    min: float | None = None
    max: float | None = None
    values: list[str] | None = None
    computed: bool = False
    """Whether the database works it out, so that no step writes it."""
    empty: bool = False
    """Whether it is there only because a standard has it, and stays null."""


class Table(BaseModel):
    """Publishing adds `dataset`, `run_id`, and the date or the layer's `version`, so `columns` leaves them out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    description: str
    columns: dict[str, Column]
    stored: Literal["daily", "layer", "lake"] = "daily"
    """In PostGIS by date, in PostGIS by version, or in the lake alone."""
    key: list[str] = []
    ordered: list[tuple[str, str]] = []
    """Pairs of columns in which the second is never less than the first."""
    working: list[str] = []
    """Columns that its lake files may have for later steps, and that are not published."""
    read_as: str | None = None
    """The view through which users read a table of daily parts."""
    headline: bool = True
    """Whether a run's summary counts its rows."""

    @property
    def is_headline(self) -> bool:
        return self.headline and self.stored == "daily"

    @property
    def written(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if not (column.computed or column.empty)}


def writable(contracts: Mapping[str, Table], name: str) -> Table:
    """From the contracts of the tables that a step declares."""
    if name not in contracts:
        raise ContractError(f"the step writes the table {name}, but declares only: {', '.join(contracts) or 'none'}")
    return contracts[name]


def declared(file: Path) -> list[Table]:
    return [Table(name=name, **own) for name, own in yaml.load(file.read_bytes(), yaml.CSafeLoader).items()]


COMMON = declared(Path(__file__).with_name("common.yaml"))
