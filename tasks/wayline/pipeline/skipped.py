"""Tells the user which files of a source were not read."""

from collections import Counter
from collections.abc import Sequence

from wayline.datasets.settings import Dataset
from wayline.datasets.urls import is_url
from wayline.lake.s3 import is_s3
from wayline.reading.clutter import kind_of
from wayline.reading.paths import skipped_files

MOST_NAMES = 20


def skipped_in_folders(dataset: Dataset) -> list[str]:
    """Those inside an archive are in its manifest."""
    patterns = [
        str(dataset.resolve(path)) if is_s3(path) else path for path in dataset.source.paths if not is_url(path)
    ]
    return [name for pattern in patterns for name in skipped_files(pattern, dataset.file.parent)]


def skipped_note(names: Sequence[str], discreet: bool) -> str:
    """The end of ingest's summary."""
    return f"; files skipped: {listing(names, discreet)}" if names else ""


def listing(names: Sequence[str], discreet: bool = False) -> str:
    """With `discreet`, or for a great many, only the part of each name that cannot be a person's."""
    counts = Counter(map(kind_of, names) if discreet or len(names) > MOST_NAMES else names)
    return ", ".join(name if count == 1 else f"{name} ({count:,})" for name, count in sorted(counts.items()))
