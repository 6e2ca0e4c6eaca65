"""SQL that leaves out what too few objects make, and the sentence that says how much that is."""

from typing import Any

import pandas as pd

from wayline.reports.day import SHARE, Day, Picture, quantity

ENOUGH = "HAVING count(DISTINCT object_id) >= %(min_objects)s"
WITNESSES = """(array_agg(DISTINCT object_id) FILTER (WHERE object_id IS NOT NULL AND %(min_objects)s > 1)
               )[1:%(min_objects)s] AS witnesses"""
"""As many of a group's objects as it takes to tell whether several groups together have enough."""


def in_place_of(title: str, note: str) -> list[Picture]:
    """For a picture of which nothing is left. `note` is the sentence of `withheld`."""
    return [Picture(title, note.strip(), wide=False)] if note else []


def withheld(day: Day, what: str, rows: str, key: str, objects: str = "DISTINCT object_id", **more: Any) -> str:
    """Of `rows`, which is SQL from FROM on, when they are grouped by `key`. It is empty if all of them are shown."""
    if day.min_objects == 1:
        return ""
    [found] = day.rows(
        f"""SELECT sum(size)::bigint AS total, (sum(size) FILTER (WHERE objects < %(min_objects)s))::bigint AS hidden
            FROM (SELECT count(*) AS size, count({objects}) AS objects {rows} GROUP BY {key}) AS groups""",
        **more,
    )
    return sentence(day, what, found["hidden"], found["total"])


def sentence(day: Day, what: str, hidden: float | None, total: float) -> str:
    if not hidden:
        return ""
    what = what.removesuffix("s") if total == 1 and "," not in what and " and " not in what else what
    return (
        f" Withheld: {hidden:,.0f} of {total:,.0f} {what} ({quantity(hidden / total, SHARE)}), in groups of fewer than"
        f" {day.min_objects} {'people' if day.kind.of_people else 'objects'}."
    )


def of_enough(day: Day, rows: pd.DataFrame, key: list[str], count: str) -> pd.DataFrame:
    """The rows of the groups that enough objects make. A group stays or goes whole, so no sum is partial.

    Without a column of `WITNESSES`, each thing in the column `count` is an object. A group of nothing hides nobody.
    """

    def has_enough(group: pd.DataFrame) -> bool:
        objects = len(set().union(*group["witnesses"].dropna())) if "witnesses" in group else group[count].sum()
        return bool(objects >= day.min_objects or not group[count].any())

    return rows if day.min_objects == 1 else rows.groupby(key).filter(has_enough)
