"""Opens the console in Chromium. A test fails if a page logs anything, or asks anything of another server."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.browsing import PATIENCE_MS, sign_in
from tests.console.desk import aside
from tests.server.live import api_over
from tests.servers.need import need
from tests.service.harness import TERMS, serving


@pytest.fixture(scope="module")
def chromium():
    path = need("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
    expect.set_options(timeout=5000)


@pytest.fixture
def browse(chromium):
    """Each call is another person's browser. With `refusals`, the server is expected to say no to it."""
    troubles, contexts = [], []

    def open_console(url, token=None, *, width=1280, refusals=False, **options):
        def logged(message):
            if not (refusals and message.text.startswith("Failed to load resource")):
                troubles.append(f"{message.text} at {message.location['url']}")

        contexts.append(chromium.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", logged)
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("request", lambda request: request.url.startswith(f"{url}/") or troubles.append(request.url))
        page.goto(url)
        if token:
            sign_in(page, token)
        return page

    yield open_console
    for context in contexts:
        context.close()
    assert not troubles


@pytest.fixture
def terms():
    return TERMS


@pytest.fixture
def api(tmp_path, terms):
    """A server where only the test acts. Ask for it before `browse`, so that it outlasts the pages."""
    stack = ExitStack()
    try:
        yield stack.enter_context(api_over(stack.enter_context(serving(tmp_path, terms))))
    finally:
        aside(stack.close)
