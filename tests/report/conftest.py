import pytest
from report_checks import program


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)
