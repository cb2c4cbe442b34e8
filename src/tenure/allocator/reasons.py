"""Why a job waits."""

from functools import reduce
from itertools import accumulate
from operator import or_

from tenure.allocator.admission import describe
from tenure.allocator.layout import blocks_of
from tenure.allocator.outside import Outside
from tenure.allocator.records import Hold, Phase, Ticket, Want
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import FOREVER, format_duration, format_instant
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
        left = format_duration(max(0, hold.starts - self.capacity.now))
        found = f"{_names(leaving)} still there, and due to be gone within {left}"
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
        found = f"{pledge.gpus_held} of {own.blocks * own.gpus} GPUs in use under {own.name}"
        return Refusal(Reason.RESERVATION_FULL, clause, needed, found)

    def _for_room(self, ticket: Ticket, want: Want, *, thorough: bool) -> Refusal:
        clause, needed = f"classes.{want.terms.name}", describe(want)
        holders = self._holders(want) if thorough else []
        if stuck := [each for each in holders if each.warned and each.gone_at == FOREVER]:
            return Refusal(
                Reason.NOT_SEEN_GONE, clause, needed, f"{_names(stuck)} told to stop and not seen gone"
            )
        held = f"; held by {_names(holders)}" if holders else ""
        free, in_shape = self._free(want)
        if ticket.outside is want and (first := self.outside.earmarks.ahead_of(ticket, want)):
            reason = Reason.SET_ASIDE if in_shape else Reason.BEHIND_IN_LINE
            return Refusal(reason, f"{clause}.start", needed, f"hosts set aside for {first.job.name}{held}")
        if free < want.gpus and self._could_preempt(want, want.gpus - free):
            found = f"enough that are free or may be preempted, but not in that shape{held}"
            return Refusal(Reason.TOPOLOGY, f"{clause}.topology", needed, found)
        if free < want.gpus:
            return Refusal(Reason.CAPACITY, f"{clause}.start", needed, f"{free} free{held}")
        if not in_shape:
            found = f"{free} free, but not in that shape{held}"
            return Refusal(Reason.TOPOLOGY, f"{clause}.topology", needed, found)
        if ticket.entry and ticket.entry.due:
            found = f"{free} free, but its reservation is short of hosts that can hold its blocks"
            return Refusal(Reason.CAPACITY, f"tenants.{ticket.job.tenant}.reservations", needed, found)
        bins = (bin for hosts in want.hosts.values() for bin in self.capacity.members(hosts))
        if any(each.plots for bin in bins for each in (bin, *bin.islands.values())):
            found = f"{free} free, but pledged to reservations or maintenance that it could not leave in time"
            return Refusal(Reason.UNSAFE_LOAN, f"{clause}.preemption", needed, found)
        return Refusal(
            Reason.CAPACITY, f"{clause}.start", needed, f"{free} free, short of CPUs, memory or quota"
        )

    def _free(self, want: Want) -> tuple[int, bool]:
        """The most free GPUs of one model that it may use, and whether enough lie in its shape."""
        capacity, most, in_shape = self.capacity, 0, False
        capacity.refresh()
        for device, hosts in want.hosts.items():
            levels = capacity.free[device].exactly
            free = sum(n * (level & hosts).bit_count() for n, level in enumerate(levels))
            if hosts & capacity.on_fabric:
                # The index counts a fabric's empty slots as room, whether or not there is a GPU to fill them.
                bins = list(capacity.members(hosts))
                islands = {bin.islands[device]: None for bin in bins if device in bin.reach}
                free = min(free, sum(bin.unheld(device) for bin in (*bins, *islands)))
            most = max(most, free)
            if free >= want.gpus and not in_shape:
                roomy = hosts & capacity.free[device].at_least(want.workers[0])
                domains = capacity.domains(want.needs.levels, roomy)
                in_shape = any(
                    _packs(want, [(x & hosts & each).bit_count() for x in levels]) for each in domains
                )
        return most, in_shape

    def _could_preempt(self, want: Want, gpus: int) -> bool:
        hosts = reduce(or_, self.capacity.yielding_to(want), 0) & reduce(or_, want.hosts.values(), 0)
        lower = (
            hold.shares[bin].gpus
            for bin in self.capacity.members(hosts)
            for hold in bin.holds
            if not hold.pledge and hold.lead < FOREVER and hold.want.rank[0] < want.rank[0]
        )
        return any(total >= gpus for total in accumulate(lower))

    def _holders(self, want: Want) -> list[Hold]:
        bins = [bin for hosts in want.hosts.values() for bin in self.capacity.members(hosts)]
        bins += {island: None for bin in bins for island in bin.islands.values()}
        return sorted({hold: None for bin in bins for hold in bin.holds}, key=Hold.leaves_at)


def _packs(want: Want, hosts_by_free: list[int]) -> bool:
    for gpus in want.workers:
        tightest = next((n for n in range(gpus, len(hosts_by_free)) if hosts_by_free[n]), None)
        if tightest is None:
            return False
        hosts_by_free[tightest] -= 1
        hosts_by_free[tightest - gpus] += 1
    return True
