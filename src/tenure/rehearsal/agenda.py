"""The simulated world's clock, and what it has to tell the engine."""

from typing import Final

from tenure.allocator.timers import Timers
from tenure.engine.messages import Observation
from tenure.model.time import Instant

MISHAP: Final = 1
"""The turn of faults and of people, who act after the applications of the same instant."""


class Agenda(Timers):
    def __init__(self, now: Instant) -> None:
        super().__init__()
        self.now = now
        self.news: list[Observation] = []
