"""Names that lead to their own views, and the addresses of a dataset's pages in Airflow's UI.

A kind puts a route, a stop or a scenario in a sentence or a table with `named`. The page makes that a link, and
everything else takes the name alone.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self
from urllib.parse import urlencode

from markupsafe import Markup, escape

# Unicode keeps these three characters for annotating text within a program.
MARKS = "\ufff9\ufffa\ufffb"
NAMED = re.compile(f"\ufff9([^{MARKS}]*)\ufffa(route|stop|scenario):([^{MARKS}]*)\ufffb")
MARKED_UP = re.compile(rf"{NAMED.pattern}|(?<![\w/-])(\d{{4}}-\d\d-\d\d)(?![\w/-]|\.\w)|`([^`\n]+)`")
LINK = Markup('<a href="{}" class="{}">{}</a>')
OF_DATES = ("from", "to", "against", "against_from", "against_to", "day_type")


def named(noun: str, key: str, name: str) -> str:
    """`noun` is route, stop or scenario, and `key` its id."""
    return name if set(MARKS) & set(key + name) else f"\ufff9{name}\ufffa{noun}:{key}\ufffb"


def plain(text: str) -> str:
    return NAMED.sub(r"\1", text)


def slug(text: str) -> str:
    """For an address, a file or a column."""
    return re.sub(r"[\W_]+", "_", plain(text).lower()).strip("_")[:80]


def file_name(*subjects: str) -> str:
    """Without its ending. Dates keep their hyphens."""
    return "_".join(
        re.sub(r"[^\w-]+", "_", plain(own)).strip("_").encode()[:120].decode(errors="ignore") for own in subjects
    )


@dataclass(frozen=True)
class Address:
    """Relative to the dataset's page, so that it holds wherever Airflow is mounted. A report in a file has none."""

    path: str
    query: Mapping[str, Sequence[str]] = field(default_factory=dict)
    may_edit: bool = False
    """Whether the reader may edit the dataset's DAG, and so see individuals."""

    def __str__(self) -> str:
        return f"{self.path}?{urlencode(self.query, doseq=True)}".removesuffix("?")

    def value(self, name: str) -> str:
        return next(iter(self.query.get(name, ())), "")

    def where(self, **changes: object) -> Self:
        """None takes a parameter away."""
        query = {**self.query, **{name: [] if own is None else [str(own)] for name, own in changes.items()}}
        return replace(self, query={name: own for name, own in query.items() if own})

    def on_its_dates(self, path: str) -> "Address":
        """Another view of the dates that this one shows."""
        dates = {name: self.query[name] for name in OF_DATES if name in self.query}
        return Address(path, dates or {"from": [self.path], "to": [self.path]})

    def keeping(self, other: "Address", name: str) -> Self:
        return replace(self, query={**self.query, name: other.query.get(name, ())})

    def of(self, noun: str, key: str) -> "Address":
        return self.where(scenario=key) if noun == "scenario" else self.on_its_dates("range").where(**{noun: key})


def linked(text: str, here: Address | None, days: Mapping[date, str]) -> Markup:
    """With links for its names and for those of its dates that `days` has, and `code` as code."""
    targets, found, end = {str(day): link for day, link in days.items()}, [], 0
    for match in MARKED_UP.finditer(text):
        name, noun, key, day, code = match.groups()
        target = targets.get(day) or (here and noun and str(here.of(noun, key)))
        words = Markup("<code>{}</code>").format(plain(code)) if code else escape(day or name)
        found += [
            escape(text[end : match.start()]),
            LINK.format(target, "date" if day else noun, words) if target else words,
        ]
        end = match.end()
    return Markup().join([*found, text[end:]])
