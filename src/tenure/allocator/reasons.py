"""Why a job waits."""

from tenure.allocator.admission import describe
from tenure.allocator.layout import blocks_of
from tenure.allocator.outside import Outside
from tenure.allocator.records import Hold, Phase, Ticket, Want
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import FOREVER, format_instant
from tenure.terms.line import Entry

_NAMED = 3


def _names(holds: list[Hold]) -> str:
    names = list(dict.fromkeys(each.ticket.job.name for each in holds))
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


class Reasons:
    def __init__(self, outside: Outside) -> None:
        self.outside, self.desk, self.capacity = outside, outside.desk, outside.capacity

    def of(self, ticket: Ticket, *, thorough: bool) -> Refusal:
        """Naming who is in the way reads hosts, so that is done only when `thorough`."""
        hold, entry = ticket.hold, ticket.entry
        if hold:
            return self._while_held(hold)
        if entry and not entry.due and any(each in entry.line.reservations for each in entry.covered_by):
            return self._in_line(ticket, entry)
        want = ticket.want if entry and entry.due else ticket.outside or ticket.want
        if not (entry and entry.due) and (
            cap := self.desk.fair.accounts[ticket.job.tenant].cap_against(want.size)
        ):
            return cap
        return self._for_room(ticket, want, thorough=thorough)

    def _while_held(self, hold: Hold) -> Refusal:
        clause, needed = f"classes.{hold.want.terms.name}.start", describe(hold.want)
        if hold.phase is not Phase.CLAIMED:
            return Refusal(Reason.MOVING, clause, needed, "its GPUs are being brought to their hosts")
        leaving = [each for bin in hold.amounts for each in bin.holds if each.leaves_at() <= hold.starts]
        found = f"held by {_names(leaving)} until {format_instant(hold.starts)} at the latest"
        return Refusal(Reason.RECLAIMING, clause, needed, found)

    def _in_line(self, ticket: Ticket, entry: Entry) -> Refusal:
        line, needed = entry.line, describe(ticket.want)
        clause = f"tenants.{line.tenant}.reservations"
        offered = [each for each in entry.covered_by if each in line.open]
        if not offered:
            opens = min(each.reservation.opens for each in entry.covered_by if each in line.reservations)
            return Refusal(
                Reason.WINDOW_NOT_OPEN, clause, "an open window", f"one from {format_instant(opens)}"
            )
        first = line.due[0] if line.due else line.waiting[0]
        if first is not entry:
            return Refusal(Reason.BEHIND_IN_LINE, clause, "its turn", f"{first.job.name} ahead of it")
        pledge = self.outside.policy.pledges[offered[0]]
        own = blocks_of(pledge).reservation
        found = f"{pledge.gpus_held} of {own.blocks} x {own.gpus} GPUs in use under {own.name}"
        return Refusal(Reason.RESERVATION_FULL, clause, needed, found)

    def _for_room(self, ticket: Ticket, want: Want, *, thorough: bool) -> Refusal:
        capacity, needed, clause = self.capacity, describe(want), f"classes.{want.terms.name}"
        capacity.refresh()
        free = roomy = 0
        for device, hosts in want.hosts.items():
            levels = list(enumerate(capacity.free[device].exactly))
            free = max(free, sum(n * (level & hosts).bit_count() for n, level in levels))
            for domain in capacity.domains(want.needs.levels, hosts & capacity.free[device].at_least(1)):
                seats = sum(
                    n // want.workers[0] * (level & hosts & domain).bit_count() for n, level in levels
                )
                roomy = max(roomy, seats)
                if roomy >= len(want.workers) or not thorough:
                    break
        if capacity.on_fabric:
            free, roomy = self._without_empty_slots(want, free, roomy)
        holders = self._holders(want) if thorough else []
        if stuck := [each for each in holders if each.warned and each.gone_at == FOREVER]:
            return Refusal(
                Reason.NOT_SEEN_GONE, clause, needed, f"{_names(stuck)} told to stop and not seen gone"
            )
        others = [each for each in self.outside.earmarks.of.values() if each.ticket is not ticket]
        rival = next(
            (each for each in others if any(each.hosts & hosts for hosts in want.hosts.values())), None
        )
        held = f"; held by {_names(holders)}" if holders else ""
        if rival and rival.want.rank >= want.rank and ticket.outside is want:
            reason = Reason.SET_ASIDE if roomy >= len(want.workers) else Reason.BEHIND_IN_LINE
            return Refusal(
                reason, f"{clause}.start", needed, f"hosts set aside for {rival.ticket.job.name}{held}"
            )
        if free < want.gpus:
            if thorough and self._scattered(want):
                return Refusal(
                    Reason.TOPOLOGY, f"{clause}.topology", needed, f"enough to preempt, but scattered{held}"
                )
            return Refusal(Reason.CAPACITY, f"{clause}.start", needed, f"{free} free{held}")
        if roomy < len(want.workers):
            return Refusal(
                Reason.TOPOLOGY, f"{clause}.topology", needed, f"{free} free, but not in that shape{held}"
            )
        if any(bin.plots for hosts in want.hosts.values() for bin in capacity.members(hosts)):
            found = f"{free} free, but pledged to reservations or maintenance that it could not leave in time"
            return Refusal(Reason.UNSAFE_LOAN, f"{clause}.preemption", needed, found)
        return Refusal(
            Reason.CAPACITY, f"{clause}.start", needed, f"{free} free, short of CPUs, memory or quota"
        )

    def _without_empty_slots(self, want: Want, free: int, roomy: int) -> tuple[int, int]:
        """The index counts a fabric's empty slots as room, whether or not there is a GPU to fill them."""
        best = 0
        for device, hosts in want.hosts.items():
            bins = list(self.capacity.members(hosts))
            islands = {bin.islands[device]: None for bin in bins if device in bin.reach}
            best = max(best, sum(bin.unheld(device) for bin in (*bins, *islands)))
        return min(free, best), roomy if best >= want.gpus else 0

    def _holders(self, want: Want) -> list[Hold]:
        bins = [bin for hosts in want.hosts.values() for bin in self.capacity.members(hosts)]
        bins += {island: None for bin in bins for island in bin.islands.values()}
        return sorted({hold: None for bin in bins for hold in bin.holds}, key=Hold.leaves_at)

    def _scattered(self, want: Want) -> bool:
        lower = (
            h
            for h in self._holders(want)
            if not h.pledge and h.lead < FOREVER and h.want.rank[0] < want.rank[0]
        )
        return sum(each.want.gpus for each in lower) >= want.gpus
