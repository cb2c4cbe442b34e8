"""The service's desk, for a thread in which Playwright already runs an event loop."""

from concurrent.futures import ThreadPoolExecutor

from tests.service import harness


def aside(work, *arguments):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work, *arguments).result()


class Desk(harness.Desk):
    def __getattr__(self, name):
        method = super().__getattr__(name)
        return lambda *arguments: aside(method, *arguments)
