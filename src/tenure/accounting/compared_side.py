"""One side of a comparison: what was asked of a pool, and what it delivered."""

from decimal import Decimal
from fractions import Fraction

from msgspec import Struct

from tenure.model.contract import Contract, ServiceClass
from tenure.model.events import (
    EffectIntended,
    EffectSettled,
    EffectUnknown,
    Event,
    GpuLocated,
    GpuQuarantined,
    Provenance,
)
from tenure.model.money import GpuTime
from tenure.model.statement import Contention, JobRecord, Kind, Score, Statement
from tenure.model.time import Duration, Instant


class Size(Struct, frozen=True, gc=False):
    """With its name, what makes a job the same. Its tenant, class and GPU model may differ by provider."""

    workers: tuple[int, ...]
    slice: str | None
    kind: str


class Side(Struct, frozen=True, kw_only=True):
    name: str
    provenance: Provenance
    scheduler: str
    tenant: str | None
    """Set where the packet holds one tenant's part. That shows no contention, moves or quarantine."""
    currency: str
    period: Duration
    score: Score
    contention: Contention | None
    classes: tuple[ServiceClass, ...]
    """Those that its jobs asked for or ran under."""
    rate: Fraction | None
    """The price of a GPU-hour, weighted by the time held in each class. None if unstated, or if none was."""
    jobs: dict[str, Size]
    accepted: frozenset[str]
    worked: dict[str, Duration]
    """How long each accepted job did useful work, where none of its time is unreported."""
    served: frozenset[str]
    """Services that ran to their end. They have no result, and dropping one must not pass for a saving."""
    reserved_gpu_ms: GpuTime
    """What its reservations were billed for, used or not."""
    credits: Fraction | None
    could_be_owed: Decimal | None
    moves: int | None
    quarantined_gpu_ms: int | None
    partial: str | None = None
    """Why its drill stopped early."""

    @property
    def idle(self) -> bool:
        """Known never to have had to choose between two jobs."""
        if self.contention is None or self.score.preemptions:
            return False
        return self.contention.peak_demand < self.contention.pool_gpus


class SideBuilder:
    """Is told of each event and each job, and keeps little of either."""

    def __init__(self) -> None:
        self._jobs: dict[str, Size] = {}
        self._accepted: set[str] = set()
        self._worked: dict[str, Duration] = {}
        self._served: set[str] = set()
        self._held: dict[str, GpuTime] = {}
        self._moves = 0
        self._gpu_of_effect: dict[int, str] = {}
        self._quarantined: dict[str, Instant] = {}
        self._quarantined_gpu_ms = 0

    def event(self, event: Event) -> None:
        match event:
            case EffectIntended():
                self._gpu_of_effect[event.effect] = event.gpu
                self._moves += event.kind == "attach"
            case EffectUnknown() if event.effect in self._gpu_of_effect:
                self._quarantined.setdefault(self._gpu_of_effect[event.effect], event.at)
            case GpuQuarantined():
                self._quarantined.setdefault(event.gpu, event.at)
            case EffectSettled() if event.effect in self._gpu_of_effect:
                self._release(self._gpu_of_effect.pop(event.effect), event.at)
            case GpuLocated():
                self._release(event.gpu, event.at)

    def job(self, job: JobRecord) -> None:
        spec = job.spec
        self._jobs[spec.name] = Size(tuple(sorted(spec.workers)), spec.slice, spec.kind)
        if job.state == "accepted":
            self._accepted.add(spec.name)
            spans = [span for run in job.runs for span in run.spans]
            if all(span.kind is not Kind.UNREPORTED for span in spans):
                self._worked[spec.name] = sum(x.end - x.start for x in spans if x.kind is Kind.USEFUL)
        elif job.state == "finished" and spec.kind == "service":
            self._served.add(spec.name)
        self._held.setdefault(spec.service_class, 0)
        for line in job.lines:
            if line.category in ("usage", "covered"):
                self._held[line.service_class] = self._held.get(line.service_class, 0) + line.gpu_ms

    def side(self, name: str, statement: Statement, contract: Contract, tenant: str | None = None) -> Side:
        for gpu in list(self._quarantined):
            self._release(gpu, statement.end)
        priced = statement.scorecard.billed is not None
        invoices = statement.invoices
        return Side(
            name=name,
            provenance=statement.provenance,
            scheduler=statement.scheduler,
            tenant=tenant,
            currency=statement.currency,
            period=statement.end - statement.start,
            score=statement.scorecard,
            contention=statement.scorecard.contention if tenant is None else None,
            classes=tuple(terms for each, terms in contract.classes.items() if each in self._held),
            rate=self._rate(contract),
            jobs=self._jobs,
            accepted=frozenset(self._accepted),
            worked=self._worked,
            served=frozenset(self._served),
            reserved_gpu_ms=sum(
                line.gpu_ms for each in invoices for line in each.lines if line.category == "reservation"
            ),
            credits=Fraction(sum(each.credits or 0 for each in invoices)) if priced else None,
            could_be_owed=Decimal(sum(each.could_be_owed or 0 for each in invoices)) if priced else None,
            moves=self._moves if tenant is None else None,
            quarantined_gpu_ms=self._quarantined_gpu_ms if tenant is None else None,
            partial=statement.partial,
        )

    def _release(self, gpu: str, at: Instant) -> None:
        self._quarantined_gpu_ms += at - self._quarantined.pop(gpu, at)

    def _rate(self, contract: Contract) -> Fraction | None:
        held = {name: gpu_ms for name, gpu_ms in self._held.items() if gpu_ms}
        weighted = Fraction()
        for name, gpu_ms in held.items():
            if (price := contract.classes[name].billing.price) is None:
                return None
            weighted += Fraction(price) * gpu_ms
        return weighted / sum(held.values()) if held else None
