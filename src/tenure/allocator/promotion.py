"""Overflow runs that go under their reservation where they stand."""

from tenure.allocator.desk import Desk
from tenure.allocator.layout import blocks_of
from tenure.allocator.policy import Policy
from tenure.allocator.records import Hold, Phase, Pledge, Ticket
from tenure.allocator.seating import Attempt
from tenure.model.events import Ending
from tenure.model.time import FOREVER
from tenure.terms.line import Line


class Promotion:
    def __init__(self, desk: Desk, policy: Policy) -> None:
        self.desk, self.policy = desk, policy
        self.seating, self.capacity, self.journal = desk.seating, desk.capacity, desk.journal
        self.overflowing: dict[Line, dict[Ticket, None]] = {}

    def promote(self, line: Line) -> None:
        running = self.overflowing.get(line)
        if not running or not line.open or line in self.policy.stalled:
            return
        pledges = [self.policy.pledges[each] for each in line.open if line.usage[each].gpus_left > 0]
        if not pledges:
            return
        if self.policy.lays_out and not any(each.untaken for each in pledges):
            lent = [bin for pledge in pledges for bin in pledge.spare if bin.held != bin.reserved]
            running = {hold.ticket: None for bin in lent for hold in bin.holds if hold.ticket in running}
            if not running:
                return
        first_waiting = (FOREVER, 0)
        for entry in line.waiting:
            if any(each in line.open for each in entry.covered_by):
                first_waiting = entry.place
                break
        ahead = [(t.entry.place, t) for t in running if t.entry and t.entry.place < first_waiting]
        for _, ticket in sorted(ahead):
            hold = ticket.hold
            if hold and ticket.entry and hold.gone_at == FOREVER and not hold.warned:
                for pledge in pledges:
                    covers = pledge.blocks in ticket.entry.covered_by
                    if covers and self.policy.has_room(pledge, hold) and self._promote(hold, pledge):
                        del self.overflowing[line][ticket]
                        break

    def _promote(self, old: Hold, pledge: Pledge) -> bool:
        desk, mark = self.desk, self.journal.mark()
        new = desk.hold(old.ticket, pledge, Phase.RUNNING)
        new.device, new.gpus, new.saved, new.expires = old.device, old.gpus, old.saved, old.expires
        if not self._reseat(old, new, pledge):
            self.journal.undo(mark)
            return False
        desk.count(old, -1)
        desk.adopt(new)
        desk.hardware.occupy(new)
        desk.orders.reclass(new, Ending.PROMOTED)
        return True

    def _reseat(self, old: Hold, new: Hold, pledge: Pledge) -> bool:
        seating, shares = self.seating, dict(old.shares)
        hosts = sum(1 << bin.index for bin in shares)
        if hosts & ~pledge.hosts.get(old.device, 0):
            return False
        uprooted = pledge.laid_out and (old.device != pledge.device or hosts & ~pledge.domain)
        if uprooted:
            domain = self.capacity.domain(blocks_of(pledge).needs.levels, next(iter(shares)))
            if pledge.holds or hosts & ~domain:
                return False
            seating.layout.uproot(pledge, old.device, domain)
        seating.unseat(old)
        attempt = Attempt(new, self.capacity.now)
        for bin, share in shares.items():
            if not seating.keep(attempt, bin, share):
                return False
        return not uprooted or seating.layout.settle(pledge)
