"""The rows of a query as a pandas frame."""

from typing import Any

import pandas as pd
from psycopg import Cursor


def frame_of(cursor: Cursor[tuple[Any, ...]]) -> pd.DataFrame:
    """A column of double precision has floats, even if all its values are null or there are no rows."""
    columns = cursor.description or []
    found = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in columns])
    return found.astype({column.name: float for column in columns if column.type_display == "float8"})
