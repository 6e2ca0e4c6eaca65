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


def unregister(name: str) -> None:
    """A file that was put in the folder itself is the user's, and stays."""
    if (link := _folder() / f"{name}.yaml").is_symlink():
        link.unlink()


def registered(kind: str | None = None) -> list[Dataset]:
    return [dataset for dataset in read_folder(_folder())[0] if kind in {None, dataset.kind}]


def unreadable() -> list[str]:
    return read_folder(_folder())[1]


def read_folder(folder: Path) -> tuple[list[Dataset], list[str]]:
    """Uses no network. A file that cannot be read gives a problem, so that it takes no other dataset's DAG with it."""
    found: dict[str, Dataset] = {}
    problems = []
    for path in sorted(folder.glob("[!.]*.y*ml")):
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
