"""The dataset files that have a DAG: those in WAYLINE_HOME/datasets, where `run` and `up` put links."""

import os
from pathlib import Path

from wayline.datasets.downloads import Fetching
from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import WaylineError
from wayline.home import home_dir


def register(dataset: Dataset) -> None:
    """The name decides: a later file with the same name takes the earlier one's place."""
    link = _folder() / f"{dataset.name}.yaml"
    if link.resolve() == dataset.file or dataset.file.parent == _folder():
        return
    _folder().mkdir(parents=True, exist_ok=True)
    if link.exists() and not link.is_symlink():
        link.rename(link.with_suffix(".yaml.replaced"))
    draft = link.with_name(f".{link.name}.{os.getpid()}")
    draft.symlink_to(dataset.file)
    draft.replace(link)


def registered(kind: str | None = None) -> list[Dataset]:
    """A file that cannot be read is left out, so that it takes no other dataset's DAG with it."""
    return [dataset for dataset in _read()[0] if kind in {None, dataset.kind}]


def unreadable() -> list[str]:
    return _read()[1]


def _read() -> tuple[list[Dataset], list[str]]:
    found: dict[str, Dataset] = {}
    problems = []
    for path in sorted(_folder().glob("[!.]*.y*ml")):
        try:
            dataset = load_dataset(path, Fetching.NEVER)
        except WaylineError as error:
            problems.append(f"No DAG for {path}: {error}")
            continue
        if dataset.name not in found or path.stem == dataset.name:
            found[dataset.name] = dataset
    return list(found.values()), problems


def _folder() -> Path:
    return home_dir() / "datasets"
