"""A drill beside the rehearsal of the same scenario, and its plan, for a page or a terminal."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Final

from msgspec import Struct

from tenure.model.scenario import HostDown, Scenario
from tenure.model.statement import JobRecord, Kind, Score, Statement
from tenure.model.time import MINUTE, Duration
from tenure.report import scorecard, words
from tenure.report.console import console, figures, heading, styled, table, verdict
from tenure.report.marks import Tone
from tenure.report.scorecard import Cell
from tenure.report.terminal import cell, print_verdicts

_MOST_PRINTED: Final = 12


class Beside(Struct, frozen=True, kw_only=True):
    rehearsal: Statement
    """Of one trial."""
    trials: int
    planned: int
    jobs: Mapping[str, Sequence[JobRecord]]
    """Each job of the scenario, in each trial."""
    disagreements: Sequence[tuple[Any, ...]]
    """A job, its run, what about, the scheduler's word and the probe's."""
    runs_heard: int
    untested: Sequence[str]

    @property
    def trial_count(self) -> str:
        return (
            words.count(self.trials, "trial")
            if self.trials == self.planned
            else f"{self.trials} of {self.planned} trials"
        )

    def rows(self, drilled: Statement) -> dict[str, tuple[Cell, Cell]]:
        """Rates count every trial. Amounts are for one."""
        first, second = _column(self.rehearsal, 1), _column(drilled, max(1, self.trials))
        each = ", per trial" if self.trials > 1 else ""
        return {label.format(each): (first[label], second[label]) for label in first}

    def job_rows(self) -> list[tuple[str, str, str, str, str]]:
        rehearsed = {job.spec.name: [job] for job in self.rehearsal.jobs}
        sides = ((name, rehearsed.get(name, []), drilled) for name, drilled in self.jobs.items())
        return [
            (name, _waits(one), _waits(many), _states(many), _aside(one, many)) for name, one, many in sides
        ]


def seconds(length: Duration | Fraction) -> str:
    """A drill's waits are short, and its clocks are good to a tenth of a second at best."""
    return (
        f"{words.number(Fraction(length) / 1000, 1).removesuffix('.0')}s"
        if length < MINUTE
        else words.about(round(length))
    )


def _column(statement: Statement, trials: int) -> dict[str, Cell]:
    score, currency = statement.scorecard, statement.currency
    batch = sum(job.spec.kind == "batch" for job in statement.jobs)
    billed = None if score.billed is None else Fraction(score.billed) / trials
    rows = {
        "Results accepted": f"{score.accepted:,} of {batch:,}",
        "Mean wait": "n/a" if score.mean_wait is None else seconds(score.mean_wait),
        "Mean completion": "n/a" if score.mean_completion is None else seconds(score.mean_completion),
        "Preemptions{}": words.number(Fraction(score.preemptions, trials), 1).removesuffix(".0"),
        "GPU-seconds held{}": words.number(Fraction(score.held_gpu_ms) / 1000 / trials),
        "GPU-seconds lost{}": _lost(score, trials),
        f"Billed in {currency.replace('{', '{{').replace('}', '}}')}{{}}": words.amount(billed, currency),
    }
    return scorecard.promise_rows(score) | {label: Cell(text) for label, text in rows.items()}


def _lost(score: Score, trials: int) -> str:
    lost = words.number(Fraction(score.gpu_ms[Kind.LOST]) / 1000 / trials)
    if not score.gpu_ms[Kind.UNREPORTED]:
        return lost
    return f"at least {lost}" if score.gpu_ms[Kind.LOST] else words.NOT_EVIDENCED


def _waits(jobs: Sequence[JobRecord]) -> str:
    waits = sorted(job.runs[0].start - job.submitted for job in jobs if job.runs)
    if not waits:
        return "no start" if jobs else "n/a"
    return " to ".join(dict.fromkeys((seconds(waits[0]), seconds(waits[-1]))))


def _states(jobs: Sequence[JobRecord]) -> str:
    states = Counter(job.state for job in jobs)
    if len(states) < 2:
        return next(iter(states), "not submitted")
    return ", ".join(f"{state} in {trials}" for state, trials in states.items())


def _aside(rehearsed: Sequence[JobRecord], drilled: Sequence[JobRecord]) -> str:
    said = []
    for ending, word in (("preempted", "preempted"), ("fault", "faulted")):
        if trials := sum(any(run.ended == ending for run in job.runs) for job in drilled):
            said.append(f"{word} in {trials} of {len(drilled)} trials" if len(drilled) > 1 else word)
    if _states(rehearsed) != _states(drilled):
        said.append(f"{_states(rehearsed)} in the rehearsal")
    return "; ".join(said)


def print_drill(statement: Statement, beside: Beside, notes: Sequence[str]) -> None:
    out = console()
    print_verdicts(out, statement)
    rows = ([styled(label), *map(cell, cells)] for label, cells in beside.rows(statement).items())
    columns = figures("Rehearsal\nsimulated"), figures(f"Drill, {beside.trial_count}\n{statement.provenance}")
    out.print(heading("Beside the rehearsal"), table("", *columns, rows=rows))
    if found := beside.disagreements:
        more = f"the first {_MOST_PRINTED} of {len(found):,}" if len(found) > _MOST_PRINTED else ""
        said = ((job, verdict(Tone.UNKNOWN, about), *both) for job, _, about, *both in found[:_MOST_PRINTED])
        out.print(heading("Where the probe and the scheduler disagree", more))
        out.print(table("Job", "About", "The scheduler says", "The probe says", rows=said))
    _print_list(out.print, "Not tested", beside.untested)
    _print_list(out.print, "Notes", notes)
    out.print()


def _print_list(show: Callable[..., object], title: str, lines: Sequence[str]) -> None:
    if lines:
        show(heading(title), table("", "", rows=(("-", line) for line in lines)))


def print_plan(
    scenario: Scenario, facts: Mapping[str, str], untested: Sequence[str], *, stderr: bool
) -> None:
    out, jobs = console(stderr=stderr), sorted(scenario.jobs, key=lambda each: each.at)
    rows = (
        (
            words.duration(each.at - scenario.start),
            each.job.name,
            each.job.tenant,
            each.job.service_class,
            "+".join(map(str, each.job.workers)) if len(each.job.workers) < 5 else f"{each.job.gpus:,}",
            words.duration(each.application.runtime),
        )
        for each in jobs[:_MOST_PRINTED]
    )
    more = f"the first {_MOST_PRINTED} of {len(jobs):,} jobs" if len(jobs) > _MOST_PRINTED else ""
    out.print(styled("The plan", "bold"), styled(more, "dim"))
    out.print(table(figures("At"), "Job", "Tenant", "Class", figures("GPUs"), figures("Work"), rows=rows))
    out.print()
    out.print(table("", "", rows=facts.items()))
    if hosts := [each.host for each in scenario.faults if isinstance(each, HostDown)]:
        warning = f"\nIt fails {words.some(hosts)}, with your command. That ends everybody's jobs there."
        out.print(styled(warning, "bold yellow"))
    _print_list(out.print, "Not tested", untested)
    out.print()
