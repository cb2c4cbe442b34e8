"""Running totals. They take the same room after a million jobs as after a thousand."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from decimal import Decimal
from fractions import Fraction
from typing import Any, Final, TypeAlias

from tenure.accounting.billing import could_be_credited
from tenure.accounting.story import UNREPORTED, Story
from tenure.model.events import Ending
from tenure.model.money import GpuTime, cost, round_total
from tenure.model.statement import Invoice, InvoiceLine, Kind, Score, State, Tally, Verdict
from tenure.model.time import FOREVER, HOUR, SECOND, Duration, Instant

ByRate: TypeAlias = defaultdict[Decimal | None, GpuTime]
"""Adding GPU time and pricing it once is as exact as pricing each line, and far cheaper."""

_EXACT_WAITS: Final = 10_000
_FINISHED, _PREEMPTED, _FAULT = Ending.FINISHED, Ending.PREEMPTED, Ending.FAULT


def _totals() -> defaultdict[Any, Any]:
    return defaultdict(int)


@dataclass(slots=True)
class Book:
    """One tenant's totals, or the sum of several."""

    states: defaultdict[State, int] = field(default_factory=_totals)
    endings: defaultdict[Ending | None, int] = field(default_factory=_totals)
    starts: defaultdict[Verdict | None, int] = field(default_factory=_totals)
    placements: defaultdict[Verdict | None, int] = field(default_factory=_totals)
    notices: defaultdict[Verdict | None, int] = field(default_factory=_totals)
    gpu_ms: defaultdict[str, GpuTime] = field(default_factory=_totals)
    waits: defaultdict[int, int] = field(default_factory=_totals)
    """How many jobs waited each number of seconds, rounded up to four significant digits."""
    charges: ByRate = field(default_factory=_totals)
    credits: ByRate = field(default_factory=_totals)
    services: ByRate = field(default_factory=_totals)
    """Services' charges less their credits."""
    in_doubt: ByRate = field(default_factory=_totals)
    self_reported: int = 0
    wait: Duration = 0
    completed: int = 0
    completion: Duration = 0

    def add_job(self, story: Story, lines: tuple[InvoiceLine, ...]) -> None:
        self.states[story.state] += 1
        if story.judged_by == "exit-code" and story.state == "accepted":
            self.self_reported += 1
        if story.runs and story.lined_up is not None:
            first = story.runs[0].started
            if first.began is None:
                self.wait += first.at - story.lined_up
                seconds = -((story.lined_up - first.at) // SECOND)
                self.waits[seconds if seconds <= _EXACT_WAITS else _four_digits(seconds)] += 1
            for run in story.runs:
                self.endings[run.ended] += 1
                self.placements[run.topology_verdict] += 1
                self.notices[run.preemption_verdict] += 1
                if run.ended is _FINISHED and run.end is not None and first.began is None:
                    self.completed += 1
                    self.completion += run.end - story.lined_up
            self.add_doubts(story)
        for line in lines:
            self.add_line(line)
        if story.spec.kind == "service":
            for line in lines:
                self.services[line.rate] += -line.gpu_ms if line.category == "credit" else line.gpu_ms

    def add_doubts(self, story: Story, since: Instant = -FOREVER) -> None:
        for run in story.runs:
            for span in run.spans:
                if span.kind is UNREPORTED and span.end > since and could_be_credited(run, story):
                    self.in_doubt[run.terms.billing.price] += run.gpus * (span.end - max(since, span.start))

    def add_line(self, line: InvoiceLine) -> None:
        if line.flat is not None:
            # A sum of money is one hour at that rate.
            (self.credits if line.flat < 0 else self.charges)[abs(line.flat)] += HOUR
        elif line.category == "credit":
            self.credits[line.rate] += line.gpu_ms
        else:
            self.charges[line.rate] += line.gpu_ms
            self.gpu_ms[line.kind] += line.gpu_ms

    def invoice(self, tenant: str, currency: str, lines: tuple[InvoiceLine, ...]) -> Invoice:
        charges, credits, in_doubt = _priced(self.charges), _priced(self.credits), _priced(self.in_doubt)
        return Invoice(
            tenant=tenant,
            currency=currency,
            total=None if charges is None or credits is None else round_total(charges - credits, currency),
            charges=charges,
            credits=credits,
            could_be_owed=None if in_doubt is None else round_total(in_doubt, currency),
            unreported_gpu_ms=self.gpu_ms.get(UNREPORTED, 0),
            lines=lines,
        )

    def score(self, invoices: Sequence[Invoice], currency: str) -> Score:
        totals = [invoice.total for invoice in invoices if invoice.total is not None]
        billed = sum(map(Fraction, totals)) if len(totals) == len(invoices) else None
        accepted, services = self.states.get("accepted", 0), _priced(self.services)
        per_result = None
        if accepted and billed is not None and services is not None:
            per_result = round_total((billed - services) / accepted, currency)
        gpu_ms = {kind: self.gpu_ms.get(kind, 0) for kind in Kind}
        started = sum(self.waits.values())
        return Score(
            jobs=sum(self.states.values()),
            states=dict(sorted(self.states.items())),
            accepted=accepted,
            self_reported=self.self_reported,
            refused=self.states.get("refused", 0),
            preemptions=self.endings.get(_PREEMPTED, 0),
            faults=self.endings.get(_FAULT, 0),
            start_promises=_tally(self.starts),
            placements=_tally(self.placements),
            notices=_tally(self.notices),
            held_gpu_ms=sum(gpu_ms.values()),
            gpu_ms=gpu_ms,
            started=started,
            waited=started - self.waits.get(0, 0),
            mean_wait=Fraction(self.wait, started) if started else None,
            p99_wait=_p99(self.waits),
            mean_completion=Fraction(self.completion, self.completed) if self.completed else None,
            billed=None if billed is None else round_total(billed, currency),
            cost_per_accepted=per_result,
        )


def sum_of(books: Iterable[Book]) -> Book:
    whole = Book()
    for book in books:
        for name in (each.name for each in fields(Book)):
            part, total = getattr(book, name), getattr(whole, name)
            if isinstance(part, dict):
                for key, value in part.items():
                    total[key] += value
            else:
                setattr(whole, name, total + part)
    return whole


def _priced(by_rate: ByRate) -> Fraction | None:
    if by_rate.get(None):
        return None
    return sum((cost(gpu_ms, rate) for rate, gpu_ms in by_rate.items() if rate is not None), Fraction())


def _tally(verdicts: dict[Verdict | None, int]) -> Tally:
    kept, broken, not_evidenced, not_promised = (verdicts.get(verdict, 0) for verdict in Verdict)
    return Tally(kept + broken + not_evidenced, kept, broken, not_evidenced, not_promised)


def _four_digits(seconds: int) -> int:
    step: int = 10 ** (len(str(seconds)) - 4)
    return -(-seconds // step) * step


def _p99(waits: dict[int, int]) -> Duration | None:
    rank = -(-sum(waits.values()) * 99 // 100)
    for seconds in sorted(waits):
        rank -= waits[seconds]
        if rank <= 0:
            return seconds * SECOND
    return None
