"""Who has to leave a bin: lowest priority, least work lost, and nobody who need not."""

from typing import Final, NamedTuple

from tenure.allocator.bins import Bin
from tenure.allocator.capacity import Capacity
from tenure.allocator.records import Hold, Phase, Pledge
from tenure.model.time import FOREVER, Instant
from tenure.terms.amount import Amount

Harm = tuple[tuple[int, int], int, int]
"""The highest priority among the victims, the work that they lose, and their number."""

HARMLESS: Final[Harm] = ((-FOREVER, 0), 0, 0)


class Clearing(NamedTuple):
    victims: list[Hold]
    free_at: Instant


def harm(victims: list[Hold], now: Instant, workers: int = 1) -> Harm:
    """Where one of several `workers` is being placed, a victim on several hosts may serve the others too."""
    if not victims:
        return HARMLESS
    lost = sum(each.want.size * (now - each.saved) // min(workers, len(each.shares)) for each in victims)
    return max(each.want.rank for each in victims), lost, len(victims)


def _dearest_first(holds: list[Hold], now: Instant) -> list[Hold]:
    return sorted(
        holds, key=lambda h: (h.want.rank, h.want.size * (now - h.saved), -h.ticket.order), reverse=True
    )


def _can_go(hold: Hold, claim: Hold | None, horizon: Instant, now: Instant) -> bool:
    may = not hold.pledge and hold.gone_at == FOREVER and (not claim or claim.outranks(hold))
    return may and hold.free_if_warned(now) <= horizon


def clearing(
    bin: Bin, claim: Hold, more: Amount, horizon: Instant, now: Instant, keep: frozenset[Hold] = frozenset()
) -> Clearing | None:
    """What it takes to fit more of a claim in a bin by the horizon, without regard to unused blocks."""
    load = more + sum(a for other, a in bin.claims.items() if other.firm or not claim.outranks(other))
    leaving: list[Hold] = []
    candidates: list[Hold] = []
    for hold, amount in bin.holds.items():
        leaves_at = hold.leaves_at()
        if hold in keep:
            load += amount
        elif _can_go(hold, claim, horizon, now):
            (leaving if leaves_at <= hold.free_if_warned(now) else candidates).append(hold)
        elif leaves_at <= horizon and (claim.firm or hold.gone_at < FOREVER):
            # Without a promise to keep, waiting out a limit is the business of earmarks, which warn nobody.
            leaving.append(hold)
        else:
            load += amount
    if not bin.holds_up(load):
        return None
    victims, free_at = [], now
    for hold in _dearest_first(candidates, now) + sorted(leaving, key=Hold.leaves_at, reverse=True):
        if bin.holds_up(load + bin.holds[hold]):
            load += bin.holds[hold]
        elif hold in leaving:
            free_at = max(free_at, hold.leaves_at())
        else:
            victims.append(hold)
            free_at = max(free_at, hold.free_if_warned(now))
    return Clearing(victims, free_at)


def doom(capacity: Capacity, victims: list[Hold]) -> None:
    for hold in victims:
        capacity.journal.set(hold, "gone_at", hold.free_if_warned(capacity.now))


def ease(
    capacity: Capacity, bin: Bin, claim: Hold | None, for_: Pledge | None, horizon: Instant
) -> list[Hold] | None:
    """Dooms the fewest holds that take a strain off a bin. On failure, the caller undoes what was tried."""
    now = capacity.now
    candidates = [each for each in bin.holds if _can_go(each, claim, horizon, now)]
    doom(capacity, candidates)
    earliest = claim.starts if claim else now
    if claim:
        leaving = (each.leaves_at() for each in bin.holds if claim.firm or each.gone_at < FOREVER)
        claim.starts = max([earliest, *(at for at in leaving if at <= horizon)])
    if bin.strained(now, claim, for_):
        if claim:
            claim.starts = earliest
        return None
    victims = []
    for hold in _dearest_first(candidates, now):
        gone_at, hold.gone_at = hold.gone_at, FOREVER
        if bin.strained(now, claim, for_):
            hold.gone_at = gone_at
            victims.append(hold)
    if claim:
        later = (each.leaves_at() for each in bin.holds)
        for starts in sorted({earliest, *(at for at in later if earliest < at <= claim.starts)}):
            claim.starts = starts
            if not bin.strained(now, claim, for_):
                break
    return victims


def reprieve(hold: Hold, now: Instant) -> bool:
    """Lets a hold stay that was chosen to go and has had no notice, if nothing depends on its going."""
    if hold.phase is Phase.COOLING or counting_on(hold, now):
        return False
    gone_at, hold.gone_at = hold.gone_at, FOREVER
    if any(bin.strained(now, hold) for bin in hold.amounts):
        hold.gone_at = gone_at
        return False
    return True


def counting_on(hold: Hold, now: Instant) -> list[Hold]:
    """The claims that would have no room if a hold that was chosen to go stayed."""
    gone_at, hold.gone_at = hold.gone_at, FOREVER
    claims = [claim for bin in hold.amounts for claim in bin.claims if bin.strained(now, claim)]
    hold.gone_at = gone_at
    return list(dict.fromkeys(claims))
