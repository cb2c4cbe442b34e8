"""Opening a new ledger, and making sure that an old one is this server's to lead."""

from collections.abc import Mapping

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from tenure.drivers.fabric import FabricDriver
from tenure.drivers.protocol import Driver
from tenure.engine.outbox import Outbox
from tenure.engine.state import GOVERNED, State
from tenure.evidence.keys import fingerprint
from tenure.ledger import Ledger
from tenure.ledger.rows import KEY, RUNS, WHOLE
from tenure.model import events as e
from tenure.model.answers import Finding
from tenure.model.contract import Contract
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Pool
from tenure.model.time import Instant
from tenure.service import stored
from tenure.service.amendments import examine
from tenure.service.fabrics.fabrics import objections
from tenure.service.journal import Journal
from tenure.service.observer.driver import ObservingDriver
from tenure.service.observer.lives import UNCERTAINTY
from tenure.service.sold import merged, too_late
from tenure.terms.amendment import NO_CONTRACT, NO_POOL


def opened(ledger: Ledger) -> e.Opened | None:
    first = next((stored.decode_event(body) for body in ledger.events(WHOLE, 0, 1)), None)
    return first if isinstance(first, e.Opened) else None


def check_provenance(ledger: Ledger, provenance: e.Provenance) -> None:
    if (first := opened(ledger)) and first.provenance is not provenance:
        how = (
            "Add --emulate" if first.provenance is e.Provenance.EMULATED else "Leave out --demo and --emulate"
        )
        cause = f"this ledger's pool is {first.provenance}, and cannot go on as {provenance}"
        raise InputError(Problem(cause, f"{how}, or give another --state."))


def _check_scheduler(ledger: Ledger, scheduler: str) -> None:
    """Whoever reads a packet must be able to tell whose promises it scores."""
    if (first := opened(ledger)) and first.scheduler != scheduler:
        cause, how = "this ledger only observes, and cannot go on to govern", "Add --kubernetes --observe"
        if first.scheduler == GOVERNED:
            cause, how = "this ledger governs, and cannot go on only to observe", "Leave out --observe"
        raise InputError(Problem(cause, f"{how}, or begin a new ledger with another --state or --database."))


def unrunnable(pool: Pool, driver: Driver, fabrics: Mapping[str, FabricDriver]) -> list[str]:
    emulated = driver.provenance is e.Provenance.EMULATED
    return [*driver.objections(pool), *objections(pool, fabrics, emulated=emulated)]


class Opening:
    def __init__(
        self,
        ledger: Ledger,
        driver: Driver,
        fabrics: Mapping[str, FabricDriver],
        key: Ed25519PrivateKey,
        terms: tuple[Pool, Contract] | None,
        start: Instant,
    ) -> None:
        self._driver, self._terms, self._start = driver, terms or (NO_POOL, NO_CONTRACT), start
        self._fabrics = fabrics
        self.warnings: list[Finding] = []
        """About a new ledger's terms."""
        self._first_event = e.Opened(start, e.VERSION, driver.provenance, GOVERNED, live=True)
        if isinstance(driver, ObservingDriver):
            self._first_event = replace(
                self._first_event, scheduler=driver.scheduler, uncertainty=UNCERTAINTY
            )
        check_provenance(ledger, driver.provenance)
        _check_scheduler(ledger, self._first_event.scheduler)
        if not opened(ledger):
            self._check_terms()
        if ledger.settle(RUNS, driver.identity) != driver.identity:
            remedy = "Replicas share one cluster, or one machine and --state. To move, back up and restore."
            raise InputError(Problem("this ledger's runs are elsewhere, and would be taken for gone", remedy))
        if ledger.settle(KEY, own := fingerprint(key.public_key())) != own:
            remedy = "Put its signing-key.pem back. If that is lost, back up, and restore with --new-key."
            raise InputError(Problem("this ledger was signed with another key", remedy))

    def _check_terms(self) -> None:
        state = State(NO_POOL, NO_CONTRACT)
        state.advance(self._start)
        errors, self.warnings = examine(None, state, self._first(state.now))
        self.warnings += too_late(NO_CONTRACT, self._terms[1], state.now)
        problems = [Problem(f"{each.clause}: {each.message}") for each in errors]
        problems += [
            Problem(f"pool: {each}") for each in unrunnable(self._terms[0], self._driver, self._fabrics)
        ]
        if problems or not self._terms[0].hosts:
            raise InputError(problems or Problem("a new ledger needs a pool and a contract"))

    def _first(self, now: Instant) -> e.TermsApplied:
        return e.TermsApplied(now, "serve", self._terms[0], merged(NO_CONTRACT, self._terms[1], (), now)[0])

    def begin(self, journal: Journal) -> None:
        """At the start of each term."""
        state, now = journal.records.state, self._start
        if state.opened is None:
            outbox = Outbox(state)
            state.advance(now)
            outbox.record(self._first_event)
            outbox.record(self._first(now))
            journal.add(outbox.take()[0])
