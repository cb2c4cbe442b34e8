"""Why one job fared as it did: its story, and whatever stands in its way."""

from collections.abc import Iterable
from typing import Any, Final

from msgspec import Struct, to_builtins
from rich.console import Console
from rich.table import Column
from rich.text import Text

from tenure.accounting.document import broken_document, job_document, line_document
from tenure.model.events import Event
from tenure.model.pool import Pool
from tenure.model.refusal import REASONS, Reason, Refusal
from tenure.model.statement import JobRecord, Statement, Verdict
from tenure.model.time import format_instant
from tenure.report import invoice, words
from tenure.report.console import console, figures, heading, styled, table, verdict
from tenure.report.fabric import Gpu
from tenure.report.marks import Tone
from tenure.report.reading import Reading
from tenure.report.story import Line, estimate, size
from tenure.report.terminal import provenance
from tenure.report.unknowns import Unknown, unknowns

_FABRIC_REASONS: Final = (Reason.UNKNOWN_EFFECT, Reason.PREREQUISITE, Reason.MOVING)
MOST_LINES: Final = 120
TONES: Final = {
    Verdict.KEPT: Tone.GOOD,
    Verdict.BROKEN: Tone.BAD,
    Verdict.NOT_EVIDENCED: Tone.UNKNOWN,
    Verdict.NOT_PROMISED: Tone.NONE,
}


class Why(Struct, frozen=True):
    statement: Statement
    job: JobRecord
    story: list[Line]
    gpus: list[Gpu]
    """The pooled GPUs that were ever its own, or that hold it up."""
    unknowns: list[Unknown]


def why(pool: Pool, statement: Statement, job: JobRecord, events: Iterable[Event]) -> Why:
    name = job.spec.name
    reading = Reading(pool, name.__eq__)
    reading.read(events)
    gpus = reading.fabrics.gpus.values()
    own = {gpu.name for gpu in gpus if any(state.job == name for state in gpu.history)}
    held_up = job.reason is not None and job.reason.reason in _FABRIC_REASONS
    waiting = job.state == "waiting"
    doubts = [
        each
        for each in unknowns(statement.effects, gpus)
        if held_up or each.job == name or (waiting and each.gpu in own)
    ]
    own |= {each.gpu for each in doubts}
    return Why(statement, job, reading.stories.lines[name], [g for g in gpus if g.name in own], doubts)


def why_document(answer: Why) -> dict[str, Any]:
    """The job as in `rehearse --json`, and more."""
    job = answer.job
    return {
        "provenance": answer.statement.provenance,
        **job_document(job),
        "waited_for": job.waited_for,
        "exclusions": job.excluded,
        "notices": [
            {
                **to_builtins(notice),
                "at": format_instant(notice.at),
                "stop_at": format_instant(notice.stop_at),
            }
            for run in job.runs
            if (notice := run.notice)
        ],
        "broken": [broken_document(each) for each in job.broken],
        "story": [_timed(line, "at") for line in answer.story],
        "gpus": [
            {"name": gpu.name, "fabric": gpu.fabric, "history": [_timed(each, "at") for each in gpu.history]}
            for gpu in answer.gpus
        ],
        "unknowns": [_timed(each, "since") for each in answer.unknowns],
        "lines": [line_document(line) for line in job.lines],
    }


def _timed(record: Struct, field: str) -> dict[str, Any]:
    return {**to_builtins(record), field: format_instant(getattr(record, field))}


def print_why(answer: Why) -> None:
    out, job = console(), answer.job
    spec = job.spec
    out.print(styled(f"{spec.name}: {job.state}", "bold"))
    out.print(f"{size(spec)}, tenant {spec.tenant}, class {spec.service_class}. {_in_short(job)}".strip())
    out.print(provenance(answer.statement.provenance))
    if refusal := job.reason or job.waited_for:
        _print_refusal(out, answer, refusal)
    for each in answer.unknowns:
        _print_unknown(out, each)
    if job.broken:
        rows = ((verdict(Tone.BAD, each.promise), f"{each.cause} ({each.clause})") for each in job.broken)
        out.print(heading("Broken promises"), table("", "", rows=rows))
    _print_runs(out, job)
    _print_story(out, answer.story)
    if job.excluded:
        hosts = ((words.some(each.hosts, 12), each.layer, each.reason) for each in job.excluded)
        out.print(heading("Hosts it may not use"), table("Hosts", "First rule failed", "Reason", rows=hosts))
    for gpu in answer.gpus:
        _print_gpu(out, gpu, job)
    if job.lines:
        items = (invoice.item(line, answer.statement.currency) for line in job.lines)
        bill = table("Item", "Class", *map(figures, ("GPU-hours", "Rate", "Amount")))
        for item in items:
            bill.add_row(item.what, item.service_class, item.gpu_hours, item.rate, item.amount)
        out.print(heading("Its invoice lines", answer.statement.currency), bill)


