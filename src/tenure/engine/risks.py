"""Promises that will be broken unless something changes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tenure.allocator.allocator import Allocator
from tenure.allocator.layout import blocks_of
from tenure.engine.state import State
from tenure.model.time import FOREVER, format_instant


class Risk(NamedTuple):
    tenant: str
    job: str | None
    reservation: str | None
    cause: str
    short: int = 0
    """Of a reservation, the blocks that there is no room for."""

    def is_beyond(self, known: Iterable["Risk"]) -> bool:
        """Whether it is new, or worse than it was."""
        return not any(each[:3] == self[:3] and each.short >= self.short for each in known)


def risks(state: State, allocator: Allocator) -> list[Risk]:
    return [*reservations_at_risk(state, allocator), *_starts(state, allocator)]


def reservations_at_risk(state: State, allocator: Allocator) -> Iterator[Risk]:
    blocked = allocator.rounds.windows.blocked()
    taken = sum(sum(each.taken.values()) for each in state.limits.values())
    others = f", while {taken} of the pool's GPUs are unhealthy or held by pods that Tenure does not govern"
    others = others if taken else ""
    for pledge in allocator.booking.pledges:
        own = blocks_of(pledge).reservation
        if pledge.closes > state.now and pledge.homeless:
            cause = f"there is no room for {pledge.homeless} of its {own.blocks} blocks{others}"
            yield Risk(own.tenant, None, own.name, cause, pledge.homeless)
        elif pledge.closes > state.now and pledge in blocked:
            yield Risk(own.tenant, None, own.name, f"some of its GPUs cannot be cleared in time{others}")


def _starts(state: State, allocator: Allocator) -> Iterator[Risk]:
    for name, ticket in allocator.tickets.items():
        job, due, hold = state.jobs[name], ticket.entry and ticket.entry.due, ticket.hold
        deadline = state.deadline(name)
        if deadline < FOREVER and not (hold and max(state.now, hold.starts, hold.ready_by) <= deadline):
            cause = "has passed" if deadline < state.now else "cannot be met as things stand"
            reservation = due.blocks.reservation.name if due else None
            yield Risk(
                job.spec.tenant, name, reservation, f"its deadline, {format_instant(deadline)}, {cause}"
            )
