"""Where each run lies on the timeline: a lane for each host, with a row for each of its GPUs.

Rows are for drawing only. An audited history does not say which GPU a run held, so a run takes the first rows
that are free, and its story names the real ones.
"""

from collections.abc import Iterable
from heapq import heappop, heappush
from typing import TypeAlias

from tenure.model.pool import Pool
from tenure.model.statement import Run
from tenure.model.time import Instant, or_forever

Band: TypeAlias = tuple[int, int, int]
"""A lane, a first row, and how many rows."""


class Lanes:
    def __init__(self, pool: Pool) -> None:
        hosts = sorted(pool.hosts, key=lambda host: tuple(host.topology.values()))
        self.index = {host.name: lane for lane, host in enumerate(hosts)}
        self.rows = [max(1, sum(map(len, host.devices().values())) or host.gpus) for host in hosts]
        self.domains = ["/".join(host.topology.values()) for host in hosts]
        self._taken = [0] * len(hosts)
        """For each lane, a bit for each row."""
        self._leaving: list[tuple[Instant, list[Band]]] = []

    def seat(self, run: Run, before: Iterable[Band] = ()) -> list[Band]:
        """Give it runs in order of start. A run keeps the rows that its job had `before`, if it can."""
        while self._leaving and self._leaving[0][0] <= run.start:
            for lane, row, rows in heappop(self._leaving)[1]:
                self._taken[lane] &= ~_bits(row, rows)
        had = {lane: row for lane, row, _ in before}
        bands = []
        for host, held in run.hosts.items():
            lane = self._lane(host)
            bands += self._take(lane, held, had.get(lane, 0))
        heappush(self._leaving, (or_forever(run.end), bands))
        return bands

    def _lane(self, host: str) -> int:
        if host not in self.index:
            self.index[host] = len(self.rows)
            self.rows.append(1)
            self.domains.append("")
            self._taken.append(0)
        return self.index[host]

    def _take(self, lane: int, wanted: int, preferred: int) -> list[Band]:
        taken, last = self._taken[lane], self.rows[lane] - wanted
        for row in (min(preferred, max(last, 0)), *range(last + 1)):
            if not taken & _bits(row, wanted):
                return [self._occupy(lane, row, wanted)]
        bands, row = [], 0
        while wanted:
            rows = 0
            while rows < wanted and not taken >> row + rows & 1:
                rows += 1
            if rows:
                bands.append(self._occupy(lane, row, rows))
            row, wanted = row + rows + 1, wanted - rows
        return bands

    def _occupy(self, lane: int, row: int, rows: int) -> Band:
        self._taken[lane] |= _bits(row, rows)
        self.rows[lane] = max(self.rows[lane], row + rows)
        return lane, row, rows


def _bits(row: int, rows: int) -> int:
    return (1 << rows) - 1 << row
