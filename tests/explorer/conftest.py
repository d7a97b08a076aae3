import pytest
from playwright.sync_api import expect

import qa_lib as qa
from tests.explorer.chromium import MISSING, chromium, executable
from tests.needs import need

PATIENCE = 120_000  # milliseconds; only a failure on a busy machine waits this long


# For a module, not the session: Playwright's event loop must be gone before other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    need(executable(), MISSING)
    expect.set_options(timeout=PATIENCE)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1100, "height": 900}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def show(page, tmp_path):
    """Saves an explorer and opens the file."""

    def show(*arguments, **settings):
        page.goto(qa.explore(*arguments, **settings).save(tmp_path / "errors.html").as_uri())
        page.wait_for_selector(".qa-explorer")
        return page

    return show
