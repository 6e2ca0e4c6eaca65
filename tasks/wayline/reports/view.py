"""A report that is yet to be made, as a page or as a file of the rows behind one of its parts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from wayline.database.connection import Connection
from wayline.database.selection import Selection
from wayline.errors import InputError
from wayline.reports.day import Figure, Picture
from wayline.reports.downloads import Rows, selection_of
from wayline.reports.links import Address, slug
from wayline.reports.rendering import render
from wayline.reports.span import Finding


@dataclass(frozen=True)
class View:
    """It holds a transaction open, and serves once."""

    database: Connection
    template: str
    name: str
    """What it is about, for the names of files."""
    zone: str
    parts: Iterable[Finding | Figure | Picture]
    values: Mapping[str, Any]
    tables: Mapping[str, Rows] = field(default_factory=dict)
    """Those that the template draws itself."""

    def page(self, here: Address | None = None, **more: Any) -> str:
        parts = list(self.parts)
        figures, findings = ([part for part in parts if isinstance(part, kind)] for kind in (Figure, Finding))
        own = {"figures": figures, "findings": findings, "pictures": dict(_pictures(parts)), "here": here}
        return render(self.template, **{**self.values, **own, **more})

    def selection(self, part: str, with_geometry: bool) -> Selection:
        """The parts after this one are not made."""
        rows = self.tables.get(part) or next(
            (own.all_rows for name, own in _pictures(self.parts) if name == part), None
        )
        if not rows:
            raise InputError("This page has no such table, or no longer has. Open the page again.")
        self.database.execute("SELECT set_config('timezone', %s, true)", [self.zone])
        return selection_of(self.database, part, rows, with_geometry)


def _pictures(parts: Iterable[object]) -> Iterator[tuple[str, Picture]]:
    """Each with its name in addresses."""
    seen = Counter[str]()
    for part in parts:
        if isinstance(part, Picture):
            seen[name := slug(part.title) or "table"] += 1
            yield name + f"-{seen[name]}" * (seen[name] > 1), part
