"""A clause swept over several values and seeds: promises kept against cost per accepted result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Final

from msgspec import Struct

from tenure.model.events import Provenance
from tenure.model.statement import Kind, Scorecard, Tally
from tenure.report import words
from tenure.report.console import console, figures, styled, table
from tenure.report.page import render
from tenure.report.plot import Spread, scatter
from tenure.report.scorecard import span
from tenure.report.terminal import provenance
from tenure.report.verdicts import tallies

_METHOD: Final = (
    "Promises are starts, placements and preemptions together. Each figure is the mean over the seeds, with "
    "the lowest and highest where they differ."
)


class _Point(Struct, frozen=True):
    value: str
    kept: Spread | None
    cost: Spread | None
    cells: dict[str, tuple[str, str]]
    """By column: the mean, and the range or the reason why there is no mean."""


def print_sweep(key: str, results: Mapping[str, Sequence[Scorecard]], currency: str) -> None:
    """`results` holds, for each value of `key` in order, the scorecard of each seed."""
    points = [_point(value, scores, currency) for value, scores in results.items()]
    rows = table("Value", *map(figures, points[0].cells))
    for point in points:
        rows.add_row(point.value, *(mean for mean, _ in point.cells.values()))
        if any(spread for _, spread in point.cells.values()):
            rows.add_row("", *(spread for _, spread in point.cells.values()), style="dim")
    out = console()
    out.print(styled(f"{key}, with {_seeds(results)}", "bold"))
    out.print(provenance(Provenance.SIMULATED), "\n", sep="")
    out.print(rows, styled(f"\n{_METHOD}", "dim"))


def sweep_html(key: str, results: Mapping[str, Sequence[Scorecard]], currency: str) -> str:
    points = [_point(value, scores, currency) for value, scores in results.items()]
    plotted = [(each.value, each.cost, each.kept) for each in points if each.cost and each.kept]
    return render(
        "sweep.html",
        styles=("sweep.css",),
        key=key,
        seeds=_seeds(results),
        currency=currency,
        points=points,
        plot=scatter(plotted) if plotted else None,
        unplotted=[each.value for each in points if not (each.cost and each.kept)],
        method=_METHOD,
    )


def _seeds(results: Mapping[str, Sequence[Scorecard]]) -> str:
    return f"{words.count(min(map(len, results.values())), 'seed')} for each value"


def _share(counted: Iterable[Tally]) -> Fraction | None:
    """In percent. What is not evidenced is not counted as kept."""
    kept = made = 0
    for tally in counted:
        kept, made = kept + tally.kept, made + tally.made
    return Fraction(100 * kept, made) if made else None


def _point(value: str, scores: Sequence[Scorecard], currency: str) -> _Point:
    def spread(measure: Callable[[Scorecard], words.Number | None]) -> Spread | None:
        """None unless every seed has the figure: a mean of the lucky seeds alone would flatter."""
        found = [Fraction(each) for each in map(measure, scores) if each is not None]
        if len(found) < len(scores):
            return None
        return Spread(sum(found, Fraction(0)) / len(found), min(found), max(found))

    def share(figure: Fraction) -> str:
        return words.percent(figure, 100)

    kept = spread(lambda score: _share(tallies(score)))
    cost = spread(lambda score: score.cost_per_accepted)
    cells = {
        "Promises kept": _cell(kept, share, "none made"),
        "Starts on time": _cell(spread(lambda score: _share([score.start_promises])), share, "not tested"),
        f"Per accepted, {currency}": _cell(cost, lambda each: words.amount(each, currency), "none accepted"),
        "Accepted": _cell(spread(lambda score: score.accepted), _count),
        "Refused": _cell(spread(lambda score: score.refused), _count),
        "Mean wait": _cell(spread(lambda score: score.mean_wait), span, "none started"),
        "GPU-hours lost": _cell(spread(lambda score: score.gpu_ms[Kind.LOST]), words.gpu_hours),
    }
    return _Point(value, kept, cost, cells)


def _count(mean: Fraction) -> str:
    return words.number(mean, 0 if mean.denominator == 1 else 1)


def _cell(spread: Spread | None, spell: Callable[[Fraction], str], missing: str = "") -> tuple[str, str]:
    if spread is None:
        return "n/a", f"{missing} in some seed"
    low, high = spell(spread.low), spell(spread.high)
    return spell(spread.mean), "" if low == high else f"{low} to {high}"
