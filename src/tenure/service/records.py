"""All that the service knows, as a fold over the ledger, and the rows that new events add to it."""

from collections.abc import Iterable

from msgspec.structs import replace

from tenure.accounting import Accountant
from tenure.engine.state import State
from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE, Batch, EventRow
from tenure.model import events as e
from tenure.service import stored
from tenure.service.accounts import Account
from tenure.service.calls import RejectedError
from tenure.service.names import tenant_of
from tenure.service.rails.register import Register
from tenure.terms.amendment import NO_CONTRACT, NO_POOL, amended
from tenure.terms.eligibility import Site


class Records:
    def __init__(self) -> None:
        self.state = State(NO_POOL, NO_CONTRACT)
        self.whole = Accountant(keep=False)
        """It alone can tell what was lent. It also refuses, before it is stored, an event that cannot be."""
        self.accounts: dict[str, Account] = {}
        self.size = 0
        self.opened: e.Opened | None = None
        self.closed: list[e.PeriodClosed] = []
        self.rails = Register()
        self._site = self.state.site

    @property
    def provenance(self) -> e.Provenance:
        if not self.opened:
            raise LookupError("the ledger has not opened")
        return self.opened.provenance

    def account(self, tenant: str) -> Account:
        if tenant not in self.accounts:
            raise RejectedError("missing", "no_such_tenant", "the contract has no such tenant")
        return self.accounts[tenant]

    def catch_up(self, ledger: Ledger) -> None:
        """A tenant's stream is read as it was stored, whatever this release would have shown it."""
        sizes, state = ledger.sizes(), self.state
        for body in ledger.events(WHOLE, self.size, sizes.get(WHOLE, 0)):
            event = stored.decode_event(body)
            state.advance(event.at)
            state.apply(event)
            self._add(event, None)
        for name, account in self.accounts.items():
            if account.size < sizes.get(name, 0):
                for body in ledger.events(name, account.size, sizes[name]):
                    account.add(stored.decode_event(body), None)

    def add(self, events: Iterable[e.Event], batch: Batch) -> None:
        """The engine has already applied them to the state."""
        for event in events:
            batch.events.append(EventRow(WHOLE, self.size, stored.job_of(event), stored.encode(event)))
            self._add(event, batch)

    def _add(self, event: e.Event, batch: Batch | None) -> None:
        self.whole.record(event)
        self.rails.apply(event, self._site, self.state.jobs)
        self.size += 1
        old = self._site
        for account in self._concerned(event, batch):
            self._show(account, event, old, batch)

    def _show(self, account: Account, event: e.Event, old: Site, batch: Batch | None) -> None:
        for shown in account.view.of(event, old, self._site):
            if batch:
                account.add(shown, batch)

    def _concerned(self, event: e.Event, batch: Batch | None) -> Iterable[Account]:
        if job := stored.job_of(event):
            return (self.accounts[tenant_of(job)],)
        match event:
            case e.Opened():
                self.opened = event
            case e.PeriodClosed():
                self.closed.append(event)
                return self.accounts.values()
            case e.InvoiceCorrected():
                return (self.accounts[event.tenant],)
            case e.TermsApplied():
                self._site = Site(*amended(self._site.pool, self._site.contract, event))
                self._open_accounts(batch)
                if event.pool or event.contract:
                    return self.accounts.values()
                return [self.accounts[name] for name in dict.fromkeys(r.tenant for r in event.reservations)]
        return ()

    def _open_accounts(self, batch: Batch | None) -> None:
        for name in self._site.contract.tenants:
            if name not in self.accounts and self.opened:
                account = self.accounts[name] = Account(name)
                past: list[e.Event] = [self.opened, *(replace(each, bills={}) for each in self.closed)]
                for event in past:
                    self._show(account, event, self._site, batch)
