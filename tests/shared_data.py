"""Real data that lives beside the checkout and is read in place."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"


def shared(relative):
    """Return a path under ../shared/data, or skip the test where it is absent."""
    path = DATA / relative
    if not path.exists():
        pytest.skip(f"../shared/data/{relative} is absent")
    return path
