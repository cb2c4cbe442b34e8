"""Counts a model's calls and its refusals, so that the ledger hears of both a few times a minute at most."""

from collections.abc import Callable
from math import ceil
from typing import Final

from msgspec.structs import replace

from tenure.model import events as e
from tenure.model.events.rails import CallsCounted, ModelRefused
from tenure.model.time import MINUTE, Duration, Instant
from tenure.service.rails.register import Model

_BLOCKS: Final = 4
"""A minute's calls are recorded ahead in this many parts. A new leader takes each part as used up."""


class Meter:
    def __init__(self, note: Callable[[e.Event], None]) -> None:
        self._note = note
        self._made: dict[str, int] = {}
        self._repeats: dict[tuple[str, str, str], ModelRefused] = {}
        """Each is dated when its kind was last recorded, and counts those since. Oldest first."""

    def take(self, model: Model, now: Instant) -> Duration:
        """Counts a call. If there is none left, how long it is until there is."""
        name, cap, fresh = model.set.model, model.set.rails.calls_a_minute, now >= model.minute + MINUTE
        made = 0 if fresh else self._made.get(name, model.calls)
        if made >= cap:
            return model.minute + MINUTE - now
        if fresh or made >= model.calls:
            ahead = min(cap, made + ceil(cap / _BLOCKS))
            self._note(CallsCounted(now, name, now if fresh else model.minute, ahead))
        self._made[name] = made + 1
        return 0

    def refuse(self, refused: ModelRefused) -> None:
        kind = refused.model, refused.rail, refused.action
        if earlier := self._repeats.get(kind):
            self._repeats[kind] = replace(earlier, detail=refused.detail, count=earlier.count + 1)
        else:
            self._repeats[kind] = replace(refused, count=0)
            self._note(refused)

    def unrecorded(self, model: str) -> int:
        return sum(each.count for each in self._repeats.values() if each.model == model)

    def tick(self, now: Instant) -> None:
        while self._repeats and next(iter(self._repeats.values())).at + MINUTE <= now:
            if (repeats := self._repeats.pop(next(iter(self._repeats)))).count:
                self._note(replace(repeats, at=now))
