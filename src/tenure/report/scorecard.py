"""A scorecard's rows, so that policies or tenants can be set side by side in any view."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Final

from msgspec import Struct

from tenure.model.statement import Kind, Score, Scorecard, Statement, Tally
from tenure.report.marks import Tone
from tenure.report.verdicts import judge
from tenure.report.words import NOT_EVIDENCED, UNSTATED, about, gpu_hours, money, percent

KINDS: Final = {
    Kind.USEFUL: "Useful work",
    Kind.STARTUP: "Start-up",
    Kind.CHECKPOINT: "Checkpoints",
    Kind.RESTART: "Restarts",
    Kind.LOST: "Lost work",
    Kind.UNREPORTED: "Unreported time",
}


class Cell(Struct, frozen=True):
    text: str
    tone: Tone | None = None


def kept(tally: Tally) -> Cell:
    tone, verdict = judge(tally)
    if not (tally.kept or tally.broken):
        return Cell(verdict.lower(), tone)
    doubt = f", {tally.not_evidenced:,} {NOT_EVIDENCED}" if tally.not_evidenced else ""
    return Cell(f"{tally.kept:,} of {tally.made:,}{doubt}", tone)


def hours_of(kind: Kind, score: Score) -> str:
    """Unreported time may be of any kind, so beside it each other kind is only a floor."""
    held = score.gpu_ms[kind]
    if kind is Kind.UNREPORTED or not score.gpu_ms[Kind.UNREPORTED]:
        return gpu_hours(held)
    return f"at least {gpu_hours(held)}" if held else NOT_EVIDENCED


def span(length: Fraction | int | None) -> str:
    return "n/a" if length is None else about(round(length))


def billed(score: Score) -> str:
    return UNSTATED if score.billed is None else money(score.billed)


def cost_per_accepted(score: Score) -> str:
    if score.cost_per_accepted is not None:
        return money(score.cost_per_accepted)
    return UNSTATED if score.accepted else "none accepted"


def promise_rows(score: Score) -> dict[str, Cell]:
    return {
        "Starts on time": kept(score.start_promises),
        "Placements valid": kept(score.placements),
        "Preemptions within terms": kept(score.notices),
    }


def outcome_rows(score: Scorecard, currency: str) -> dict[str, Cell]:
    in_use = score.contention.utilisation
    rows = {
        "Jobs": f"{score.jobs:,}",
        "Results accepted": f"{score.accepted:,}",
        "Jobs refused": f"{score.refused:,}",
        "Mean wait": span(score.mean_wait),
        "99th-percentile wait": span(score.p99_wait),
        "Mean completion": span(score.mean_completion),
        "Preemptions": f"{score.preemptions:,}",
        "Runs ended by faults": f"{score.faults:,}",
        "Pool in use": "n/a" if in_use is None else percent(in_use, 1),
        "GPU-hours held": gpu_hours(score.held_gpu_ms),
        "GPU-hours lost": hours_of(Kind.LOST, score),
        f"Billed, {currency}": billed(score),
        f"Per accepted result, {currency}": cost_per_accepted(score),
    }
    return {label: Cell(text) for label, text in rows.items()}


def billing_notes(statements: Mapping[str, Statement]) -> Iterator[str]:
    """Without them, the policy that breaks most would look the cheapest, and the slowest would earn most."""
    if breakers := [name for name, each in statements.items() if _breaks_a_promise(each.scorecard)]:
        yield f"Bills are after credits, such as those for promises broken under {' and '.join(breakers)}."
    periods = {name: about(each.end - each.start) for name, each in statements.items()}
    if len(set(periods.values())) > 1:
        lengths = ", ".join(f"{length} under {name}" for name, length in periods.items())
        yield f"Bills are for different periods: {lengths}. Give the scenario an end to compare them."


def _breaks_a_promise(score: Score) -> bool:
    return any(each.broken for each in (score.start_promises, score.placements, score.notices))


def side_by_side(scores: list[Scorecard], currency: str) -> dict[str, list[Cell]]:
    columns = [promise_rows(score) | outcome_rows(score, currency) for score in scores]
    return {label: [column[label] for column in columns] for label in columns[0]}
