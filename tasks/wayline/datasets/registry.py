"""The dataset files that have a DAG: those in WAYLINE_HOME/datasets, where `run` and `up` put links."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from wayline.datasets.downloads import Fetching
from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.datasets.yaml_files import read_yaml
from wayline.errors import SettingsError, WaylineError
from wayline.machine.home import home_dir


def register(dataset: Dataset) -> None:
    """A link to a file that has been moved, or that has another name by now, gives way."""
    require_own_name(dataset)
    link = _folder() / f"{dataset.name}.yaml"
    if link.resolve() == dataset.file or dataset.file.parent == _folder().resolve():
        return
    if link.exists() and not link.is_symlink():
        raise SettingsError(f"{link} is in the way of the dataset {dataset.name}. Rename that file.")
    _folder().mkdir(parents=True, exist_ok=True)
    draft = link.with_name(f".{link.name}.{os.getpid()}")
    draft.symlink_to(dataset.file)
    draft.replace(link)


def require_own_name(dataset: Dataset, others: Iterable[Path] = ()) -> None:
    """The name decides whose dates and DAG a command changes, so no two files may have one.

    `others` are files to look at besides those that have a DAG.
    """
    for path in [*_files(_folder()), *others]:
        if _name_in(path) == dataset.name and not path.samefile(dataset.file):
            raise SettingsError(
                f"{path.resolve()} already has the name {dataset.name}. Give {dataset.file} another name. If it is "
                "meant to take that file's place, move or delete that file."
            )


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
    found: dict[str, dict[Path, Dataset]] = defaultdict(dict)
    problems = []
    for path in _files(folder):
        try:
            dataset = load_dataset(path, Fetching.NEVER)
            found[dataset.name][dataset.file] = dataset
        except WaylineError as error:
            problems.append(f"No DAG for {path}: {error}")
    for name, files in found.items():
        # The file that `run` has linked was there first. Among any others, nothing tells.
        first = link.resolve() if (link := folder / f"{name}.yaml").is_symlink() else None
        if len(files) > 1:
            told = f"{' and '.join(map(str, files))} have the same name, {name}. Give each its own."
            problems += [f"No DAG for {file}: {told}" for file in files if file != first]
            found[name] = {file: dataset for file, dataset in files.items() if file == first}
    return [dataset for files in found.values() for dataset in files.values()], problems


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.y*ml"))


def _name_in(path: Path) -> str | None:
    try:
        return str(read_yaml(path).get("name"))
    except WaylineError:
        return None


def _folder() -> Path:
    return home_dir() / "datasets"
