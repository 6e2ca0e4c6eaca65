"""One check's verdict on one date, as `quality_results` stores it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from wayline.wording import observed


@dataclass(frozen=True)
class Result:
    day: date
    check: str
    severity: str
    success: bool | None
    """None if the check had nothing to measure."""
    observed: float | None
    expected: str
    description: str | None
    detail: str | None

    def __str__(self) -> str:
        value = "" if self.observed is None else f" is {observed(self.observed, self.expected)},"
        expected = "none" if self.expected == "at least 0 and at most 0" else self.expected
        return " ".join(filter(None, [f"{self.check}{value} expected {expected}.", self.description, self.detail]))


def told(results: Iterable[Result]) -> Iterator[str]:
    """Checks that fail for one cause share their advice, which is given once."""
    given = set()
    for result in results:
        yield str(replace(result, detail=None) if result.detail in given else result)
        given.add(result.detail)


def result_of(
    day: date, config: Any, success: bool | None, observed: Any, detail: str | None, of_rows: bool = False
) -> Result:
    """With `of_rows`, `observed` counts the unexpected ones."""
    is_number = isinstance(observed, int | float) and not math.isnan(observed)
    return Result(
        day=day,
        check=config.meta["name"],
        severity="blocking" if config.severity == "critical" else "warning",
        success=success,
        observed=float(observed) if is_number else None,
        expected=_of_rows(config) if of_rows else condition(config),
        description=config.description,
        detail=detail.replace("\0", "") if success is False and detail else None,
    )


def condition(config: Any) -> str:
    """What an expectation asks for."""
    kind, kwargs = config.type, config.kwargs
    words: Sequence[tuple[str, str]] = (("min_value", "at least"), ("max_value", "at most"))
    limits = [(word, kwargs[key]) for key, word in words if kwargs.get(key) is not None]
    if limits and all(isinstance(value, int | float) for _, value in limits):
        return " and ".join(f"{word} {value:,.6g}" for word, value in limits)
    return f"{kind}({', '.join(f'{key}={value}' for key, value in kwargs.items() if key != 'batch_id')})"


def _of_rows(config: Any) -> str:
    limits, column = condition(config), config.kwargs.get("column")
    if not limits.startswith("at "):
        return limits
    mostly = config.kwargs.get("mostly", 1)
    return f"{column} {limits} in " + ("every row" if mostly == 1 else f"{100 * mostly:g}% of the rows")
