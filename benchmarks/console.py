"""The console in Chromium: `python benchmarks/console.py [GPUS [JOBS]]`, by default 10,000 and 50,000.

The server is that of views.py: the real one, on an emulated pool whose runs start no process. The overview is
usable once all of its views are drawn and painted. Each load has an empty cache, and is timed from its first
request. Jobs keep arriving meanwhile, so no load finds the server's views already made.
"""

import shutil
import sys
import threading
import time
from contextlib import contextmanager
from statistics import median

from playwright.sync_api import sync_playwright
from views import serving

TARGET_S = 2
LOADS = 5
PAGES = ("map", "jobs", "queue", "timeline", "calendar", "prerequisites", "usage", "invoice")
# Resolves, with the time since the first request, on the frame after the one in which the page is whole.
DRAWN = """() => new Promise((resolve) => {
    const look = () => {
        const whole = document.querySelector("nav") && !document.querySelector("main .loading");
        requestAnimationFrame(whole ? () => resolve(performance.now()) : look);
    };
    setTimeout(look);
})"""
TURN = """(name) => new Promise((resolve) => {
    const began = performance.now();
    addEventListener("hashchange", () => resolve(began), { once: true });
    location.hash = `#/${name}`;
})"""


@contextmanager
def arrivals(http):
    def submit():
        while not over.wait(0.2):
            http.post("tenants/t1/jobs", json={"class": "burst", "gpus": 1, "command": ["true"]})

    over, thread = threading.Event(), threading.Thread(target=submit)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def signed_in(browser, http):
    context = browser.new_context()
    token = {"Authorization": http.headers["Authorization"]}
    context.request.post(f"{http.base_url}session", headers=token, fail_on_status_code=True)
    return context.new_page()


def drawn(page):
    at = page.evaluate(DRAWN)
    if page.locator("main [role=alert]").count():
        sys.exit(page.locator("main [role=alert]").first.inner_text())
    return at


def load_overview(page, http):
    page.goto(str(http.base_url.join("/console/")), wait_until="commit")
    return drawn(page) / 1000


def watch(page, seconds=10):
    """How much of its time the browser's main thread spends on a page that is left open."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.wait_for_timeout(seconds * 1000)
    used = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
    return f"{used['TaskDuration'] / seconds:.1%} of a core, {used['JSHeapUsedSize'] / 2**20:.0f} MiB of heap"


def main(gpus=10_000, jobs=50_000):
    with serving(gpus, jobs) as (http, _), sync_playwright() as playwright, arrivals(http):
        print(
            f"Emulated: {gpus:,} GPUs; {http.get('overview').json()['jobs']}; up to 5 more arrive a second."
        )
        browser, loads = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(LOADS):
            time.sleep(3)
            with (page := signed_in(browser, http)).context:
                loads.append(load_overview(page, http))
        met = "met" if max(loads) <= TARGET_S else "MISSED"
        print(f"overview: median {median(loads):.2f} s, slowest {max(loads):.2f} s; {TARGET_S} s is {met}")

        load_overview(page := signed_in(browser, http), http)
        print(f"left open: {watch(page)}")
        for name in PAGES:
            began = page.evaluate(TURN, name)
            took, elements = drawn(page) - began, page.locator("*").count()
            print(f"{name:14}{took / 1000:6.2f} s{elements:7,} elements")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
