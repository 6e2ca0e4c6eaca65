"""What every format hands over."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wayline.reading.columns import Matching
from wayline.reading.containers import Member


@dataclass(frozen=True)
class RawRows:
    """Unconverted values of the columns in `matching.needed`, by position. Malformed rows are all null.

    `comma_likely` says that the file's dialect goes with decimal commas. `is_track` says that the file is
    one recording, so that a date in its name is only its start. `counts` are of what the format left out.
    """

    matching: Matching
    columns: dict[int, pa.Array]
    source_row: np.ndarray
    malformed: np.ndarray
    comma_likely: bool = False
    is_track: bool = False
    counts: dict[str, int] = field(default_factory=dict)


class Origin(NamedTuple):
    """Where a piece joins several members: one of them, its number of rows, and the names of its own columns."""

    member: Member
    rows: int
    names: tuple[str, ...]
