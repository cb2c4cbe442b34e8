"""A Slurm cluster's history, from its files to a statement."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any, TypeAlias

from msgspec import Struct

from tenure.accounting import Accountant
from tenure.accounting.document import to_document
from tenure.audit.drafts import NO_CONTRACT, check_topology, completed, in_its_names
from tenure.audit.hardware import Placer, draft_pool
from tenure.audit.history import History, gather
from tenure.audit.remarks import Remarks, jobs_named
from tenure.audit.reservations import under_reservations
from tenure.audit.stream import events_of
from tenure.audit.testimony import Work, hear
from tenure.formats.progress import read_progress
from tenure.formats.scenario import load_contract, load_pool
from tenure.formats.slurm.cluster import read_cluster
from tenure.formats.slurm.sacct import read_sacct
from tenure.formats.spelling import listed
from tenure.formats.writing import contract_yaml, pool_yaml
from tenure.model.contract import Contract
from tenure.model.errors import InputError, Problem
from tenure.model.events import Event, Provenance
from tenure.model.pool import Pool
from tenure.model.statement import Kind, Statement
from tenure.model.time import Instant
from tenure.terms.eligibility import Site

ProgressBar: TypeAlias = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

_POOL_COMMENT = """A draft pool from a Slurm history. Check each host's GPUs; add any missing hosts.
Topology promises need a topology on each host, such as {leaf: leaf1}."""
_CONTRACT_COMMENT = """A draft contract from a Slurm history: accounts are tenants, and each QOS is a class.
Replace each `unstated` with what was promised. For example:
  start: {within: 5m}         or best-effort
  topology: {within: leaf}    or any
  preemption: {notice: 2m}    or never
  billing: {price: "2.00"}    per GPU-hour
A tenant may hold reservations: [{class: CLASS, blocks: 2, gpus: 8}]."""


class Sources(Struct, frozen=True, kw_only=True):
    sacct: Path
    contract: Path | None = None
    pool: Path | None = None
    cluster: Sequence[Path] = ()
    """Slurm's own account of its nodes and switches, to draft a pool from."""
    since: Instant | None = None
    until: Instant | None = None
    zone: tzinfo = UTC


class Past(Struct, frozen=True):
    """A history, with the pool and the contract that it is read against."""

    history: History
    pool: Pool
    contract: Contract
    placer: Placer
    remarks: Remarks


class Audit(Struct, frozen=True, kw_only=True):
    sources: Sources
    pool: Pool
    contract: Contract
    events: list[Event]
    statement: Statement
    work: list[Work]
    remarks: Remarks

    def drafts(self) -> dict[str, str]:
        """The files that were not given, to fill in."""
        files = {}
        if not self.sources.pool:
            files["pool.yaml"] = pool_yaml(self.pool, comment=_POOL_COMMENT)
        if not self.sources.contract:
            files["contract.yaml"] = contract_yaml(self.contract, comment=_CONTRACT_COMMENT)
        return files

    def document(self) -> dict[str, Any]:
        """That of a rehearsal, with the remarks and each reporting run's work."""
        remarks = {"warnings": self.remarks.warnings, "notes": self.remarks.notes}
        work = [
            {"job": each.job, "run": each.run, "done": _number(each.done), "kept": _number(each.kept)}
            for each in self.work
        ]
        return to_document(self.statement) | remarks | {"work": work}


def read_past(sources: Sources) -> Past:
    if sources.pool and sources.cluster:
        raise InputError(Problem("--pool and --cluster both describe the hosts", "Give one."))
    if sources.since and sources.until and sources.until <= sources.since:
        raise InputError(Problem("--until is not after --from"))
    remarks = Remarks()
    sacct = read_sacct(sources.sacct, sources.zone)
    if sacct.zoneless:
        remarks.notes.append(f"sacct's times name no zone, and are read as {sources.zone} (--zone).")
    history = gather(sacct, sources.since, sources.until, remarks)
    contract = NO_CONTRACT
    if sources.contract:
        contract = load_contract(sources.contract, history.start, draft=True, end=history.end)
    if sources.pool:
        pool = load_pool(sources.pool, history.start)
    else:
        pool = draft_pool(history, read_cluster(sources.cluster), remarks)
    history = in_its_names(history, contract)
    contract = completed(contract, history, remarks)
    check_topology(contract, pool, contract.classes)
    placer = Placer(pool, history)
    if overfull := placer.overfull(history):
        remarks.warnings.append(f"Runs held more GPUs than the pool gives {listed(overfull)}.")
    models = dict.fromkeys(host.model or "" for host in pool.hosts)
    if foreign := [each.name for each in contract.reservations if each.model and each.model not in models]:
        cause = f"reservations name a model that no host has: {listed(foreign)}"
        raise InputError(Problem(cause, f"The pool's models are {listed(models)}.", str(sources.contract)))
    return Past(history, pool, contract, placer, remarks)


@contextmanager
def _no_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    yield lambda _: None


def audit_slurm(
    sources: Sources,
    progress: Sequence[Path] = (),
    *,
    provenance: Provenance = Provenance.MEASURED,
    bar: ProgressBar = _no_bar,
) -> Audit:
    past = read_past(sources)
    heard = hear(past.history, read_progress(progress, sources.zone), past.remarks)
    stream = events_of(past.history, past.placer, heard, provenance)
    events = list(under_reservations(stream, Site(past.pool, past.contract)))
    accountant = Accountant(past.pool, past.contract)
    with bar("Auditing", len(events)) as advance:
        for event in events:
            accountant.record(event)
            advance(1)
    statement = accountant.statement()
    silent = [
        job.spec.name
        for job in statement.jobs
        if any(span.kind is Kind.UNREPORTED for run in job.runs if run.ended for span in run.spans)
    ]
    if silent:
        past.remarks.notes.append(
            f"Lost work is not evidenced for {jobs_named(silent)}: time interrupted with no progress "
            "reports (--progress), or suspended, is unreported."
        )
    work = [work for key in sorted(heard) if (work := heard[key].work(*key))]
    return Audit(
        sources=sources,
        pool=past.pool,
        contract=past.contract,
        events=events,
        statement=statement,
        work=work,
        remarks=past.remarks,
    )


def _number(count: Any) -> int | float:
    return int(count) if count == int(count) else float(count)