def _in_short(job: JobRecord) -> str:
    if not job.runs:
        return ""
    waited = job.runs[0].start - (job.submitted if job.lined_up is None else job.lined_up)
    said = f"It started after {words.about(waited)}" if waited else "It started at once"
    preempted = [run for run in job.runs if run.ended == "preempted"]
    if not preempted:
        return f"{said}."
    claimants = dict.fromkeys(run.notice.claimant for run in preempted if run.notice)
    whom = words.some([name for name in claimants if name])
    times = "once" if len(preempted) == 1 else f"{len(preempted):,} times"
    return f"{said} and was preempted {times}{f', for {whom}' if whom else ''}."


def _print_refusal(out: Console, answer: Why, refusal: Refusal) -> None:
    title = {"refused": "Why it was refused", "waiting": "Why it waits"}.get(
        answer.job.state, "Why it waited"
    )
    rows = [("Because", f"{REASONS[refusal.reason]} ({refusal.reason})")]
    if refusal.withheld:
        rows.append(("Details", "left out of one tenant's packet, as they tell of the others"))
    else:
        rows += [("Needed", refusal.needed), ("Found", refusal.found), ("Clause", refusal.clause)]
    if answer.job.due is not None:
        rows.append(("Due since", words.moment(answer.job.due)))
    out.print(heading(title), table(Column(style="dim", no_wrap=True), "", rows=rows))
    if answer.job.estimate is not None:
        out.print(estimate(answer.job.estimate))


def _print_unknown(out: Console, unknown: Unknown) -> None:
    rows = [
        ("Cause", unknown.cause),
        *([("Last seen", unknown.seen)] if unknown.seen else []),
        ("Meanwhile", unknown.consequence),
        *(("Or" if index else "Settled if", way) for index, way in enumerate(unknown.settled_by)),
    ]
    out.print(heading(f"Unknown: {unknown.what}", f"since {words.moment(unknown.since)}"))
    out.print(table(Column(style="dim", no_wrap=True), "", rows=rows))


def _print_runs(out: Console, job: JobRecord) -> None:
    if not job.runs:
        return
    runs = table("Started", "Lasted", "Ended", "Promises")
    for run in job.runs[-MOST_LINES:]:
        due = "" if run.due is None else f" ({words.duration(run.start - run.due)} after falling due)"
        judged = (
            ("start", run.start_verdict, due),
            ("topology", run.topology_verdict, ""),
            ("preemption", run.preemption_verdict, ""),
        )
        promises = Text(", ").join(
            verdict(TONES[found], f"{promise} {found.replace('_', ' ')}{more}")
            for promise, found, more in judged
            if found
        )
        lasted = "still running" if run.end is None else words.about(run.end - run.start)
        runs.add_row(words.moment(run.start), lasted, run.ended, promises)
    out.print(heading("Its runs"), runs)


def _print_story(out: Console, story: list[Line]) -> None:
    lines = table(
        Column("When", style="dim", no_wrap=True),
        Column("Stage", style="bold", no_wrap=True),
        "What the record shows",
        figures("Event"),
    )
    half = MOST_LINES // 2
    left_out = range(half, len(story) - half)
    day = None
    for index, line in enumerate(story):
        if index not in left_out:
            date, _, clock = words.moment(line.at).partition(" ")
            if date != day and day is not None:
                lines.add_row(date)
            day = date
            text = verdict(line.tone, line.text) if line.tone else line.text
            lines.add_row(clock, line.stage, text, str(line.event))
        elif index == half:
            lines.add_row("", "", styled(f"{words.count(len(left_out), 'event')} more: see --json", "dim"))
    out.print(heading("Its story", f"from {words.moment(story[0].at).split()[0]}, UTC"), lines)


def _print_gpu(out: Console, gpu: Gpu, job: JobRecord) -> None:
    """From the state before the job came, to the one that it left behind."""
    own = [index for index, state in enumerate(gpu.history) if state.job == job.spec.name]
    first = max(0, own[0] - 1) if own else -1
    states = gpu.history[first : own[-1] + 2 if own and job.state != "waiting" else None][-MOST_LINES:]
    rows = ((words.moment(each.at), each.allocation, each.attachment, str(each.event)) for each in states)
    out.print(heading(gpu.name, f"{gpu.model} on fabric {gpu.fabric}"))
    out.print(table("From", "Allocation", "Attachment", figures("Event"), rows=rows))
