"""What a comparison establishes, in sentences. Where provenances differ, every name carries its own."""

from msgspec import Struct

from tenure.accounting.compared_side import Side
from tenure.accounting.comparison import Comparison, Measure, Obstacle, Pair
from tenure.model.costs import Item
from tenure.report import words
from tenure.report.comparison_tables import ITEMS, priced_span, rate_text
from tenure.report.marks import Tone
from tenure.report.verdicts import tallies


class PairVerdict(Struct, frozen=True, kw_only=True):
    title: str
    tone: Tone
    verdict: str
    sets: tuple[tuple[str, tuple[str, ...]], ...]
    """Who accepted which jobs."""
    to_settle: tuple[str, ...]


class Sentences:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._sides = {side.name: side for side in comparison.sides}

    def headline(self) -> str:
        if self._comparison.costs_stated:
            return self._cheapest_overall()
        best = self._comparison.best("cost_per_accepted")
        if not self._contested("cost_per_accepted"):
            return "Cost per accepted result cannot be ranked."
        return f"{self._names(best)} {_has(best)} the lowest cost per accepted result."

    def summary(self) -> list[str]:
        if not self._comparison.costs_stated:
            return [self._per_result(), "What each costs beyond its bill is not established without --costs."]
        ranges = [
            f"{priced_span(cost, self._sides[name].currency)} for {self._name(name)}"
            for name, cost in self._comparison.costs.items()
        ]
        return [f"The whole cost is {_joined(ranges)}.", self._per_result()]

    def cautions(self) -> list[str]:
        said = []
        if self._comparison.mixed:
            said.append(f"These figures are not of one kind: {self._names(self._comparison.sides)}.")
        said += [
            f"{self._name(side.name)} is a partial drill: {' '.join(side.partial.split())}."
            for side in self._comparison.sides
            if side.partial
        ]
        said += [
            f"{self._name(side.name)} broke {words.count(broken, 'promise')}. Its bill is after any credits."
            for side in self._comparison.sides
            if (broken := sum(each.broken for each in tallies(side.score)))
        ]
        if worked := self._comparison.unequal_work:
            times = _joined([f"{words.about(time)} at {self._name(name)}" for name, time in worked.items()])
            said.append(
                f"Jobs of the same names worked for {times}. "
                "Unless the GPUs differ in speed, they are other jobs."
            )
        if idle := tuple(side for side in self._comparison.sides if side.idle):
            said.append(
                f"Demand never filled the pool of {self._names(idle)}, so kept promises show little there."
            )
        return said

    def pairs(self) -> list[PairVerdict]:
        return [self._pair(pair) for pair in self._comparison.pairs]

    def _name(self, name: str) -> str:
        return f"{name} ({self._sides[name].provenance})" if self._comparison.mixed else name

    def _names(self, sides: tuple[Side, ...]) -> str:
        return _joined([self._name(side.name) for side in sides])

    def _contested(self, measure: Measure) -> bool:
        return sum(isinstance(place, int) for place in self._comparison.places[measure].values()) > 1

    def _cheapest_overall(self) -> str:
        winners = [pair.cheaper for pair in self._comparison.pairs]
        for name in self._sides:
            others = tuple(side for side in self._comparison.sides if side.name != name)
            if winners.count(name) == len(others):
                return f"{self._name(name)} is cheaper than {self._names(others)}."
        return f"Which is {'cheaper' if len(self._sides) == 2 else 'cheapest'} is not established."

    def _per_result(self) -> str:
        places = self._comparison.places["cost_per_accepted"].values()
        if "different_jobs" in places:
            return (
                "The packets do not hold the same jobs, by name and size, so cost per result is not ranked."
            )
        if "different_currencies" in places:
            return "The packets are in different currencies, so no price is ranked."
        if not self._contested("cost_per_accepted"):
            whole = "whole " if "partial" in places else ""
            return f"Fewer than two {whole}packets have both a price and an accepted result."
        best = self._comparison.best("cost_per_accepted")
        if len(best) == len(self._sides):
            return f"The bill per accepted result is {_per_accepted(best[0])} at each."
        said = f"The lowest bill per accepted result is {_per_accepted(best[0])}, at {self._names(best)}."
        dearer = tuple(side for side in self._comparison.best("rate") if side not in best)
        if not dearer or len(dearer) < len(self._comparison.best("rate")):
            return said
        results = _joined([_per_accepted(side) for side in dearer])
        rate = f"the lowest rate, {rate_text(dearer[0])} a GPU-hour"
        return f"{said} {self._names(dearer)} {_has(dearer)} {rate}, but a result there comes to {results}."

    def _pair(self, pair: Pair) -> PairVerdict:
        first, second = self._name(pair.first), self._name(pair.second)
        verdict = "Which has the lower whole cost is not established."
        if pair.cheaper is not None:
            currency = self._sides[pair.cheaper].currency
            saving = f"{words.amount(pair.margin, currency)} {currency}"
            verdict = (
                f"{self._name(pair.cheaper)} delivered all that the other did, for at least {saving} less."
            )
        # Without a costs file every side is unbounded, which the summary says once.
        telling = (
            each for each in pair.obstacles if self._comparison.costs_stated or each.kind != "unbounded"
        )
        return PairVerdict(
            title=f"{first} and {second}",
            tone=Tone.UNKNOWN if pair.cheaper is None else Tone.GOOD,
            verdict=verdict,
            sets=(
                ("Both", pair.both),
                (f"Only {first}", pair.only_first),
                (f"Only {second}", pair.only_second),
                ("Neither", pair.neither),
            ),
            to_settle=tuple(self.remedy(obstacle, pair) for obstacle in telling),
        )

    def remedy(self, obstacle: Obstacle, pair: Pair) -> str:
        side, jobs = self._name(obstacle.side or pair.first), words.some(obstacle.jobs)
        items = _joined([_in_a_sentence(item) for item in obstacle.items])
        match obstacle.kind:
            case "different_jobs":
                return f"Run the same jobs on both. These differ in name or size: {jobs}."
            case "different_currencies":
                return "Price both in one currency."
            case "nothing_delivered":
                return "Run a workload that yields a result: neither accepted any."
            case "undelivered":
                return f"{side} cannot be the cheaper until it too delivers {jobs}."
            case "unbounded":
                return f"State the most that {side} could cost in {items}."
            case "overlap" if not obstacle.items:
                return "Nothing would: both cost exactly the same."
            case "overlap":
                currency = self._sides[pair.first].currency
                overlap = f"{words.amount(obstacle.overlap, currency)} {currency}"
                return f"Narrow the ranges, which overlap by {overlap}. The widest: {items}."


def _per_accepted(side: Side) -> str:
    cost = side.score.cost_per_accepted
    return "no price at all" if cost is None else f"{words.money(cost)} {side.currency}"


def _has(sides: tuple[Side, ...]) -> str:
    return "has" if len(sides) == 1 else "share"


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _in_a_sentence(item: Item) -> str:
    return "hardware" if item is Item.HARDWARE else ITEMS[item].lower()
