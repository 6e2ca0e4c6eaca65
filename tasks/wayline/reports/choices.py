"""What a reader can choose among on a dataset's pages, and whether a choice exists."""

from collections.abc import Mapping

from wayline.database.selection import WEEKEND
from wayline.datasets.files import suggestion
from wayline.errors import InputError
from wayline.reports.day import Day

MOST_PEOPLE = 2000
"""With so many, a list gives way to a field for the id."""


def choices(day: Day, *nouns: str) -> dict[str, Mapping[str, str]]:
    """For each of these that the dataset has any of, their names by id."""
    found = {noun: day.kind.choices[noun](day) for noun in nouns if noun in day.kind.choices}
    return {noun: names for noun, names in found.items() if names}


def name_of(day: Day, noun: str, key: str) -> str:
    known = choices(day, noun).get(noun, {})
    if key not in known:
        hint = suggestion(key, known) if 0 < len(known) <= 30 else ""
        raise InputError(f"{day.dataset} has no {noun} {key!r} on these dates. {hint}".strip())
    return known[key]


def day_types(day: Day) -> dict[str, str]:
    rows = day.rows("SELECT day_type FROM day_types WHERE dataset = %(dataset)s GROUP BY 1 ORDER BY count(*) DESC, 1")
    names = [row["day_type"] for row in rows]
    return {name: name.capitalize() for name in names + ["weekend"] * any(name in WEEKEND for name in names)}
