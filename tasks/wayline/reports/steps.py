"""The report step."""

from typing import Any

from wayline.pipeline.run import Run


def report(run: Run[Any]) -> str:
    return "no reports"
