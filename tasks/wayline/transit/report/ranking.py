"""Which routes or stops are the least punctual, and which have changed."""

from collections.abc import Iterator, Mapping

import numpy as np

from wayline.reports import findings
from wayline.reports.comparison import MIN_OBSERVATIONS, Change
from wayline.reports.span import CHANGE, DETAIL, FACT, FAULT, Finding, Span
from wayline.transit.report import measures
from wayline.transit.report.measures import ON_TIME
from wayline.wording import in_a_row


def worst_first(changes: list[Change]) -> list[str]:
    """Those that changed or may have, and then the least punctual. Those with few visits come last."""
    punctuality = [change for change in changes if change.measure is ON_TIME]
    punctuality.sort(
        key=lambda change: (change.count < MIN_OBSERVATIONS, measures.at_best(change) if change.count else 2)
    )
    changed = [change for change in findings.by_size(changes) if change.is_change or change.is_possible]
    return list(dict.fromkeys(change.key for change in (*changed, *punctuality)))


def ranked(span: Span, changes: list[Change], noun: str, names: Mapping[str, str]) -> Iterator[Finding]:
    """On the whole network, routes matter more than stops."""
    is_main = noun == "route" or bool(span.routes)
    yield from findings.changes_finding(findings.by_size(changes), noun, names, CHANGE if is_main else FACT)
    enough = [change for change in changes if change.measure is ON_TIME and change.count >= MIN_OBSERVATIONS]
    if len(enough) < 2:
        return
    # One is named only if, at its best, it is below half of the others at their worst.
    worst_cases = np.array([np.fmin(change.now, change.low) for change in enough])
    worst = [
        change
        for change in sorted(enough, key=measures.at_best)[: min(3, len(enough) - 1)]
        if 2 * (worst_cases > measures.at_best(change)).sum() >= len(enough) - 1
    ]
    cases = [f"{names[change.key]} ({_on_time(change)})" for change in worst]
    weight = FAULT if is_main else FACT
    if cases:
        yield Finding(f"The least punctual {noun}{'s were' if worst[1:] else ' was'} {in_a_row(cases)}.", weight=weight)
    elif len({change.now for change in enough}) > 1:
        lowest = min(enough, key=measures.at_best)
        yield Finding(
            f"{names[lowest.key]} looks the least punctual {noun} ({_on_time(lowest)}), but the bounds leave open"
            " whether it is worse than most.",
            weight=weight if is_main else DETAIL,
        )


def _on_time(change: Change) -> str:
    figure = findings.as_figure(change)
    return f"{figure} on time" + f", within {figure.bounds}" * bool(figure.bounds)


def listing(span: Span, count: int, most: int) -> str:
    first = "Those that changed, or may have, are at the top. Of the others, " if span.before else "Here "
    text = f"{most} of {count:,}. " * (count > most) + first + measures.WORST_FIRST + measures.BOUNDS_NOTE
    return text + findings.CHANGES_NOTE * bool(span.before)
