"""The report: one offline page that says which promises were kept, and shows the evidence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from tenure.model.contract import Contract
from tenure.model.events import Event
from tenure.model.pool import Pool
from tenure.model.statement import Statement
from tenure.report import invoice, scorecard, verdicts
from tenure.report.drill import Beside
from tenure.report.page import render
from tenure.report.payload import payload
from tenure.report.reading import Reading
from tenure.report.term_sheet import CLAUSES, term_sheet
from tenure.report.unknowns import describe, unknowns

MOST_JOBS: Final = 50_000
"""Past this a browser labours. Later jobs count in every figure, but are not drawn or listed."""


def report_html(
    pool: Pool,
    contract: Contract,
    statement: Statement,
    events: Iterable[Event],
    *,
    others: Mapping[str, Statement] | None = None,
    title: str = "",
    notes: Sequence[str] = (),
    drill: Beside | None = None,
) -> str:
    """`events` is the whole stream that the statement was made from, and is read once.

    `others` are the statements of other policies on the same jobs, by name. `title` names the scenario, and
    `notes` say what was assumed in making the record.
    """
    jobs = statement.jobs[:MOST_JOBS]
    reading = Reading(pool, {job.spec.name for job in jobs}.__contains__)
    reading.read(events)
    policies = {statement.scheduler: statement, **(others or {})}
    gpus = list(reading.fabrics.gpus.values())
    return render(
        "report.html",
        styles=("timeline.css", "report.css", *(("drill.css",) if drill else ())),
        scripts=("main.js",),
        title=title,
        notes=notes,
        drill=drill,
        pool=pool,
        statement=statement,
        score=statement.scorecard,
        headline=verdicts.headline(statement.scorecard, statement.partial),
        findings=verdicts.findings(statement),
        cautions=verdicts.cautions(statement),
        policies=list(policies),
        policy_notes=list(scorecard.billing_notes(policies)),
        policy_rows=scorecard.side_by_side(
            [each.scorecard for each in policies.values()], statement.currency
        ),
        services=sum(job.spec.kind == "service" for job in statement.jobs),
        jobs_shown=len(jobs),
        gpus=gpus,
        unknowns=unknowns(statement.effects, gpus),
        reading=reading,
        sheet=term_sheet(contract, pool.handover),
        payload=payload(pool, statement, jobs, reading),
        CLAUSES=CLAUSES,
        describe=describe,
        invoices=invoice,
        scorecard=scorecard,
    )
