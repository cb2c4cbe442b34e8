"""Opens pages in Chromium. A test fails if its page logs an error or asks for anything but itself."""

import pytest
from playwright.sync_api import sync_playwright

from tests.servers.need import need


@pytest.fixture(scope="module")
def chromium():
    path = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium, tmp_path):
    troubles, pages = [], []

    def open_page(html, width=1280, **options):
        file = tmp_path / f"{len(pages)}.html"
        file.write_text(html, encoding="utf-8")
        page = chromium.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        pages.append(page)
        page.on("pageerror", troubles.append)
        page.on("console", troubles.append)
        page.on("dialog", troubles.append)
        page.on("request", lambda request: request.url == file.as_uri() or troubles.append(request.url))
        page.goto(file.as_uri())
        if 'id="data"' in html and options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not troubles
