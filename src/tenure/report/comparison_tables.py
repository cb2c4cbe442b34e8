"""A comparison's figures in tables, a column to a side, for every medium to draw."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Final

from msgspec import Struct

from tenure.accounting.compared_cost import Basis, ItemCost, WholeCost
from tenure.accounting.compared_side import Side
from tenure.accounting.comparison import Comparison, Measure, Unranked
from tenure.model.contract import ServiceClass
from tenure.model.costs import Item
from tenure.model.money import minor_digits, to_decimal
from tenure.model.statement import Kind, Tally
from tenure.report import scorecard, words
from tenure.report.marks import Tone
from tenure.report.verdicts import judge

ITEMS: Final = {
    Item.HARDWARE: "GPUs and hosts",
    Item.FABRIC: "Fabric",
    Item.LICENCES: "Licences",
    Item.POWER: "Power",
    Item.STAFF: "Staff time",
    Item.MOVES: "Moves",
    Item.LOST_WORK: "Lost work",
    Item.CREDITS: "Credits",
    Item.QUARANTINE: "Quarantine",
    Item.UNREPORTED: "Unreported time",
}

_NOT_SHOWN: Final = "not shown"
_UNRANKED: Final[dict[Unranked, str]] = {
    "different_jobs": "not ranked: other jobs",
    "different_currencies": "not ranked: other currency",
    "idle_pool": "not ranked: idle pool",
    "partial": "not ranked: partial",
}
_BASES: Final[dict[Basis, str]] = {
    "billed": "as billed",
    "in_bill": "in the bill",
    "none_seen": "none seen",
    "unstated": "unbounded: not stated",
    "uncounted": "unbounded: not counted",
}


class Cell(Struct, frozen=True):
    text: str
    aside: str = ""
    tone: Tone | None = None


class Row(Struct, frozen=True):
    label: str
    cells: tuple[Cell, ...]
    emphasis: str = ""
    """`key` for what sides are ranked on, `terms` for words, `total`."""


class Section(Struct, frozen=True):
    title: str
    note: str
    rows: tuple[Row, ...]


def sections(comparison: Comparison) -> list[Section]:
    tables = _Tables(comparison)
    always = [tables.price(), tables.promises(), tables.contention()]
    return [tables.whole_cost(), *always] if comparison.costs_stated else always


def span(low: Fraction, high: Fraction | None, currency: str) -> str:
    least = words.amount(low, currency)
    if high is None:
        return f"{least} or more"
    return least if low == high else f"{least} to {words.amount(high, currency)}"


def priced_span(cost: WholeCost, currency: str) -> str:
    if cost.high is None:
        return f"at least {words.amount(cost.low, currency)} {currency}"
    return f"{span(cost.low, cost.high, currency)} {currency}"


class _Tables:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._sides = comparison.sides

    def price(self) -> Section:
        note = "The rate is each class's price, weighted by the time held in it."
        if len({side.accepted for side in self._sides}) > 1:
            note += " The sides accepted different results, and one result may be larger than another."
        reserves = any(side.reserved_gpu_ms for side in self._sides)
        rows = [
            self._ranked("GPU-hour rate", "rate", _rate),
            *([self._row("GPU-hours reserved", _reserved)] if reserves else []),
            self._row("GPU-hours held", lambda side: Cell(words.gpu_hours(side.score.held_gpu_ms))),
            self._row("GPU-hours lost or restarting", _wasted),
            self._row("Billed", _billed),
            self._row("Results accepted", _accepted),
            self._ranked("Cost per accepted result", "cost_per_accepted", _cost_per_accepted),
        ]
        return Section("Price", note, tuple(rows))

    def promises(self) -> Section:
        rows = (
            self._ranked("Starts on time", "start_promises", lambda side: _kept(side.score.start_promises)),
            self._terms("start"),
            self._ranked("Placements valid", "placements", lambda side: _kept(side.score.placements)),
            self._terms("topology"),
            self._ranked("Preemptions within terms", "notices", lambda side: _kept(side.score.notices)),
            self._terms("notice"),
            self._row("Jobs refused", lambda side: Cell(f"{side.score.refused:,} of {side.score.jobs:,}")),
        )
        return Section("Promises", "A loose promise is easier to keep: read each with its terms.", rows)

    def contention(self) -> Section:
        rows = (
            self._row("Peak demand", _peak_demand),
            self._row("Demand above the pool", _oversubscribed),
            self._row("Pool in use", _utilisation),
            self._row(
                "Jobs that waited", lambda side: Cell(f"{side.score.waited:,} of {side.score.started:,}")
            ),
            self._row("Mean wait", _mean_wait),
            self._row("Mean completion", lambda side: Cell(scorecard.span(side.score.mean_completion))),
            self._row("Preemptions", lambda side: Cell(f"{side.score.preemptions:,}")),
            self._row("Period", lambda side: Cell(words.about(side.period))),
        )
        note = "A pool that never filled and never preempted is idle, and its promises are not ranked."
        if any(side.contention is None for side in self._sides):
            note += " A tenant's packet does not show the rest of its pool, which may have been idle."
        return Section("Contention", note, rows)

    def whole_cost(self) -> Section:
        costs = self._comparison.costs

        def total(side: Side) -> Cell:
            return Cell(span(costs[side.name].low, costs[side.name].high, side.currency))

        rows = [
            Row(label, tuple(_item(costs[side.name].items[item], side.currency) for side in self._sides))
            for item, label in ITEMS.items()
        ]
        currencies = " and ".join(dict.fromkeys(side.currency for side in self._sides))
        note = f"In {currencies}, over each packet's period. Nothing verifies what the costs file states."
        return Section("Whole cost", note, (*rows, self._row("Whole cost", total, "total")))

    def _row(self, label: str, cell: Callable[[Side], Cell], emphasis: str = "") -> Row:
        return Row(label, tuple(map(cell, self._sides)), emphasis)

    def _ranked(self, label: str, measure: Measure, cell: Callable[[Side], Cell]) -> Row:
        places = self._comparison.places[measure]
        contested = sum(isinstance(place, int) for place in places.values()) > 1

        def placed(side: Side) -> Cell:
            figure, place = cell(side), places[side.name]
            if isinstance(place, str):
                standing = _UNRANKED.get(place, "")
            else:
                shared = "joint " if list(places.values()).count(place) > 1 else ""
                standing = shared + _ordinal(place) if contested else ""
            return Cell(figure.text, ", ".join(filter(None, (figure.aside, standing))), figure.tone)

        return self._row(label, placed, "key")

    def _terms(self, promise: str) -> Row:
        def cell(side: Side) -> Cell:
            distinct = dict.fromkeys(promised(terms)[promise] for terms in side.classes)
            return Cell(" / ".join(distinct) or "no job asked")

        return self._row("terms, by class", cell, "terms")


def _ordinal(place: int) -> str:
    suffix = "th" if 11 <= place % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(place % 10, "th")
    return f"{place}{suffix}"


def promised(terms: ServiceClass) -> dict[str, str]:
    return {"start": _start_terms(terms), "topology": _topology_terms(terms), "notice": _notice_terms(terms)}


def _start_terms(terms: ServiceClass) -> str:
    if not terms.start:
        return words.UNSTATED
    return "best effort" if terms.within is None else f"within {words.duration(terms.within)}"


def _topology_terms(terms: ServiceClass) -> str:
    if not terms.topology:
        return words.UNSTATED
    where = "any hosts" if terms.topology.within == "any" else f"one {terms.topology.within}"
    return f"{where} on {terms.topology.network}" if terms.topology.network else where


def _notice_terms(terms: ServiceClass) -> str:
    if not terms.preemption:
        return words.UNSTATED
    if terms.notice is None:
        return "never preempted"
    return f"{words.duration(terms.notice)} notice" if terms.notice else "no notice"


def _kept(tally: Tally) -> Cell:
    tone, verdict = judge(tally)
    if not tally.made:
        return Cell(verdict.lower(), tone=tone)
    if tally.not_evidenced == tally.made:
        return Cell(words.NOT_EVIDENCED, f"{tally.made:,} owed", Tone.UNKNOWN)
    doubt = f", {tally.not_evidenced:,} {words.NOT_EVIDENCED}" if tally.not_evidenced else ""
    return Cell(f"{tally.kept:,} of {tally.made:,}", words.percent(tally.kept, tally.made) + doubt, tone)


def rounded_rate(side: Side) -> Decimal | None:
    """With two more digits than a bill has, unless they are zeros."""
    if side.rate is None:
        return None
    digits = minor_digits(side.currency)
    digits += next((more for more in (0, 1) if (side.rate * 10 ** (digits + more)).denominator == 1), 2)
    return to_decimal(side.rate, digits)


def rate_text(side: Side) -> str:
    if (rate := rounded_rate(side)) is None:
        return words.UNSTATED if side.score.held_gpu_ms else "nothing held"
    return f"{words.money(rate)} {side.currency}"


def _rate(side: Side) -> Cell:
    return Cell(rate_text(side))


def _reserved(side: Side) -> Cell:
    return Cell(words.gpu_hours(side.reserved_gpu_ms), "billed, used or not" if side.reserved_gpu_ms else "")


def _wasted(side: Side) -> Cell:
    spent, unreported = side.score.gpu_ms, side.score.gpu_ms[Kind.UNREPORTED]
    known = words.gpu_hours(spent[Kind.LOST] + spent[Kind.RESTART])
    if unreported:
        return Cell(f"{known} or more", f"{words.gpu_hours(unreported)} unreported", Tone.UNKNOWN)
    return Cell(known)


def _billed(side: Side) -> Cell:
    if side.score.billed is None:
        return Cell(words.UNSTATED)
    owed = f"{words.money(side.could_be_owed)} could be owed back" if side.could_be_owed else ""
    credited = f"after {words.amount(side.credits, side.currency)} in credits" if side.credits else ""
    return Cell(
        f"{words.money(side.score.billed)} {side.currency}", "; ".join(filter(None, (credited, owed)))
    )


def _accepted(side: Side) -> Cell:
    score = side.score
    said = "all" if score.self_reported == score.accepted else f"{score.self_reported:,}"
    batch = sum(size.kind == "batch" for size in side.jobs.values())
    return Cell(f"{score.accepted:,} of {batch:,}", f"{said} self-reported" if score.self_reported else "")


def _cost_per_accepted(side: Side) -> Cell:
    if side.score.cost_per_accepted is None:
        return Cell(words.UNSTATED if side.accepted else "nothing accepted")
    return Cell(f"{words.money(side.score.cost_per_accepted)} {side.currency}")


def _peak_demand(side: Side) -> Cell:
    if not (seen := side.contention):
        return Cell(_NOT_SHOWN, tone=Tone.UNKNOWN)
    peak = words.number(seen.peak_demand, 0 if seen.peak_demand.denominator == 1 else 1)
    return Cell(f"{peak} of {seen.pool_gpus:,} GPUs", "idle pool" if side.idle else "")


def _oversubscribed(side: Side) -> Cell:
    if not (seen := side.contention):
        return Cell(_NOT_SHOWN, tone=Tone.UNKNOWN)
    return Cell(f"{words.percent(seen.oversubscribed, side.period)} of the time")


def _utilisation(side: Side) -> Cell:
    if not side.contention or side.contention.utilisation is None:
        return Cell(_NOT_SHOWN, tone=Tone.UNKNOWN)
    return Cell(words.percent(side.contention.utilisation, 1))


def _mean_wait(side: Side) -> Cell:
    return Cell("none started" if side.score.mean_wait is None else words.about(round(side.score.mean_wait)))


def _item(cost: ItemCost, currency: str) -> Cell:
    tone = Tone.UNKNOWN if cost.high is None else None
    if cost.basis in ("stated", "billed", "credited"):
        return Cell(span(cost.low, cost.high, currency), _BASES.get(cost.basis, ""), tone)
    return Cell(_BASES[cost.basis], tone=tone)
