"""The allocator as the engine sees it: tell it what happened, then let it `decide`."""

from collections.abc import Callable, Mapping
from itertools import count

from tenure.allocator.admission import Admission, Screening
from tenure.allocator.backlog import Backlog
from tenure.allocator.baselines import POLICIES, Static
from tenure.allocator.bins import Bin
from tenure.allocator.booking import Booking
from tenure.allocator.capacity import Capacity
from tenure.allocator.earmarks import Earmarks
from tenure.allocator.fairshare import FairShare
from tenure.allocator.hardware import Hardware
from tenure.allocator.layout import Layout
from tenure.allocator.planner import Planner
from tenure.allocator.pooled import Wiring
from tenure.allocator.records import Hold, Orders, Phase, Share, Ticket
from tenure.allocator.rounds import Rounds
from tenure.allocator.seating import Seating
from tenure.model.contract import ServiceClass
from tenure.model.events import HostLimited, RunStarted
from tenure.model.job import Job
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import Instant
from tenure.terms.dues import Dues
from tenure.terms.eligibility import Site
from tenure.terms.notice import CLOSING_NOTICE


class Allocator:
    def __init__(
        self,
        site: Site,
        dues: Dues,
        fair: FairShare,
        wirings: Mapping[str, Wiring],
        orders: Orders,
        now: Instant,
        policy: str = "contract",
        sort_key: Callable[[str], int] | None = None,
    ) -> None:
        kind = POLICIES[policy]
        self.site, self.dues, self.orders = site, dues, orders
        self.tickets: dict[str, Ticket] = {}
        self.capacity = capacity = Capacity(site, now)
        self.hardware = Hardware(capacity, wirings)
        self.admission = Admission(self.hardware, lends=kind.lends, counts_only=not kind.lays_out)
        layout = Layout(capacity)
        self.booking = Booking(layout, self.hardware, dues.blocks.values(), lends=kind.lends)
        for pledge in self.booking.pledges:
            pledge.laid_out = kind.lays_out
        fair.forget_holds()
        self.fair, self._rescalings = fair, fair.rescalings
        self.backlog = Backlog(fair, by_share=kind.lends)
        self.earmarks = Earmarks(capacity, self.backlog)
        seating = Seating(
            layout, self.hardware, self.earmarks, movable=kind.lends, counts_only=not kind.lays_out
        )
        self.rounds = rounds = Rounds(Planner(seating), self.backlog, dues, fair, orders, kind, self.tickets)
        self.desk, self.policy, self.promotion = rounds.desk, rounds.policy, rounds.promotion
        self.reasons, self.decide = rounds.reasons, rounds.decide
        if isinstance(self.policy, Static):
            self.policy.sort_key = sort_key
        self._order = count()

    def open(self) -> None:
        """Lays out the reservations. After a restart, call it once the runs that stand have been restored."""
        if self.policy.lays_out:
            self.booking.lay_out()
        self.rounds.open(self.booking)

    def advance(self, now: Instant) -> None:
        self.capacity.now = now
        if self.fair.rescalings != self._rescalings:
            self._rescalings = self.fair.rescalings
            self.backlog.rescore()

    def ticket(self, job: Job) -> Ticket:
        """A job's standing with the allocator. It takes no part in any decision until it is enrolled."""
        want = self.admission.want(job)
        outside = want.overflow if (job.tenant, job.service_class) in self.dues.lines else want
        return Ticket(job, next(self._order), want, outside, self.dues.entries.get(job.name))

    def submit(self, job: Job, at: Instant) -> None:
        ticket = self.ticket(job)
        if refusal := self.objection(ticket):
            self.orders.refuse(ticket, refusal)
        elif ticket.outside is ticket.want and ticket.want.terms.within is not None:
            ticket.deadline = at + ticket.want.terms.within
            self.rounds.promised.append(ticket)
        else:
            self.orders.admit(ticket)
            self.enrol(ticket)

    def screening(self, ticket: Ticket) -> Screening:
        return self.admission.screen(ticket.want if ticket.entry else ticket.outside or ticket.want)

    def objection(self, ticket: Ticket) -> Refusal | None:
        """Why a job could never start."""
        job, want = ticket.job, ticket.want if ticket.entry else ticket.outside or ticket.want
        if refusal := self.admission.objection(job, want, covered=ticket.entry is not None):
            return refusal
        if ticket.entry:
            return None
        if ticket.outside:
            return self.fair.accounts[job.tenant].cap_against(want.size, alone=True)
        line = self.dues.lines[job.tenant, job.service_class]
        shortfall = line.reservations[0].shortfall(job) if line.reservations else None
        needed, found = shortfall or ("a window that has not closed", "none")
        return Refusal(Reason.NOT_COVERED, f"tenants.{job.tenant}.reservations", needed, found)

    def enrol(self, ticket: Ticket) -> None:
        self.tickets[ticket.job.name] = ticket
        self.rounds.enqueue(ticket)

    def resume(self, job: Job, promised: Instant | None, *, held: bool = False) -> None:
        """Takes over a job that was waiting before a restart."""
        ticket = self.ticket(job)
        if ticket.outside is ticket.want:
            ticket.deadline = promised
        self.tickets[job.name] = ticket
        if not held:
            self.line_up(job.name)

    def line_up(self, name: str) -> None:
        """A job that was held may run again."""
        self.rounds.enqueue(self.tickets[name])

    def restore(
        self,
        job: Job,
        run: RunStarted,
        terms: ServiceClass,
        gpus: dict[str, tuple[str, ...]],
        placed: Instant,
        saved: Instant,
    ) -> None:
        """Takes over a run that was started before a restart, under the terms that it began with."""
        desk, cards, ticket = self.desk, self.hardware.cards, self.ticket(job)
        pledge = self.policy.pledges[self.dues.blocks[run.reservation]] if run.reservation else None
        hold = desk.hold(ticket, pledge, Phase.RUNNING)
        desk.stamp(hold, placed)
        hold.device, hold.gpus, hold.saved = run.model or "", gpus, saved
        if not pledge:
            hold.run_as(terms, run.at, self.capacity.handover)
            self.runs_on(hold)
        for host, names in gpus.items():
            pooled = sum(name in cards and cards[name].movable for name in names)
            workers = run.workers[host] if run.workers else len(job.workers)
            desk.seating.restore(hold, self.capacity.named[host], Share(len(names), pooled, workers))
        self.tickets[job.name] = ticket
        desk.adopt(hold)
        self.hardware.occupy(hold)

    def confirm(self, name: str) -> bool:
        """A grant's GPUs are in place. False, and the grant is revoked, if starting now is no longer safe."""
        hold = self._hold(name)
        hold.phase = Phase.GRANTED
        if self.desk.still_safe(hold, self.capacity.now) or hold.firm:
            return True
        self.desk.revoke(hold, "the move took so long that the loan is no longer safe")
        return False

    def started(self, name: str) -> Hold:
        hold, now = self._hold(name), self.capacity.now
        hold.phase, hold.ticket.deadline = Phase.RUNNING, None
        if hold.pledge:
            del hold.pledge.pending[hold]
        if hold.starts != now:
            self.desk.stamp(hold, now)
        if self.hardware.cards:
            for switch in self.hardware.switches_under(hold):
                self._changed(self.hardware.recount(switch))
        self.runs_on(hold)
        if hold.summons:
            self.desk.timers.at(max(now, hold.warn_from), self.desk.serve_summons, hold)
        return hold

    def runs_on(self, hold: Hold) -> None:
        """A run has begun: afresh, by promotion or by demotion."""
        if not hold.pledge and hold.ticket.entry:
            self.promotion.overflowing.setdefault(hold.ticket.entry.line, {})[hold.ticket] = None
        elif hold.pledge and hold.pledge.closes - CLOSING_NOTICE <= self.capacity.now:
            self.desk.timers.at(self.capacity.now, self._prepare_for_close, hold)

    def _prepare_for_close(self, hold: Hold) -> None:
        if hold.pledge and hold.ticket.hold is hold:
            self.rounds.windows.prepare_for_close(hold, hold.pledge)

    def saved(self, name: str) -> None:
        self._hold(name).saved = self.capacity.now

    def departs(self, name: str, stop_at: Instant) -> None:
        """The engine will stop a run for a reason of its own."""
        self.desk.departs(self._hold(name), stop_at)

    def ended(self, name: str, *, waits_again: bool, held: bool = False) -> None:
        ticket = self.tickets[name]
        hold = self._hold(name)
        if ticket.entry and not hold.pledge:
            self.promotion.overflowing.get(ticket.entry.line, {}).pop(ticket, None)
        switches = self.hardware.switches_under(hold) if self.hardware.cards else ()
        self.desk.vacate(hold)
        for switch in switches:
            self.hardware.weigh_anchors(switch)
        if not waits_again:
            del self.tickets[name]
        elif not held:
            self.rounds.enqueue(ticket)

    def revoke(self, name: str, reason: str) -> None:
        self.desk.revoke(self._hold(name), reason)

    def cancel(self, name: str) -> None:
        """Forgets a job that is not running."""
        self.rounds.promised = [each for each in self.rounds.promised if each.job.name != name]
        if ticket := self.tickets.pop(name, None):
            if ticket.hold:
                self.desk.revoke(ticket.hold, "the job was cancelled")
            self.rounds.dequeue(ticket)

    def _hold(self, name: str) -> Hold:
        hold = self.tickets[name].hold
        if not hold:
            raise LookupError(f"{name} holds nothing")
        return hold

    def set_hardware(
        self,
        closed: set[str],
        cut_off: set[str],
        failed: set[str],
        data: set[str],
        wirings: Mapping[str, Wiring],
        limits: Mapping[str, HostLimited],
    ) -> None:
        """Says which hosts take no work or give up no GPU, which GPUs are out, and how fabrics stand."""
        hardware, named = self.hardware, self.capacity.named
        hosts = (closed ^ hardware.closed) | (cut_off ^ hardware.cut_off)
        hosts |= {name.rpartition("/")[0] for name in failed ^ hardware.failed}
        hosts |= {
            host for host in {*limits, *hardware.limits} if limits.get(host) != hardware.limits.get(host)
        }
        hardware.closed, hardware.cut_off, hardware.failed, hardware.limits = closed, cut_off, failed, limits
        for name, switch in hardware.switches.items():
            if wirings[name] != switch.wiring:
                if wirings[name].qualified != switch.wiring.qualified:
                    self.admission.forget()
                switch.wiring = wirings[name]
                self._changed(hardware.recount(switch))
        for host in sorted(hosts):
            self._changed(hardware.equip(named[host]))
        if data != self.policy.closed_data:
            self.policy.closed_data = data
            self.desk.freed = -1
            for claim in [each for each in self.desk.claims if each.want.needs.data in data]:
                self.desk.revoke(claim, "its data class is closed")

    def running_on(self, hosts: set[str], gpus: set[str]) -> list[str]:
        """The jobs that run on any of these hosts or GPUs."""
        cards, named = self.hardware.cards, self.capacity.named
        holds = [hold for host in sorted(hosts) for hold in named[host].holds]
        for gpu in sorted(gpus):
            near = [cards[gpu].holder] if gpu in cards else named[gpu.rpartition("/")[0]].holds
            holds += [hold for hold in near if hold and any(gpu in names for names in hold.gpus.values())]
        return [hold.ticket.job.name for hold in holds if hold.phase is Phase.RUNNING]

    def eligible_hosts(self, ticket: Ticket) -> list[str]:
        """Those that could hold a worker of it."""
        smallest = ticket.want.workers[-1]
        bins = (
            (kind, bin) for kind, hosts in ticket.want.hosts.items() for bin in self.capacity.members(hosts)
        )
        return [bin.name for kind, bin in bins if self.capacity.most[bin][kind] >= smallest]

    def _changed(self, bins: list[Bin]) -> None:
        for bin in bins:
            self.desk.note_change(bin)
            self.capacity.suspect[bin] = None
            self.earmarks.drop_on(bin)

    def next_wake(self) -> Instant:
        return min(self.desk.timers.next, self.dues.next_alarm())
