"""One tenant's packet, which verifies alone and holds nothing of any other tenant."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Final
from urllib.parse import quote

import msgspec

from tenure.accounting import Accountant
from tenure.evidence import claims
from tenure.evidence.loans import Loan, with_loans
from tenure.evidence.manifest import PACKET
from tenure.evidence.packet import Packet
from tenure.evidence.tenant_events import tenant_events
from tenure.evidence.tenant_terms import Used, tenant_terms
from tenure.evidence.verify import verify
from tenure.evidence.writer import PacketWriter
from tenure.formats.spelling import quoted
from tenure.model.errors import InputError, Problem
from tenure.model.events import Event
from tenure.model.statement import InvoiceLine, JobRecord, Statement
from tenure.terms.eligibility import Site

PASSES: Final = 3
"""How often `export_tenant` reads the events."""


def destination(tenant: str, out: Path | None) -> Path:
    """A folder need not exist yet. A tenant's name never chooses one."""
    if out is None:
        return Path(f"evidence-{quote(tenant, safe='')}.zip")
    return out if out.suffix.lower() == ".zip" and not out.is_dir() else out / PACKET


def export_tenant(
    packet: Packet, name: str, out: Path, advance: Callable[[int], object] = lambda _: None
) -> Statement:
    """Verifies the packet, then signs the tenant's part of it with this user's key. Returns that part."""
    tenant = packet.tenant(name)
    if out.exists() and out.samefile(packet.path):
        raise InputError(Problem("this would replace the whole packet", "Give --out another path.", str(out)))
    billed: Counter[bytes] = Counter()

    def note_lines(job: JobRecord) -> None:
        if job.spec.tenant == name:
            billed.update(_substance(job.lines))

    def own_events() -> Iterator[Event]:
        return tenant_events(_counted(packet.events(), advance), tenant)

    whole = verify(packet, keys=(), on_event=lambda _: advance(1), on_job=note_lines).statement
    invoice = next(each for each in whole.invoices if each.tenant == name)
    loans = [Loan(line.reservation or "", str(line.gpu_ms)) for line in invoice.lines if line.kind == "lent"]
    pool, contract = tenant_terms(Site(packet.pool, packet.contract), tenant, Used(tenant, own_events()))
    accountant = Accountant(pool, contract, lending=False)
    with PacketWriter(out, pool, contract, tenant=name) as writer:
        for event in own_events():
            writer.record(event)
            accountant.record(event)
        part = with_loans(accountant, loans)
        same_lines = billed == Counter(line for job in part.jobs for line in _substance(job.lines))
        if not same_lines or part.scorecard.tenants[name] != whole.scorecard.tenants[name]:
            cause = f"the events of tenant {quoted(name)} alone do not give its invoice and scorecard"
            raise InputError(Problem(cause, "This is a fault in Tenure: please report it.", str(packet.path)))
        writer.finish(part)
    return part


def _counted(events: Iterable[Event], advance: Callable[[int], object]) -> Iterator[Event]:
    for event in events:
        advance(1)
        yield event


def _substance(lines: Iterable[InvoiceLine]) -> Iterator[bytes]:
    """All but the event numbers, which are the tenant's own in its packet."""
    return (msgspec.json.encode(claims.line_claim("", line) | {"events": ()}) for line in lines)
