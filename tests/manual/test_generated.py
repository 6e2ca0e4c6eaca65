"""The generated pages are those of today's code."""

import pytest

from tests.manual.generated import settings_page, steps_page
from tests.shared_data import ROOT

PAGES = {
    "settings": lambda pipeline: settings_page(),
    "steps": lambda pipeline: steps_page(),
    "data-dictionary": lambda pipeline: pipeline.command("dictionary").stdout,
}


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_up_to_date(pipeline, request, name):
    page, text = ROOT / "docs/reference" / f"{name}.md", PAGES[name](pipeline)
    assert text.count("\n|") > 50
    if request.config.getoption("--write-docs"):
        page.write_text(text)
    assert page.read_text() == text, "run ./wayline test tests/manual/test_generated.py --write-docs"
