"""A dataset file in the making, with what is known about each of its settings."""

import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import yaml

from wayline.datasets.files import PLACEHOLDER
from wayline.datasets.urls import is_url

_WIDTH = 110
_ORDER = ("name", "kind", "timezone", "source", "gtfs", "streets", "roads", "fleet", "zones", "tiles")


class Basis(Enum):
    FOUND = "Found"
    GUESSED = "Guessed"
    WARNING = "Check"
    OPEN = "To fill in"


@dataclass(frozen=True)
class Finding:
    basis: Basis
    topic: str
    text: str


@dataclass(frozen=True)
class _Setting:
    value: Any
    comment: str
    active: bool = True


@dataclass
class Draft:
    """Keys are dotted, as in `source.columns.lat`. `file` is where it will be written."""

    file: Path
    findings: list[Finding] = field(default_factory=list)
    _settings: dict[str, _Setting] = field(default_factory=dict)

    def note(self, topic: str, text: str, basis: Basis = Basis.FOUND) -> None:
        self.findings.append(Finding(basis, topic, text))

    def set(self, key: str, value: Any, comment: str = "") -> None:
        self._settings[key] = _Setting(value, comment)

    def guess(self, key: str, value: Any, why: str, shown: str | None = None) -> None:
        self.set(key, value, f"Guessed: {why}")
        self.note(key, f"{shown or _inline(value)}: {why}", Basis.GUESSED)

    def ask(self, key: str, what: str) -> None:
        self.set(key, PLACEHOLDER, f"To fill in: {what}")
        self.note(key, what, Basis.OPEN)

    def offer(self, key: str, example: Any, comment: str) -> None:
        """A setting that is written as a comment, unless it has a value already."""
        self._settings.setdefault(key, _Setting(example, comment, active=False))

    def location(self, path: str) -> str:
        """A path as the dataset file should give it: relative if it is near."""
        if is_url(path):
            return path
        relative = os.path.relpath(Path(path).parent.resolve() / Path(path).name, self.file.parent)
        if relative.startswith("../../../"):
            return os.path.normpath(self.file.parent / relative)
        return f"./{relative}" if relative.startswith("~") else relative

    def text(self) -> str:
        def place(key: str) -> tuple[int, bool]:
            top = key.partition(".")[0]
            return _ORDER.index(top) if top in _ORDER else len(_ORDER), key != f"{top}.path"

        tree: dict[str, Any] = {}
        for key in sorted(self._settings, key=place):
            *sections, leaf = key.split(".")
            branch = tree
            for section in sections:
                branch = branch.setdefault(section, {})
            branch[leaf] = self._settings[key]
        found = [f"{item.topic}: {item.text}" for item in self.findings if item.basis in {Basis.FOUND, Basis.WARNING}]
        heading = [
            line for text in ["Written by `wayline init`, which found:", *found] for line in _comment(text, "", "  ")
        ]
        return "\n".join([*heading, "", *_lines(tree, "")]) + "\n"


def _lines(tree: dict[str, Any], indent: str) -> Iterator[str]:
    for key, entry in tree.items():
        if isinstance(entry, dict):
            yield f"{indent}{key}:"
            yield from _lines(entry, indent + "  ")
            continue
        yield from _comment(entry.comment, indent)
        start = indent if entry.active else f"{indent}# "
        if isinstance(entry.value, list):
            yield from [f"{start}{key}:", *(f"{start}  - {_inline(item)}" for item in entry.value)]
        else:
            yield f"{start}{key}: {_inline(entry.value)}"


def printable(text: str) -> str:
    """Text from a user's file can neither end a comment nor steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _comment(text: str, indent: str, hanging: str = "") -> list[str]:
    lines = textwrap.wrap(printable(text), _WIDTH, subsequent_indent=hanging, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_inline(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if re.fullmatch(r"[A-Za-z./][\w./*-]+", value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=1 << 20).strip()
