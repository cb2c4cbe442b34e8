"""Sides set against each other, claiming no more than their packets support."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import combinations
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from tenure.accounting.compared_cost import WholeCost, whole_cost
from tenure.accounting.compared_side import Side
from tenure.model.costs import Item, StatedCosts
from tenure.model.statement import Tally
from tenure.model.time import Duration

Measure: TypeAlias = Literal["rate", "cost_per_accepted", "start_promises", "placements", "notices"]
Unranked: TypeAlias = Literal[
    "different_jobs",
    "different_currencies",
    "unpriced",
    "nothing_held",
    "nothing_accepted",
    "none_made",
    "not_evidenced",
    "idle_pool",
    "partial",
]
Place: TypeAlias = int | Unranked
"""From 1; equals share a place."""

PROMISES: Final[tuple[Measure, ...]] = ("start_promises", "placements", "notices")


class Obstacle(Struct, frozen=True):
    """Why it is not established which side is cheaper."""

    kind: Literal[
        "different_jobs", "different_currencies", "nothing_delivered", "undelivered", "unbounded", "overlap"
    ]
    side: str | None = None
    jobs: tuple[str, ...] = ()
    """Those that differ, or that only the other side delivered."""
    items: tuple[Item, ...] = ()
    """Those that are unbounded, or whose ranges are the widest."""
    overlap: Fraction | None = None


class Pair(Struct, frozen=True, kw_only=True):
    first: str
    second: str
    both: tuple[str, ...]
    """The jobs that both accepted. With the next three, every batch job of either side."""
    only_first: tuple[str, ...]
    only_second: tuple[str, ...]
    neither: tuple[str, ...]
    cheaper: str | None
    """None is "not established"."""
    margin: Fraction | None
    """The least that the cheaper side saves."""
    obstacles: tuple[Obstacle, ...]


class Comparison(Struct, frozen=True, kw_only=True):
    sides: tuple[Side, ...]
    places: dict[Measure, dict[str, Place]]
    costs: dict[str, WholeCost]
    costs_stated: bool
    pairs: tuple[Pair, ...]

    @property
    def mixed(self) -> bool:
        return len({side.provenance for side in self.sides}) > 1

    @property
    def unequal_work(self) -> dict[str, Duration]:
        """By side, the time worked by the jobs that all accepted, if it differs by more than a quarter."""
        shared = set.intersection(*(set(side.worked) for side in self.sides))
        worked = {side.name: sum(side.worked[job] for job in shared) for side in self.sides}
        return worked if 4 * max(worked.values()) > 5 * min(worked.values()) else {}

    def best(self, measure: Measure) -> tuple[Side, ...]:
        return tuple(side for side in self.sides if self.places[measure][side.name] == 1)


def compare(sides: Sequence[Side], stated: Mapping[str, StatedCosts] | None = None) -> Comparison:
    """Sides have different names, which `stated` is keyed by."""
    costs = {side.name: whole_cost(side, (stated or {}).get(side.name, StatedCosts())) for side in sides}
    figures: dict[Measure, dict[str, Fraction | Unranked]] = {
        "rate": {side.name: _rate(side, sides) for side in sides},
        "cost_per_accepted": {side.name: _cost_per_accepted(side, sides) for side in sides},
    }
    for promise in PROMISES:
        figures[promise] = {side.name: _share_not_kept(side, getattr(side.score, promise)) for side in sides}
    return Comparison(
        sides=tuple(sides),
        places={measure: _lowest_first(each) for measure, each in figures.items()},
        costs=costs,
        costs_stated=stated is not None,
        pairs=tuple(_pair(first, second, costs) for first, second in combinations(sides, 2)),
    )


def _lowest_first(figures: dict[str, Fraction | Unranked]) -> dict[str, Place]:
    ranked = sorted(figure for figure in figures.values() if isinstance(figure, Fraction))
    return {name: each if isinstance(each, str) else ranked.index(each) + 1 for name, each in figures.items()}


def _rate(side: Side, sides: Sequence[Side]) -> Fraction | Unranked:
    if any(other.currency != side.currency for other in sides):
        return "different_currencies"
    if side.rate is None:
        return "unpriced" if side.score.held_gpu_ms else "nothing_held"
    return side.rate


def _cost_per_accepted(side: Side, sides: Sequence[Side]) -> Fraction | Unranked:
    if side.partial:
        return "partial"
    if any(other.jobs != side.jobs for other in sides if not other.partial):
        return "different_jobs"
    if any(other.currency != side.currency for other in sides):
        return "different_currencies"
    if side.score.cost_per_accepted is None:
        return "unpriced" if side.accepted else "nothing_accepted"
    return Fraction(side.score.cost_per_accepted)


def _share_not_kept(side: Side, tally: Tally) -> Fraction | Unranked:
    """A promise that is not evidenced is not counted as kept."""
    if not tally.made:
        return "none_made"
    if tally.not_evidenced == tally.made:
        return "not_evidenced"
    return "idle_pool" if side.idle else 1 - Fraction(tally.kept, tally.made)


def _pair(first: Side, second: Side, costs: dict[str, WholeCost]) -> Pair:
    lower, higher = sorted((first, second), key=lambda side: _cost_order(costs[side.name]))
    obstacles = _incomparable(first, second) or _obstacles(lower, higher, costs)
    ceiling = costs[lower.name].high
    batch = {name for side in (first, second) for name, size in side.jobs.items() if size.kind == "batch"}
    return Pair(
        first=first.name,
        second=second.name,
        both=tuple(sorted(first.accepted & second.accepted)),
        only_first=tuple(sorted(first.accepted - second.accepted)),
        only_second=tuple(sorted(second.accepted - first.accepted)),
        neither=tuple(sorted(batch - first.accepted - second.accepted)),
        cheaper=None if obstacles else lower.name,
        margin=None if obstacles or ceiling is None else costs[higher.name].low - ceiling,
        obstacles=tuple(obstacles),
    )


def _cost_order(cost: WholeCost) -> tuple[bool, Fraction]:
    """Only the side with the lower ceiling could be shown to be cheaper."""
    return (True, cost.low) if cost.high is None else (False, cost.high)


def _incomparable(first: Side, second: Side) -> list[Obstacle]:
    obstacles = []
    if differing := {name for name, _ in first.jobs.items() ^ second.jobs.items()}:
        obstacles.append(Obstacle("different_jobs", jobs=tuple(sorted(differing))))
    if first.currency != second.currency:
        obstacles.append(Obstacle("different_currencies"))
    return obstacles


def _obstacles(lower: Side, higher: Side, costs: dict[str, WholeCost]) -> list[Obstacle]:
    """What stands in the way of calling `lower` the cheaper."""
    if not any(side.accepted or side.served for side in (lower, higher)):
        return [Obstacle("nothing_delivered")]
    ceiling, floor = costs[lower.name].high, costs[higher.name].low
    if ceiling is not None and ceiling < floor:
        return _undelivered(lower, higher)
    # The ranges overlap, so either side may yet prove the cheaper.
    open_ended = [(side.name, items) for side in (lower, higher) if (items := costs[side.name].unbounded)]
    obstacles = [Obstacle("unbounded", name, items=items) for name, items in open_ended]
    if ceiling is not None and not obstacles:
        overlap = ceiling - max(floor, costs[lower.name].low)
        obstacles.append(
            Obstacle("overlap", items=_widest(costs[lower.name], costs[higher.name]), overlap=overlap)
        )
    return obstacles + _undelivered(lower, higher) + _undelivered(higher, lower)


def _undelivered(side: Side, other: Side) -> list[Obstacle]:
    missing = (other.accepted - side.accepted) | (other.served - side.served)
    return [Obstacle("undelivered", side.name, tuple(sorted(missing)))] if missing else []


def _widest(*costs: WholeCost) -> tuple[Item, ...]:
    widths = {
        item: sum((each.items[item].high or 0) - each.items[item].low for each in costs) for item in Item
    }
    return tuple(sorted((item for item in Item if widths[item]), key=lambda item: -widths[item])[:3])
