"""What time and faults do to the layout: windows open and close, and strained hosts are put right."""

from collections.abc import Callable

from tenure.allocator.bins import Bin
from tenure.allocator.booking import Booking
from tenure.allocator.desk import Desk
from tenure.allocator.fairshare import Account
from tenure.allocator.layout import unused
from tenure.allocator.records import EVENTUALLY, Hold, Phase, Pledge, Plot, Summons
from tenure.allocator.victims import ease
from tenure.model.events import Cause, Ending
from tenure.model.time import FOREVER
from tenure.terms.amount import GPU, count
from tenure.terms.notice import CLOSING_NOTICE


class Windows:
    def __init__(self, desk: Desk, booking: Booking, closed: Callable[[Pledge], None]) -> None:
        self.desk, self.booking, self.closed = desk, booking, closed
        self.capacity, self.layout, self.journal = desk.capacity, booking.layout, desk.journal
        self.homeless = {each: None for each in booking.pledges if each.homeless and each.laid_out}
        self._strained: dict[Bin, None] = {}
        classes, holds = self.capacity.site.contract.classes, (h for b in self.capacity.bins for h in b.holds)
        self._leads = {c.notice + self.capacity.handover for c in classes.values() if c.notice is not None}
        # A run that began under older terms may be owed a notice that no class names any longer.
        self._leads |= {hold.lead for hold in holds if hold.lead < FOREVER}
        for pledge in booking.pledges:
            if pledge.closes > self.capacity.now or pledge.holds:
                self._schedule(pledge, None)
                desk.timers.at(pledge.closes - CLOSING_NOTICE, self._closing, pledge)
                desk.timers.at(pledge.closes, self._close, pledge, turn=-1)
        for pledge, bins in booking.maintenance:
            self._schedule(pledge, bins)
            desk.timers.at(pledge.opens - CLOSING_NOTICE, self._last_call, pledge, bins)
            desk.timers.at(pledge.closes, self._reopen, pledge, bins, turn=-1)

    def _schedule(self, pledge: Pledge, bins: list[Bin] | None) -> None:
        """Sets a timer for the last moment at which each class can be cleared for an opening."""
        now = self.capacity.now
        if pledge.opens <= now:
            return
        graces = self.booking.graces | {pledge.slack}
        moments = {pledge.opens + grace - lead for lead in self._leads for grace in graces}
        for at in sorted({pledge.opens, *(at for at in moments if now < at < pledge.opens)}):
            self.desk.timers.at(at, self._look_at, pledge, bins)

    def _look_at(self, pledge: Pledge, bins: list[Bin] | None) -> None:
        for bin in pledge.plots if bins is None else bins:
            self.capacity.stale[bin] = None
            self.capacity.suspect.update(dict.fromkeys((bin, *bin.islands.values())))
            if self.capacity.now >= pledge.opens:
                # Its idle blocks can be lent from now on.
                self.desk.note_change(bin)

    @property
    def in_trouble(self) -> bool:
        return bool(self._strained or self.homeless)

    def blocked(self) -> set[Pledge]:
        """Those that a host could not be cleared for."""
        now = self.capacity.now
        return {each for bin in self._strained for each in bin.plots if bin.strained(now, for_=each)}

    def heal(self, *, retry: bool) -> None:
        """Takes the strain off suspect bins. With `retry`, also tries again what could not be put right."""
        suspect = self.capacity.suspect
        if retry and self._strained:
            suspect |= self._strained
            self._strained.clear()
        while suspect:
            bin = next(iter(suspect))
            del suspect[bin]
            if bin.plots and bin.strained(self.capacity.now) and not self._put_right(bin):
                self._strained[bin] = None
        if retry:
            for pledge in list(self.homeless):
                if pledge.closes <= self.capacity.now or self.layout.rehouse(pledge):
                    del self.homeless[pledge]
        self.journal.entries.clear()

    def _put_right(self, bin: Bin) -> bool:
        """Moves blocks if it can, warns runs if it must, and failing both leaves blocks homeless."""
        now, mark, movable = self.capacity.now, self.journal.mark(), self.desk.seating.movable
        if bin.islands and self._refit(bin):
            return True
        if movable and self.layout.relieve(bin):
            self.desk.note_change(bin)
            return True
        self.journal.undo(mark)
        cause = min(bin.plots, key=lambda each: (each.opens < now, each.opens))
        victims = ease(self.capacity, bin, None, None, EVENTUALLY)
        if victims is not None:
            summons = Summons(Cause.WINDOW_OPENS if cause.blocks else Cause.MAINTENANCE, cause.name)
            for victim in victims:
                self.desk.evict(victim, summons)
            return True
        self.journal.undo(mark)
        for pledge in [each for each in bin.plots if each.blocks and movable][::-1]:
            while (host := self.layout.liftable(pledge, bin)) and bin.strained(now, for_=pledge):
                self.layout.lift(pledge, host)
            if not self.layout.rehouse(pledge):
                self.homeless[pledge] = None
        return not bin.strained(now)

    def _refit(self, bin: Bin) -> bool:
        """Counts on more or fewer pooled GPUs here, after cards were pinned or set free."""
        now = self.capacity.now
        for pledge in [each for each in bin.plots if each.blocks and each.device in bin.islands]:
            plot, island = pledge.plots[bin], bin.islands[pledge.device]
            most = count(unused(pledge, plot), GPU) if pledge.floats_on(bin) else 0
            for floating in range(most + 1):
                mark = self.journal.mark()
                self.layout.put(pledge, bin, Plot(plot.blocks, plot.used, floating))
                if not bin.strained(now, for_=pledge) and not (
                    floating and island.strained(now, for_=pledge)
                ):
                    break
                self.journal.undo(mark)
        return not bin.strained(now)

    def _last_call(self, pledge: Pledge, bins: list[Bin]) -> None:
        """Warns runs that were put in maintenance's way because a due job had nowhere else."""
        for hold in {hold: None for bin in bins for hold in (*bin.holds, *bin.claims)}:
            if hold.pledge and hold.pledge.closes > pledge.opens and not hold.warned:
                if hold.phase is not Phase.RUNNING:
                    self.desk.revoke(hold, "its host is due for maintenance")
                elif hold.expires > pledge.opens + pledge.slack:
                    self.desk.warn(hold, max(pledge.opens, self.capacity.now), Cause.MAINTENANCE, pledge.name)

    def _reopen(self, pledge: Pledge, bins: list[Bin]) -> None:
        for bin in bins:
            self.capacity.pledge(bin, pledge, 0)
            self.desk.note_change(bin)

    def _closing(self, pledge: Pledge) -> None:
        for hold in list(pledge.holds):
            if hold.phase is Phase.RUNNING:
                self.prepare_for_close(hold, pledge)

    def prepare_for_close(self, hold: Hold, pledge: Pledge) -> None:
        """Settles whether a run will go on as overflow when its window closes, and warns it if not."""
        capacity, outside = self.capacity, hold.ticket.outside
        if hold.warned or hold.gone_at == FOREVER or hold.expires <= hold.gone_at:
            return
        if outside and self._within_caps(hold, pledge):
            gone_at, hold.gone_at = hold.gone_at, FOREVER
            hold.run_as(outside.terms, pledge.closes, capacity.handover)
            mark = self.journal.mark()
            if self._valid_outside(hold) and all(self._can_stay(hold, bin) for bin in hold.amounts):
                self.journal.entries.clear()
                return
            self.journal.undo(mark)
            hold.gone_at = gone_at
        self.desk.warn(hold, pledge.closes, Cause.WINDOW_CLOSES, None)

    def _within_caps(self, hold: Hold, pledge: Pledge) -> bool:
        """Judged as things will stand at the close, with the runs that are already set to go on."""
        account = self.desk.fair.accounts[hold.ticket.job.tenant]
        if account.tenant.max_gpus is None and account.tenant.max_borrowed is None:
            return True
        staying = sum(each.want.size for each in pledge.holds if each.gone_at == FOREVER)
        held = account.held - sum(each.want.size for each in pledge.holds) + staying
        return not Account(account.tenant, held, account.borrowed + staying).cap_against(hold.want.size)

    def _valid_outside(self, hold: Hold) -> bool:
        outside = hold.ticket.outside
        return outside is not None and not any(
            self.capacity.site.violations(outside.needs, hold.gpus, hold.device)
        )

    def _can_stay(self, hold: Hold, bin: Bin) -> bool:
        if not bin.strained(self.capacity.now, hold):
            return True
        return self.desk.seating.movable and self.layout.relieve(bin, hold)

    def _close(self, pledge: Pledge) -> None:
        desk = self.desk
        # After a restart, the time for this may have passed unseen.
        self._closing(pledge)
        for hold in list(pledge.holds):
            if hold.phase is not Phase.RUNNING:
                desk.revoke(hold, "its window closed")
                continue
            desk.count(hold, -1)
            desk.unpledge(hold, Phase.RUNNING)
            demoted = hold.gone_at == FOREVER and not hold.warned
            if demoted and hold.ticket.outside:
                hold.want, hold.firm = hold.ticket.outside, False
            desk.count(hold, 1)
            if demoted:
                desk.orders.reclass(hold, Ending.DEMOTED)
        for bin in pledge.plots:
            desk.note_change(bin)
        desk.freed = -1
        self.booking.close(pledge)
        self.journal.entries.clear()
        self.closed(pledge)
