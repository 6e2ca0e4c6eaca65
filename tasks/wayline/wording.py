"""Numbers in sentences."""

import re
from collections.abc import Sequence

MOST_DIGITS = 12


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_a_row(names: Sequence[str], last: str = "and") -> str:
    """Such as `a, b and c`."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def observed(value: float, expected: str) -> str:
    """A check's value to three digits, or to as many as tell it from the limits in `expected`."""
    limits = {
        float(limit.replace(",", "")) for limit in re.findall(r"at (?:least|most) (-?\d[\d,.]*(?:e.\d+)?)", expected)
    }
    fewest = max(3, len(f"{abs(value):.0f}"))
    apart = (own for own in range(fewest, MOST_DIGITS) if float(f"{value:.{own}g}") not in limits - {value})
    return f"{value:,.{next(apart, fewest)}g}"
