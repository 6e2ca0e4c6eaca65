import pytest

from tests.reports.browser import browser_page


@pytest.fixture(scope="package")
def reported(pipeline):
    return pipeline.reported


@pytest.fixture(scope="module")
def page():
    """A browser without a network, which no page may try to use. Nor may a page's script fail."""
    with browser_page(offline=True) as page:
        faults = []
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        yield page
        assert not faults
