"""A server's jobs at the terminal: a list, one job, and its story."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Final

from rich.table import Column, Table
from rich.text import Text

from tenure.client import wire
from tenure.model.refusal import REASONS, WITHHELD
from tenure.model.statement import InvoiceLine, Verdict
from tenure.model.time import to_instant
from tenure.report import invoice, words
from tenure.report.console import figures, heading, styled, table, verdict
from tenure.report.live import facts, say, when
from tenure.report.marks import Tone
from tenure.report.story import estimate
from tenure.report.why import MOST_LINES, TONES

_STYLES: Final = {
    "running": "green",
    "waiting": "yellow",
    **dict.fromkeys(("rejected", "failed", "expired", "refused"), "red"),
}
_STATES: Final = {
    "waiting": "is submitted",
    "finished": "has finished, and its result awaits acceptance",
    "accepted": "has finished, and its result is accepted",
    "rejected": "has finished, and its result is rejected",
    "failed": "has failed. `tenure logs` and `tenure why` say more",
    "expired": "has expired",
}
_REASONS: Final = {str(reason): said for reason, said in REASONS.items()}


def print_jobs(jobs: Sequence[wire.JobSummary], *, of_all: bool, more: bool) -> None:
    if not jobs:
        say("No jobs.")
        return
    note = "Note" if any(map(_note, jobs)) else ""
    listed = table("Job", "Class", figures("GPUs"), "State", Column("Submitted, UTC", no_wrap=True), note)
    for job in jobs:
        name = f"{job.tenant}/{job.name}" if of_all else job.name
        listed.add_row(name, job.service_class, _size(job), _state(job), when(job.submitted), _note(job))
    say(listed)
    if more:
        say(styled(f"These are the newest {len(jobs):,}. For more, give --last.", "dim"))


def print_state(job: wire.JobSummary, *, stderr: bool = False) -> None:
    """One line, and for a refusal both sides of it."""
    if job.state == "refused" and job.refusal:
        say(verdict(Tone.BAD, f"Job {job.name} is refused."), _refusal(job.refusal), stderr=stderr)
        return
    if job.state == "waiting" and job.refusal:
        said = f"is submitted, and waits: {_because(job.refusal)}"
    else:
        said = _STATES.get(job.state, f"is {job.state}")
    say(styled(f"Job {job.name} {said}.", _STYLES.get(job.state, "")), stderr=stderr)


def print_job(job: wire.Job) -> None:
    _print_facts(job)
    if job.refusal and job.state in ("waiting", "refused"):
        say(heading(_why(job)), _refusal(job.refusal))
    _print_runs(job)


def print_live_why(answer: wire.Why) -> None:
    job = answer.job
    _print_facts(job)
    if refusal := answer.waits_for or job.refusal:
        say(heading(_why(job)), _refusal(refusal))
    if answer.estimate:
        say(estimate(to_instant(answer.estimate.replace(microsecond=0))))
    _print_runs(job)
    story = table(Column("When, UTC", style="dim", no_wrap=True), "What the record shows", figures("Event"))
    if (left_out := len(answer.story) - MOST_LINES) > 0:
        story.add_row("", styled(f"{words.count(left_out, 'earlier event')}: see --json", "dim"))
    for told in answer.story[-MOST_LINES:]:
        story.add_row(when(told.at), told.text, str(told.event))
    say(heading("Its story"), story)
    if job.lines:
        bill = table("Item", "Class", *map(figures, ("GPU-hours", "Rate", "Amount")))
        for line in job.lines:
            item = invoice.item(_line(line), answer.currency)
            bill.add_row(item.what, item.service_class, item.gpu_hours, item.rate, item.amount)
        say(heading("Its invoice lines", answer.currency), bill)


def _line(line: wire.Line) -> InvoiceLine:
    times = {"start": to_instant(line.start), "end": to_instant(line.end)}
    fields = {**line.model_dump(by_alias=False), **times, "gpu_ms": Fraction(line.gpu_ms)}
    return InvoiceLine(**{name: fields[name] for name in InvoiceLine.__struct_fields__ if name in fields})


def _print_facts(job: wire.Job) -> None:
    say(
        Text.assemble(styled(f"{job.name}: ", "bold"), _state(job)),
        facts(
            ("Tenant", job.tenant),
            ("Class", job.service_class + (", as a service" if job.kind == "service" else "")),
            ("GPUs", _size(job)),
            ("Submitted", f"{when(job.submitted)} UTC"),
            ("Due since", when(job.due)),
            ("Ended", when(job.ended)),
            ("Judged by", job.judged_by),
        ),
    )


def _print_runs(job: wire.Job) -> None:
    if job.broken:
        rows = ((verdict(Tone.BAD, each.promise), f"{each.cause} ({each.clause})") for each in job.broken)
        say(heading("Broken promises"), table("", "", rows=rows))
    if not job.runs:
        return
    runs = table(Column("Started", no_wrap=True), "Class", "Hosts", "Lasted", "Ended", "Promises")
    for run in job.runs[-MOST_LINES:]:
        promises = Text(", ").join(
            verdict(TONES[Verdict(found)], f"{promise} {found.replace('_', ' ')}")
            for promise, found in run.promises.items()
            if found
        )
        lasted = words.about(to_instant(run.end) - to_instant(run.start)) if run.end else "still running"
        hosts = words.some(list(run.hosts), 4)
        runs.add_row(when(run.start), run.service_class, hosts, lasted, run.ended, promises)
    say(heading("Its runs"), runs)


def _state(job: wire.JobSummary) -> Text:
    return styled(job.state, _STYLES.get(job.state, ""))


def _size(job: wire.JobSummary) -> str:
    if len(job.workers) > 1 == len(set(job.workers)):
        return f"{len(job.workers)} x {job.workers[0]}"
    return "+".join(map(str, job.workers))


def _note(job: wire.JobSummary) -> str:
    if job.state in ("waiting", "refused"):
        return _because(job.refusal) if job.refusal else ""
    return "awaits acceptance" if job.state == "finished" else ""


def _why(job: wire.JobSummary) -> str:
    return {"refused": "Why it was refused", "waiting": "Why it waits"}.get(job.state, "Why it waited")


def _because(refusal: wire.Refusal) -> str:
    return _REASONS.get(refusal.reason, refusal.reason)


def _refusal(refusal: wire.Refusal) -> Table:
    because = ("Because", f"{_because(refusal)} ({refusal.reason})")
    if refusal.found == WITHHELD:
        return facts(because, ("Details", "withheld, as they tell of the pool or of other tenants"))
    return facts(because, ("Needed", refusal.needed), ("Found", refusal.found), ("Clause", refusal.clause))
