"""The standard drills: jobs that set a contract's promises against each other, sized to its pool."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Final

from msgspec.structs import replace

from tenure.drill.plan import always_open, with_reservations
from tenure.model.contract import Reservation, ServiceClass
from tenure.model.errors import InputError, Problem
from tenure.model.job import Job
from tenure.model.pool import Host
from tenure.model.scenario import Application, Checkpointing, HostDown, Scenario, Submission
from tenure.model.time import SECOND, Duration, or_forever
from tenure.terms.notice import may_borrow

_STEP: Final = 5 * SECOND
_LEAVES: Final = Checkpointing(takes=SECOND, restore=SECOND, on_notice=True)


@dataclasses.dataclass(frozen=True)
class _Parts:
    """An owner, a borrower, and times that follow from their terms."""

    scenario: Scenario
    reservation: Reservation
    guest: str
    borrowing: ServiceClass

    @property
    def reserved(self) -> ServiceClass:
        return self.scenario.contract.classes[self.reservation.service_class]

    @property
    def hosts(self) -> list[Host]:
        return [each for each in self.scenario.pool.hosts if each.gpus > len(each.mig)]

    @property
    def returns(self) -> Duration:
        """When the owner comes: the borrowers are at work by then, on a scheduler that is none too quick."""
        return max(2 * _STEP, (self.reserved.within or 0) // 4 // SECOND * SECOND, self.borrowing.min_run)

    @property
    def outlasts(self) -> Duration:
        """A borrower that runs this long makes the owner late, unless it is preempted."""
        return self.returns + (self.reserved.within or 0) + 2 * _STEP

    @property
    def stays(self) -> Checkpointing:
        """It works until it is killed, so it measures its whole notice, and loses some work."""
        return Checkpointing(every=self.returns * 3 // 4, takes=SECOND, restore=SECOND)

    def owner(
        self, name: str, at: Duration, blocks: int, application: Application | None = None
    ) -> Submission:
        held = self.reservation
        job = Job(
            name=name,
            tenant=held.tenant,
            service_class=held.service_class,
            workers=(held.gpus,) * blocks,
            model=held.model,
            data=held.data,
        )
        return Submission(self.scenario.start + at, job, application or Application(runtime=_STEP))

    def borrowers(self, application: Callable[[int], Application]) -> Iterator[Submission]:
        """One for each host, so that the pool is full."""
        for number, host in enumerate(self.hosts):
            gpus = (host.gpus - len(host.mig),)
            job = Job(
                name=f"borrower-{number + 1}",
                tenant=self.guest,
                service_class=self.borrowing.name,
                workers=gpus,
            )
            yield Submission(self.scenario.start, job, application(number))

    def collision(self, saving: Callable[[int], Checkpointing]) -> Iterator[Submission]:
        yield from self.borrowers(
            lambda number: Application(runtime=self.outlasts, checkpoint=saving(number))
        )
        yield self.owner("owner", self.returns, self.reservation.blocks)


def _topology(parts: _Parts) -> Iterator[Submission]:
    """Every other borrower ends early. Where hosts are filled in order, the free ones lie scattered."""
    level = parts.reserved.topology.within if parts.reserved.topology else "any"
    domains = Counter(host.domain(level) for host in parts.hosts)
    if level in ("any", "host") or parts.reservation.blocks < 2 or len(domains) < 2:
        remedy = "It needs a reservation of two blocks or more within one rack or such, and two of those."
        raise InputError(Problem("these terms promise no topology that fragments could break", remedy))
    short, long = (
        Application(runtime=parts.returns // 3),
        Application(runtime=parts.outlasts, checkpoint=_LEAVES),
    )
    yield from parts.borrowers(lambda number: long if number % 2 else short)
    yield parts.owner("owner", parts.returns, min(parts.reservation.blocks, max(2, *domains.values())))


def _failure(parts: _Parts) -> Iterator[Submission]:
    """The owner's job dies with another behind it, which is then due. The pool is kept full for any fault."""
    blocks = parts.reservation.blocks
    yield parts.owner("dies", 0, blocks, Application(runtime=_STEP, result="failed"))
    survives = Application(runtime=parts.returns + 2 * _STEP, checkpoint=parts.stays)
    yield parts.owner("next", SECOND, blocks, survives)
    if parts.scenario.faults and parts.borrowing is not parts.reserved:
        yield from islice(parts.borrowers(lambda _: survives), max(0, len(parts.hosts) - blocks))


