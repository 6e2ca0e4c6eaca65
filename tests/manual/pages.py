"""The manual's pages, and the blocks of code in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.shared_data import ROOT

PAGES = [
    *(page for group in ("first-steps", "reference", "tasks") for page in sorted((ROOT / "docs" / group).glob("*.md"))),
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
]
FENCED = re.compile(r"^(<!-- needs .*? -->\n)? *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: Path
    language: str
    text: str
    needs_outside_service: bool

    @property
    def is_for_developers(self):
        return self.text.startswith(("./wayline test", "./wayline bench"))


BLOCKS = [
    Block(page, language, textwrap.dedent(text), bool(needs))
    for page in PAGES
    for needs, language, text in FENCED.findall(page.read_text())
]


def prose(page):
    return FENCED.sub("", page.read_text())
