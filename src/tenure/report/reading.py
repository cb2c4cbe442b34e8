"""One pass over the events, for what a statement does not hold."""

from collections.abc import Callable, Iterable
from typing import Final

from tenure.model import events as ev
from tenure.model.pool import Pool
from tenure.model.time import Instant
from tenure.report.fabric import Fabrics
from tenure.report.story import Line, Stories, site_news

MOST_NEWS: Final = 500


class Reading:
    """The stories of the jobs that are `wanted`, each pooled GPU's history, and what befell the pool."""

    def __init__(self, pool: Pool, wanted: Callable[[str], bool]) -> None:
        self.stories = Stories(wanted)
        self.fabrics = Fabrics(pool)
        self.news: list[Line] = []
        self.news_left_out = 0
        self.outages: list[tuple[str, Instant, Instant | None]] = []
        """A host, when it went down, and when it came back."""
        self._down: dict[str, int] = {}

    def read(self, events: Iterable[ev.Event]) -> None:
        for number, event in enumerate(events):
            self.add(number, event)

    def add(self, number: int, event: ev.Event) -> None:
        self.stories.add(number, event)
        self.fabrics.add(number, event)
        if hasattr(event, "job") or isinstance(event, ev.JobSubmitted) or not (text := site_news(event)):
            return
        if len(self.news) < MOST_NEWS:
            self.news.append(Line(number, event.at, text))
        else:
            self.news_left_out += 1
        if isinstance(event, ev.HostChanged):
            self._follow_host(event)

    def _follow_host(self, event: ev.HostChanged) -> None:
        if event.up and event.host in self._down:
            index = self._down.pop(event.host)
            self.outages[index] = (event.host, self.outages[index][1], event.at)
        elif not event.up and event.host not in self._down:
            self._down[event.host] = len(self.outages)
            self.outages.append((event.host, event.at, None))
