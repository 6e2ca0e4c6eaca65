"""The few findings with which the report on a range opens."""

from collections.abc import Sequence

from wayline.reports.comparison import MIN_DAYS, MIN_OBSERVATIONS
from wayline.reports.span import CHANGE, DETAIL, Finding
from wayline.wording import in_a_row

MOST = 5


def lead_and_rest(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The weightiest first. Those of one weight, and the rest, keep the kind's order."""
    told = [*(finding for finding in findings if finding.text), *_without_change(findings)]
    lead = sorted((finding for finding in told if finding.weight > DETAIL), key=lambda own: -own.weight)[:MOST]
    return lead, [finding for finding in told if finding not in lead]


def _without_change(findings: Sequence[Finding]) -> list[Finding]:
    """One finding for all the comparisons that found none."""
    unchanged, too_few = (
        [where for own in findings if (where := getattr(own, name))] for name in ("unchanged", "too_few")
    )
    sentences = [f"Nothing changed clearly {in_a_row(unchanged, 'or')}."] * bool(unchanged)
    if too_few:
        sentences.append(
            f"No change can be told from chance {in_a_row(too_few, 'or')}: that needs {MIN_DAYS} days of like type and"
            f" {MIN_OBSERVATIONS} observations in each range."
        )
    return [Finding(" ".join(sentences), weight=CHANGE)] if sentences else []
