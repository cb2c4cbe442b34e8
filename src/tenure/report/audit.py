"""An audit at the terminal: the statement, what each tenant got, and what the figures rest on."""

from collections.abc import Sequence

from tenure.model.statement import Score, Statement
from tenure.report import scorecard, words
from tenure.report.console import console, figures, heading, styled, table
from tenure.report.terminal import print_statement

_COLUMNS = ("Jobs", "Accepted", "GPU-hours", "Mean wait", "99th-percentile wait", "Preemptions", "Faults")


def print_audit(statement: Statement, notes: Sequence[str]) -> None:
    print_statement(statement)
    out = console()
    tenants = sorted(statement.scorecard.tenants.items(), key=lambda each: -each[1].held_gpu_ms)
    rows = ((name, *_figures(score)) for name, score in tenants)
    out.print(heading("Tenants"), table("Tenant", *map(figures, _COLUMNS), rows=rows))
    if notes:
        out.print(heading("Notes"), table("", "", rows=(("-", note) for note in notes)))
    out.print()


def print_warnings(warnings: Sequence[str]) -> None:
    """Unwrapped, since some end in a command to copy."""
    for warning in warnings:
        console(stderr=True).print(styled(f"Warning: {warning}", "yellow"), soft_wrap=True)


def _figures(score: Score) -> tuple[str, ...]:
    return (
        f"{score.jobs:,}",
        f"{score.accepted:,}",
        words.gpu_hours(score.held_gpu_ms),
        scorecard.span(score.mean_wait),
        scorecard.span(score.p99_wait),
        f"{score.preemptions:,}",
        f"{score.faults:,}",
    )
