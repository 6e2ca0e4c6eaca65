"""Headless Chromium, and a look at what a report drew."""

import shutil
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

PATIENCE_MS = 600_000
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def browser_page(**options):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1500, "height": 1000}, reduced_motion="reduce", **options)
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


def drawn(frame):
    """Wait for each chart of a page or frame, and return the titles of all its pictures."""
    for chart in frame.locator("[role=figure]").all():
        chart.locator("canvas").first.wait_for(state="attached")
    return frame.locator(".picture h2").all_inner_texts()


def table(page, title):
    section = page.locator("section", has=page.get_by_role("heading", name=title, exact=True))
    header, *rows = section.locator("tr").evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.innerText))")
    return pd.DataFrame(rows, columns=header)
