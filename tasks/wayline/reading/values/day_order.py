"""Whether `03/04/2026` is in April or in March."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import InputError
from wayline.reading.values.arrays import digits, distinct, group, mask

YEAR_LAST = r"(?P<first>\d{1,2})[-/.] ?(?P<second>\d{1,2})[-/.] ?(?P<year>\d{4}|\d{2})"


class DayOrderError(InputError):
    """Dates whose day and month cannot be told apart."""


@dataclass(frozen=True)
class _Evidence:
    """An example of a date that must be day first, one that must be month first, and one that could be either."""

    day_first: str | None
    month_first: str | None
    either: str | None


def _weigh(text: pa.Array) -> _Evidence:
    found = pc.extract_regex(text, rf"^(?:[[:alpha:]]+\.?,? +)?{YEAR_LAST}(?:\D|$)")
    first, second = digits(group(found, "first")), digits(group(found, "second"))
    # 26/02/16 may start with its year, so it proves nothing about the day.
    full_year = mask(pc.equal(pc.utf8_length(group(found, "year")), 4))
    possible = (first >= 1) & (first <= 31) & (second >= 1) & (second <= 31) & ((first <= 12) | (second <= 12))
    cases = (
        possible & (first > 12) & full_year,
        possible & (second > 12),
        possible & ((first != second) | ~full_year),
    )
    return _Evidence(*(text[int(case.argmax())].as_py() if case.any() else None for case in cases))


class DayOrder:
    """Settles the order once for a whole file, though the file is converted piece by piece.

    `whole_file` yields the file's date columns from the start. It is called at most once, and only if
    a piece needs the order before any has shown it.
    """

    def __init__(self, day_first: bool | None = None, whole_file: Callable[[], Iterable[pa.Array]] = tuple) -> None:
        self._setting = day_first
        self._whole_file = whole_file
        self._examples: dict[bool, str] = {}

    def day_first(self, text: pa.Array) -> bool:
        """The order in which to read these trimmed strings."""
        if self._setting is not None:
            return self._setting
        evidence = self._learn(text)
        if not self._examples and evidence.either:
            for column in self._whole_file():
                self._learn(distinct(column)[0])
                if self._examples:
                    break
            else:
                raise DayOrderError(
                    f"day and month cannot be told apart in {evidence.either!r}. Set source.day_first to true "
                    "(day, month, year) or false (month, day, year), or give source.time_format."
                )
        return True in self._examples

    def _learn(self, text: pa.Array) -> _Evidence:
        evidence = _weigh(text)
        for order, example in ((True, evidence.day_first), (False, evidence.month_first)):
            if example:
                self._examples.setdefault(order, example)
        if len(self._examples) == 2:
            raise DayOrderError(
                f"{self._examples[True]!r} has the day first but {self._examples[False]!r} has the month first. "
                "Set source.day_first to true or false; dates that do not fit then count as unreadable."
            )
        return evidence
