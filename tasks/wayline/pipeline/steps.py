"""The steps that need nothing of a kind."""

from typing import Any

from wayline.kinds import step


@step(reads=["day_inputs"])
def skip_unchanged(run: Any) -> str:
    """Take out of the run each published date whose inputs, settings and code have not changed."""
    from wayline.pipeline import changes

    return changes.skip_unchanged(run)


@step(publishes=True)
def publish(run: Any) -> str:
    """Replace each date's tables and lineage in PostGIS, in one transaction."""
    from wayline.pipeline import publish

    return publish.publish(run)
