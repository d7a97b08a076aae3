import pytest
from playwright.sync_api import expect

import qa_lib as qa
from tests.explorer import chromium, firefox
from tests.needs import need

PATIENCE = 120_000  # milliseconds; only a failure on a busy machine waits this long


# For a module, not the session: Playwright's event loop must be gone before other tests start theirs.
@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request):
    kind = {"chromium": chromium, "firefox": firefox}[request.param]
    need(kind.executable(), kind.MISSING)
    expect.set_options(timeout=PATIENCE)
    with getattr(kind, request.param)() as browser:
        yield browser


@pytest.fixture
def page(browser):
    context, errors = browser.new_context(viewport={"width": 1100, "height": 900}), []
    context.set_default_timeout(PATIENCE)
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    context.close()
    assert not errors


@pytest.fixture
def show(page, tmp_path):
    """Saves an explorer, or one made of these arguments, and opens the file."""

    def show(first, *arguments, **settings):
        explorer = qa.explore(first, *arguments, **settings) if arguments else first
        page.goto(explorer.save(tmp_path / "errors.html").as_uri())
        page.wait_for_selector(".qa-explorer")
        return page

    return show
