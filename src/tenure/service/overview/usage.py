"""GPUs held beside GPUs busy, idle reservations, and fair shares."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from tenure.allocator.records import CARD
from tenure.client.wire import HostReport
from tenure.client.wire.overview import Share, Source, Usage, Use
from tenure.drivers.gauges import TellsUtilisation
from tenure.drivers.gpus import pooled_uuids
from tenure.model.device import split
from tenure.model.money import round_total
from tenure.model.time import SECOND, Duration
from tenure.service.leader import Leader
from tenure.service.overview import calendar
from tenure.service.overview.holdings import Holding

_NOT_REAL: Final = "This pool is emulated, so no GPU does any work to measure."
_NO_ANSWER: Final = "Prometheus does not answer. The server's log says why."
_NO_SOURCE: Final = (
    "Nothing reports the utilisation of some GPUs. It comes from NVML on the server's machine, from a host's "
    "agent, or from DCGM through `tenure serve --prometheus`; and never for a MIG slice."
)


class _Borrower(NamedTuple):
    tenant: str
    weight: int
    used: int
    """Lately, in units that only compare."""
    running: int
    waiting: int


class Sight(NamedTuple):
    books: calendar.Books
    half_life: Duration
    uuids: Mapping[str, str]
    nvml: Mapping[str, int]
    reports: list[HostReport]
    borrowers: list[_Borrower] | None


def look(leader: Leader, tenant: str | None) -> Sight:
    site, driver = leader.state.site, leader.driver
    uuids, nvml = pooled_uuids(site.pool), dict[str, int]()
    if isinstance(driver, TellsUtilisation):
        uuids, nvml = uuids | dict(driver.devices()), dict(driver.utilisation())
    reports = list(filter(None, map(leader.fabrics.agents.latest, site.hosts)))
    borrowers = None if tenant else list(_borrowers(leader))
    return Sight(calendar.look(leader, tenant), site.contract.half_life, uuids, nvml, reports, borrowers)


def _borrowers(leader: Leader) -> Iterator[_Borrower]:
    fair, waiting = leader.state.fair, Counter(leader.waiting_to_borrow())
    for name, tenant in leader.state.site.contract.tenants.items():
        used = fair.score(name) * tenant.weight
        yield _Borrower(name, tenant.weight, used, fair.accounts[name].running, waiting[name])


@dataclass(slots=True)
class _Sum:
    """In `CARD` units."""

    held: int = 0
    borrowed: int = 0
    measured: int = 0
    busy: float = 0
    sources: set[Source] = field(default_factory=set)

    def add(self, other: "_Sum") -> None:
        self.held += other.held
        self.borrowed += other.borrowed
        self.measured += other.measured
        self.busy += other.busy
        self.sources |= other.sources

    def as_use(self, tenant: str | None, model: str | None) -> Use:
        return Use(
            tenant=tenant,
            model=model,
            held=self.held / CARD,
            borrowed=self.borrowed / CARD,
            measured=self.measured / CARD,
            busy=round(self.busy / CARD, 4) if self.measured else None,
            sources=sorted(self.sources),
        )


def draw(sight: Sight, dcgm: Mapping[str, float] | None) -> Usage:
    """`dcgm` is None if there is a Prometheus, and it does not answer."""
    books, real = sight.books, sight.books.stamp["provenance"] == "measured"
    rows = _rows(sight, _readings(sight, dcgm or {}) if real else {})
    total, tenants, models = _Sum(), defaultdict[str, _Sum](_Sum), defaultdict[str, _Sum](_Sum)
    for (tenant, model), row in rows.items():
        for whole in (total, tenants[tenant], models[model]):
            whole.add(row)
    unmeasured = _NO_ANSWER if dcgm is None else _NO_SOURCE
    sales = [sale for sale in books.sales if books.is_open(sale) or books.earned(sale)]
    return Usage(
        **books.stamp,
        currency=books.currency,
        total=total.as_use(None, None),
        tenants=[tenants[name].as_use(name, None) for name in sorted(tenants)],
        models=[models[name].as_use(None, name) for name in sorted(models)],
        rows=[rows[key].as_use(*key) for key in sorted(rows)],
        unmeasured=_NOT_REAL if not real else unmeasured if total.measured < total.held else None,
        reservations=books.bookings(sales),
        earned=round_total(sum(map(books.earned, sales)), books.currency),
        half_life_s=sight.half_life / SECOND,
        fairness=None if sight.borrowers is None else list(_shares(sight.borrowers)),
    )


def _readings(sight: Sight, dcgm: Mapping[str, float]) -> dict[str, tuple[Source, float]]:
    """By UUID in lower case. The source that is nearest to a card is the one that counts."""
    gpus = (gpu for report in sight.reports for gpu in report.gpus or ())
    agents = {gpu.uuid: gpu.utilisation for gpu in gpus if gpu.utilisation is not None}
    sources: dict[Source, Mapping[str, float]] = {"dcgm": dcgm, "agent": agents, "nvml": sight.nvml}
    return {uuid.lower(): (name, each) for name, found in sources.items() for uuid, each in found.items()}


def _rows(sight: Sight, readings: Mapping[str, tuple[Source, float]]) -> dict[tuple[str, str], _Sum]:
    rows = defaultdict[tuple[str, str], _Sum](_Sum)
    for holding in sight.books.holdings:
        if not holding.run:
            continue
        model, profile = split(holding.run.model or "")
        row = rows[holding.job.tenant, model]
        row.held += holding.size
        row.borrowed += 0 if holding.run.reservation else holding.size
        # A card's utilisation would tell of all who share it.
        for uuid in _cards(holding, sight.uuids) if readings and not profile else ():
            if reading := readings.get(uuid.lower()):
                row.sources.add(reading[0])
                row.measured += CARD
                row.busy += CARD * reading[1] / 100
    return rows


def _cards(holding: Holding, uuids: Mapping[str, str]) -> Iterator[str]:
    for host, names in holding.gpus.items():
        yield from holding.uuids.get(host, ())[: len(names)] or filter(None, map(uuids.get, names))


def _shares(borrowers: list[_Borrower]) -> Iterator[Share]:
    weights = sum(each.weight for each in borrowers if each.running or each.waiting)
    used = sum(each.used for each in borrowers)
    for each in borrowers:
        yield Share(
            tenant=each.tenant,
            weight=each.weight,
            entitled=each.weight / weights if each.running or each.waiting else None,
            share=each.used / used if used else None,
            borrowed=each.running / CARD,
            waiting=each.waiting,
        )
