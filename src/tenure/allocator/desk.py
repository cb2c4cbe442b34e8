"""A hold's life: planned, claimed, granted, running, warned, gone. Everything that changes one is here."""

from collections.abc import Callable
from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.fairshare import FairShare
from tenure.allocator.planner import Planner
from tenure.allocator.records import Heed, Hold, HostSet, Orders, Phase, Pledge, Summons, Ticket, Want
from tenure.allocator.seating import Attempt
from tenure.allocator.timers import Timers
from tenure.allocator.victims import counting_on, reprieve
from tenure.model.events import Cause
from tenure.model.time import FOREVER, SECOND, Instant

EXIT_GRACE: Final = 30 * SECOND
"""How long a stopped run may linger before plans that count on its going are made again."""


def _summons_for(claim: Hold) -> Summons:
    return Summons(Cause.RECLAIM if claim.pledge else Cause.PRIORITY, claim.ticket.job.name, claim)


class Desk:
    def __init__(
        self, planner: Planner, fair: FairShare, orders: Orders, requeue: Callable[[Ticket], None]
    ) -> None:
        self.planner, self.fair, self.orders, self.requeue = planner, fair, orders, requeue
        self.seating, self.capacity, self.journal = planner.seating, planner.capacity, planner.journal
        self.hardware = self.seating.hardware
        self.timers = Timers()
        self.claims: dict[Hold, None] = {}
        self.freed: HostSet = 0
        """Where room may have appeared since waiting jobs were last tried."""
        self.to_review: dict[Hold, None] = {}
        """Claims in whose bins something has changed."""
        self.outside = self.reserved = 0
        """All that is held or claimed, outside reservations and under them, in `CARD` units."""
        self.not_on_loan = 0
        """The part of `outside` that belongs to classes that may not borrow."""

    def hold(self, ticket: Ticket, pledge: Pledge | None, phase: Phase, heed: Heed = Heed.ALL) -> Hold:
        want: Want = ticket.want if pledge or not ticket.outside else ticket.outside
        hold = Hold(ticket, want, pledge, phase, pledge is not None or ticket.deadline is not None, heed)
        if pledge:
            hold.reserved_until = pledge.closes
            hold.gone_at = min(FOREVER, pledge.closes + self.capacity.handover)
        self.stamp(hold, self.capacity.now)
        return hold

    def stamp(self, hold: Hold, starts: Instant) -> None:
        """Sets all that counts from a run's start."""
        hold.starts = hold.ready_by = hold.saved = starts
        if hold.want.limit < FOREVER:
            hold.expires = starts + hold.want.limit + self.capacity.handover
        if not hold.pledge and not hold.warned:
            hold.run_as(hold.want.terms, starts, self.capacity.handover)

    def still_safe(self, hold: Hold, starts: Instant) -> bool:
        """Dates a planned hold by when it can really start, and checks its loans again."""
        free_at = hold.starts
        self.stamp(hold, starts)
        if hold.phase is Phase.CLAIMED:
            hold.starts = free_at
        hold.revocable = starts > self.capacity.now and not hold.firm and hold.phase is not Phase.CLAIMED
        return not any(bin.strained(self.capacity.now, hold) for bin in hold.amounts)

    def commit(self, attempt: Attempt) -> None:
        """Carries out a plan."""
        hold = attempt.hold
        self.adopt(hold)
        for bin in hold.amounts:
            if bin.claims:
                self.to_review.update(dict.fromkeys(bin.claims))
        if hold.phase is not Phase.CLAIMED:
            self._grant(hold)
            return
        self.claims[hold] = None
        self.hardware.earmark(hold)
        for victim in attempt.victims:
            self.evict(victim, _summons_for(hold))
        self.timers.at(hold.starts, self._review_later, hold)

    def adopt(self, hold: Hold) -> None:
        self.journal.entries.clear()
        hold.ticket.hold = hold
        self.count(hold, 1)

    def count(self, hold: Hold, sign: int) -> None:
        account, size = self.fair.accounts[hold.ticket.job.tenant], sign * hold.want.size
        account.held += size
        if not (pledge := hold.pledge):
            account.borrowed += size
            self.outside += size
            if not hold.want.terms.sharing.borrow:
                self.not_on_loan += size
            return
        self.reserved += size
        pledge.gpus_held += sign * hold.want.gpus
        if sign > 0:
            pledge.holds[hold] = None
            if hold.phase is not Phase.RUNNING:
                pledge.pending[hold] = None
        else:
            del pledge.holds[hold]
            pledge.pending.pop(hold, None)
            pledge.departures += 1

    def _grant(self, hold: Hold) -> None:
        self.hardware.assign(hold)
        if self.hardware.cards and self.hardware.cards_of(hold):
            hold.phase = Phase.MOVING
        self.orders.grant(hold)

    def _review_later(self, claim: Hold) -> None:
        if claim in self.claims:
            self.to_review[claim] = None

    def review_claims(self) -> None:
        """Starts the claims that have room, the most pressing first, and drops those that never will."""
        while self.to_review:
            claims = sorted(
                self.to_review, key=lambda h: (not h.pledge, not h.firm, h.starts, h.ticket.order)
            )
            self.to_review.clear()
            for claim in claims:
                if claim in self.claims and not self._start(claim) and self._hopeless(claim):
                    ticket, now = claim.ticket, self.capacity.now
                    ticket.dropped = (now, ticket.dropped[1] + 1 if ticket.dropped[0] == now else 1)
                    self.withdraw(claim)
                    self.requeue(ticket)

    def _start(self, claim: Hold) -> bool:
        now, free_at = self.capacity.now, claim.starts
        if not all(bin.holds_up(bin.held + amount) for bin, amount in claim.amounts.items()):
            return False
        if any(share.pooled and claim.device not in bin.reach for bin, share in claim.shares.items()):
            return False
        if self.over_cap(claim):
            return False
        planned = claim.ready_by
        self.capacity.recast(claim, Phase.GRANTED, claim.pledge)
        if self.still_safe(claim, self.hardware.ready_at(claim, now)) or (claim.firm and now >= free_at):
            del self.claims[claim]
            self._grant(claim)
            return True
        self.capacity.recast(claim, Phase.CLAIMED, claim.pledge)
        self.stamp(claim, planned)
        claim.starts, claim.revocable = free_at, False
        return False

    def over_cap(self, claim: Hold) -> bool:
        """Its tenant's reservations may have filled up since it was made. A promise stands regardless."""
        return not claim.firm and self.fair.accounts[claim.ticket.job.tenant].cap_against(0) is not None

    def _hopeless(self, claim: Hold) -> bool:
        now = self.capacity.now
        if any(share.pooled and claim.device not in bin.reach for bin, share in claim.shares.items()):
            return True
        if (
            not claim.firm
            and now >= claim.starts
            and all(bin.holds_up(bin.held + a) for bin, a in claim.amounts.items())
        ):
            return True
        return any(
            bin.shuts_out(claim, now) if claim.firm else bin.strained(now, claim) for bin in claim.amounts
        )

    def withdraw(self, hold: Hold) -> None:
        """Takes a hold out of its bins at once."""
        self.note_freed(hold)
        if hold.phase is not Phase.COOLING:
            self.count(hold, -1)
            hold.ticket.hold = None
        self.claims.pop(hold, None)
        switches = self.hardware.switches_under(hold) if self.hardware.cards else ()
        self.hardware.vacate(hold)
        self.seating.unseat(hold)
        self.journal.entries.clear()
        for switch in switches:
            self.hardware.recount(switch)

    def note_freed(self, hold: Hold) -> None:
        for bin in hold.amounts:
            self.note_change(bin)

    def note_change(self, bin: Bin) -> None:
        self.freed |= 1 << bin.index if bin.host else self.capacity.on_fabric
        if bin.claims:
            self.to_review.update(dict.fromkeys(bin.claims))

    def vacate(self, hold: Hold) -> None:
        """A run is seen gone. Its GPUs are free after the handover."""
        if not self.capacity.handover:
            self.withdraw(hold)
            return
        self.count(hold, -1)
        hold.ticket.hold = None
        self.unpledge(hold, Phase.COOLING)
        hold.gone_at, hold.lead = self.capacity.now + self.capacity.handover, FOREVER
        self.note_freed(hold)
        self.timers.at(hold.gone_at, self.withdraw, hold, turn=-1)

    def unpledge(self, hold: Hold, phase: Phase) -> None:
        if hold.pledge and hold.pledge.laid_out:
            self.seating.layout.give_back(hold.pledge, hold)
            self.journal.entries.clear()
        self.capacity.recast(hold, phase, None)
        hold.reserved_until = -FOREVER

    def revoke(self, hold: Hold, reason: str) -> None:
        """Undoes a claim, or a grant whose job has not started."""
        granted = hold.phase is not Phase.CLAIMED
        self.withdraw(hold)
        if granted:
            self.orders.revoke(hold.ticket, reason)
        self.requeue(hold.ticket)

    def evict(self, victim: Hold, summons: Summons) -> None:
        """Sends off a hold that has been doomed: now, or as soon as its terms allow."""
        cause, claimant, _ = summons
        if victim.revocable:
            self.revoke(victim, f"its GPUs are needed for {claimant}")
        elif victim.phase is Phase.RUNNING and victim.warn_from <= self.capacity.now:
            self.warn(victim, self.capacity.now + victim.lead - self.capacity.handover, cause, claimant)
        else:
            victim.summons = summons
            if victim.phase is Phase.RUNNING:
                self.timers.at(victim.warn_from, self.serve_summons, victim)
        for bin in victim.amounts:
            self.capacity.stale[bin] = None

    def serve_summons(self, victim: Hold) -> None:
        if victim.phase is not Phase.RUNNING or victim.ticket.hold is not victim or not victim.summons:
            return
        summons, victim.summons, now = victim.summons, None, self.capacity.now
        if victim.warn_from <= now:
            summons = self._as_it_stands(summons, victim)
            if reprieve(victim, now):
                return
        victim.gone_at = victim.free_if_warned(now)
        self.evict(victim, summons)

    def _as_it_stands(self, summons: Summons, victim: Hold) -> Summons:
        """Its claim may be over, while another has come to count on the victim's going."""
        if not summons.claim or summons.claim in self.claims:
            return summons
        for heir in counting_on(victim, self.capacity.now):
            if self.planner.consent(heir.ticket.job, [victim.ticket.job]):
                return _summons_for(heir)
            self.revoke(heir, "it may not have that run warned")
        return summons if summons.claim.ticket.hold else Summons(summons.cause, None)

    def warn(self, hold: Hold, stop_at: Instant, cause: Cause, claimant: str | None) -> None:
        self.departs(hold, stop_at)
        self.orders.warn(hold.ticket, stop_at, cause, claimant)

    def departs(self, hold: Hold, stop_at: Instant) -> None:
        """Notes that a run will be stopped by a certain time."""
        gone_at = stop_at + self.capacity.handover
        hold.gone_at = min(hold.gone_at, gone_at) if hold.warned else gone_at
        hold.warned, hold.lead, hold.summons = True, FOREVER, None
        self.timers.at(stop_at + EXIT_GRACE, self._give_up_on, hold)

    def _give_up_on(self, hold: Hold) -> None:
        if hold.ticket.hold is hold:
            hold.gone_at = hold.expires = FOREVER
            self.note_freed(hold)
            self.capacity.suspect.update(dict.fromkeys(hold.amounts))