_DRILLS: Final[dict[str, Callable[[_Parts], Iterator[Submission]]]] = {
    "borrow": lambda parts: parts.collision(lambda _: _LEAVES),
    "topology": _topology,
    "notice": lambda parts: parts.collision(lambda _: parts.stays),
    "failure": _failure,
    "one-account": lambda parts: parts.collision(lambda number: _LEAVES if number % 2 else parts.stays),
}


def standard(name: str, terms: Scenario, *, fault: bool = False) -> Scenario:
    """The pool and the contract of `terms`, with the drill's jobs in place of its own.

    With `fault`, the failure drill also fails a host.
    """
    parts = _parts(terms, name)
    held, start = parts.reservation, terms.start
    # The drill is of the reservation's promises, whenever its window is; others count if they are open.
    others = (each for each in terms.contract.reservations if each != held and _open(each, terms))
    open_now = [replace(each, opens=start, closes=None) for each in (held, *others)]
    contract = with_reservations(terms.contract, open_now)
    if name == "one-account":
        contract = replace(contract, tenants={held.tenant: contract.tenants[held.tenant]})
    faults: tuple[HostDown, ...] = ()
    if fault and name == "failure":
        at = start + _STEP + parts.returns
        faults = (HostDown(at=at, until=at + _STEP, host=parts.hosts[0].name),)
    bare = Scenario(start=start, pool=terms.pool, contract=contract, faults=faults)
    return replace(bare, jobs=tuple(_DRILLS[name](dataclasses.replace(parts, scenario=bare))))


def assumed(name: str, terms: Scenario) -> list[str]:
    """The target's own calendar decides whether it owes the owner anything, and the drill cannot see that."""
    held = _parts(terms, name).reservation
    if always_open(held, terms):
        return []
    return [
        f"The window of reservation {held.name} is taken to be open throughout. If it is not open at the "
        "target, a late start here breaks no promise."
    ]


def _open(reservation: Reservation, terms: Scenario) -> bool:
    return reservation.opens <= terms.start < or_forever(reservation.closes)


def _parts(terms: Scenario, name: str) -> _Parts:
    contract = terms.contract
    if not any(each.gpus > len(each.mig) for each in terms.pool.hosts):
        raise InputError(
            Problem("a standard drill needs hosts with whole GPUs of their own", "Write its jobs.")
        )
    promised = [
        each
        for each in contract.reservations
        if contract.classes[each.service_class].within and not each.slice
    ]
    if not promised:
        remedy = "Give a tenant a reservation of whole GPUs, in a class with `start: {within: ...}`."
        raise InputError(Problem("a standard drill needs a reservation with a start promise", remedy))
    promised.sort(key=lambda each: -each.blocks * each.gpus)
    for held in promised:
        for guest, tenant in sorted(contract.tenants.items(), key=lambda each: bool(each[1].reservations)):
            if (guest == held.tenant) != (name == "one-account"):
                continue
            for each in (contract.classes[key] for key in tenant.classes or contract.classes):
                if may_borrow(each, contract.classes[held.service_class], terms.pool.handover):
                    return _Parts(terms, held, guest, each)
    if name == "failure":
        return _Parts(terms, promised[0], promised[0].tenant, contract.classes[promised[0].service_class])
    who = "the reservation's own tenant" if name == "one-account" else "another tenant"
    remedy = "It needs a class with `sharing: {borrow: true}`, whose notice fits in the start promise."
    alone = " With one account, give --standard one-account." if name != "one-account" else ""
    raise InputError(Problem(f"{who} cannot borrow the reserved GPUs", remedy + alone))
