from contextlib import suppress

import pytest

from tests.reports.browser import browser_page
from wayline.errors import WaylineError
from wayline.reports.steps import report as report_step
from wayline.runs import ledger


@pytest.fixture(scope="package")
def reported(pipeline):
    """Performs a dataset's steps and then its report, as the DAG does however the steps end. Returns the run's id."""

    def run(file, *dates, **options):
        with suppress(WaylineError):
            pipeline.steps(file, *dates, **options)
        [(run_id,)] = pipeline.rows("SELECT run_id FROM runs ORDER BY started_at DESC LIMIT 1")
        ledger.look_back(run_id, "report", report_step)
        return run_id

    return run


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
