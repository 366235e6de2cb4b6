import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


def _opener(browser):
    """Opens a page from disk. The test fails if it reports an error, or loads anything outside its folder."""
    context, problems = browser.new_context(offline=True, viewport={"width": 1280, "height": 720}), []

    def opened(path):
        own = ("data:", path.parent.as_uri())
        page = context.new_page()
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        # A picture that is left before it has loaded is aborted.
        page.on("requestfailed", lambda request: "ABORTED" in request.failure or problems.append(request))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto(path.as_uri())
        return page

    yield opened
    assert not problems
    context.close()


open_page = pytest.fixture(_opener, name="open_page")
open_shared_page = pytest.fixture(_opener, name="open_shared_page", scope="module")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "report":
            item.add_marker(pytest.mark.xdist_group("report"))  # one worker, so that each page is made once
