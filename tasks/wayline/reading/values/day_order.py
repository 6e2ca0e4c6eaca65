"""Whether `03/04/2026` is in April or in March."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import InputError
from wayline.reading.values.arrays import digits, distinct, group, mask

YEAR_LAST = r"(?P<first>\d{1,2})[-/.] ?(?P<second>\d{1,2})[-/.] ?(?P<year>\d{4}|\d{2})"


class DayOrderError(InputError):
    """Dates whose day and month cannot be told apart."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem}. {advice}".rstrip(" .") + ".")
        self.problem, self.advice = problem, advice


def _weigh(text: pa.Array) -> tuple[dict[bool, str], str | None]:
    """An example of each order that is proved, by whether the day is first, and of a date that could be either."""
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
    day_first, month_first, either = (text[int(case.argmax())].as_py() if case.any() else None for case in cases)
    return {order: repr(date) for order, date in ((True, day_first), (False, month_first)) if date}, either


def orders_shown(text: pa.Array) -> dict[bool, str]:
    """An example of each order that these strings prove, by whether the day is first."""
    proofs, _ = _weigh(distinct(text)[0])
    return proofs


class DayOrder:
    """Settles the order once for a whole source, though it is converted file by file and piece by piece.

    `shown_elsewhere` gives what the whole source proves, in the form of `orders_shown`. It is called at most
    once, and only if a piece has dates that depend on the order.
    """

    def __init__(self, day_first: bool | None = None, shown_elsewhere: Callable[[], dict[bool, str]] = dict) -> None:
        self._setting = day_first
        self._shown_elsewhere = shown_elsewhere
        self._proofs: dict[bool, str] | None = None

    def day_first(self, text: pa.Array) -> bool:
        """The order in which to read these trimmed strings."""
        if self._setting is not None:
            return self._setting
        shown, either = _weigh(text)
        self._proofs = proofs = shown | (self._shown_elsewhere() if self._proofs is None else self._proofs)
        if len(proofs) == 2:
            raise DayOrderError(
                f"{proofs[True]} has the day first but {proofs[False]} has the month first",
                "Set source.day_first to true or false; dates that do not fit then count as unreadable.",
            )
        if not proofs and either:
            raise DayOrderError(
                f"day and month cannot be told apart in {either!r}",
                "Set source.day_first to true (day, month, year) or false (month, day, year), "
                "or give source.time_format.",
            )
        return True in proofs
