"""What a person does in the console."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PATIENCE_MS = 90_000


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("navigation").wait_for()


def settled(page):
    expect(page.locator("main .loading")).to_have_count(0)
    return page.locator("main")


def menu(page):
    return page.get_by_role("navigation").get_by_role("link")


def turn_to(page, title):
    link = menu(page).filter(has_text=title).first
    link.click()
    expect(link).to_have_attribute("aria-current", "page")
    return settled(page)


def visit(page, address):
    """Once the page has turned, which happens only after the address has changed."""
    page.evaluate(
        """(hash) => new Promise((resolve) => {
            if (location.hash === hash) return resolve();
            addEventListener("hashchange", () => resolve(), { once: true });
            location.hash = hash;
        })""",
        f"#/{address}",
    )
    return settled(page)


def press(within, words):
    within.get_by_role("button", name=words, exact=True).click()


def fill(within, values):
    for label, value in values.items():
        within.get_by_label(label, exact=True).fill(value)


def confirm(page, opener, words, values=None):
    """Opens a dialog, fills it in and confirms it."""
    press(page, opener)
    dialog = page.get_by_role("dialog")
    fill(dialog, values or {})
    press(dialog, words)
    expect(dialog).to_have_count(0)


def download(page, words, folder):
    with page.expect_download() as begun:
        page.get_by_role("link", name=words, exact=True).click()
    path = folder / begun.value.suggested_filename
    begun.value.save_as(path)
    return path


def barriers(page):
    """All that axe-core finds, however slight, and any need to scroll sideways."""
    found = [
        f"{each['id']} ({each['impact']}): {each['nodes'][0]['html'][:200]}"
        for each in Axe().run(page).response["violations"]
    ]
    too_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return found + ["wider than the window"] * too_wide
