"""GPUs held, and GPUs busy. The two are counted apart: a held GPU may be doing nothing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Final

from tenure.report.words import count
from tenure.survey.estate import Estate, Holding, tally
from tenure.survey.masks import code
from tenure.survey.readers.pods import RESERVING
from tenure.survey.records import Layer, Outcome, Part, Status, Table

BUSY_PERCENT: Final = 1


def held(estate: Estate) -> int | None:
    """None unless every scheduler that was seen could be counted in full."""
    counts = []
    if estate.holdings or estate.searched["Pod"]:
        counts.append(_kubernetes(estate))
    elif estate.seen["Node"]:
        counts.append(None)
    if estate.slurm_held:
        counts.append(_slurm(estate))
    elif estate.seen["Slurm's nodes"]:
        counts.append(None)
    return None if not counts or None in counts else sum(filter(None, counts))


def _kubernetes(estate: Estate) -> int | None:
    everything = list(estate.holdings.values())
    running = [each for each in everything if not each.waiting]
    sources = {each.source for each in everything} | set(estate.searched["Pod"])
    units: Counter[tuple[str, str]] = Counter()
    for holding in running:
        units.update({(holding.namespace, resource): number for resource, number in holding.units.items()})
    claims_unread = (
        bool(estate.seen["ResourceSlice"]) and "dra" in estate.software and not estate.seen["ResourceClaim"]
    )
    whole = bool(estate.searched["Pod"]) and not claims_unread
    pods = "Pods" if whole else "The pods and claims that were read, which may not be all,"
    text = f"{pods} hold {units.total():,} of the advertised GPUs, slices and replicas."
    if waiting := len(everything) - len(running):
        text += f" Pods waiting for GPUs: {waiting:,}."
    ranked = sorted(units.items(), key=lambda pair: (-pair[1], pair[0]))
    rows = tuple(
        (estate.mask("namespace", name), code(resource), f"{number:,}") for (name, resource), number in ranked
    )
    table = Table(("Namespace", "Resource", "Held"), rows) if rows else None
    estate.add("usage.held.kubernetes", text, sources, table=table, partial=not whole)
    if fractions := [each for each in running if each.fraction]:
        cards = sum(number for (namespace, _), number in units.items() if namespace in RESERVING)
        text = f"Pods that hold a fraction of a card through KAI or Run:ai: {len(fractions):,}."
        text += f" The cards reserved for them, counted once among those held: {cards:,}." if cards else ""
        details = {
            "feature": "Fractions of a card (KAI or Run:ai)",
            "parts": (Part(Layer.SOFTWARE, "GPU fractions"),),
        }
        estate.add(
            "partitioning.sharing.fractions",
            text,
            (each.source for each in fractions),
            Status.OBSERVED,
            value="yes",
            **details,
        )
    if users := [each for each in everything if each.traits and each.namespace not in RESERVING]:
        _habits(estate, users)
    return units.total() if whole else None


def _habits(estate: Estate, pods: Sequence[Holding]) -> None:
    def among(trait: str, kind: str | None = None) -> str:
        found = Counter(each.traits[trait] for each in pods)
        spelt = {
            (estate.mask(kind, name) if kind else code(name)) if name else "none": n
            for name, n in found.items()
        }
        return tally(Counter(spelt), "pod")

    sources = {each.source for each in pods}
    default = any(each.traits["scheduler"] == "default-scheduler" for each in pods)
    estate.add(
        "architecture.scheduler.pods",
        f"GPU pods are placed by {among('scheduler', 'scheduler')}.",
        sources,
        parts=(Part(Layer.PLACEMENT, "Kubernetes scheduler"),) if default else (),
    )
    text = "A GPU pod is bound to a node that has the resource free, and stays pending until one has."
    estate.add("allocation.placement.kubernetes", text, sources)
    estate.add("abstractions.workloads.pods", f"GPU pods belong to: {among('owner')}.", sources)
    text = f"GPU pods run under these priority classes: {among('priority', 'class')}."
    estate.add("quotas.priorities.pods", text, sources, partial=True)
    text = (
        f"An evicted pod gets SIGTERM, and then its own grace period. In seconds, those are {among('grace')}."
    )
    estate.add("preemption.notice.pods", text, sources)


def _slurm(estate: Estate) -> int | None:
    """Nodes are trusted over jobs, which `PrivateData` can hide. Differing readings give no total."""
    readings = estate.slurm_held
    by_node = any(flag for flag, _ in readings.values())
    trusted = {source: gpus for source, (flag, gpus) in readings.items() if flag == by_node}
    newest = max(estate.sources[source].date for source in trusted)
    latest = {source: gpus for source, gpus in trusted.items() if estate.sources[source].date == newest}
    figures = sorted(set(latest.values()))
    whole = all(estate.sources[source].outcome is Outcome.READ for source in latest)
    if len(figures) > 1:
        text = (
            f"Slurm jobs held {' or '.join(f'{each:,}' for each in figures)} GPUs, "
            "in readings taken at different moments."
        )
    else:
        text = f"Slurm jobs hold {'' if whole else 'at least '}{count(figures[0], 'GPU')}."
    estate.add("usage.held.slurm", text, latest)
    return figures[0] if whole and len(figures) == 1 else None


def busy(estate: Estate) -> tuple[int | None, int | None]:
    """The cards that were working, and those that were measured."""
    cards: defaultdict[str, list[float]] = defaultdict(list)
    holders = set()
    for (card, _), activity in estate.activity.items():
        cards[card].append(activity.percent)
        if activity.held:
            holders.add(card)
    if not cards:
        return None, None
    working = {card for card, readings in cards.items() if max(readings) >= BUSY_PERCENT}
    text = f"Of {count(len(cards), 'card')} measured at one instant, {len(working):,} showed any work."
    if holders:
        text += f" Of the {len(holders):,} labelled as held, {len(holders - working):,} showed none."
    sources = {each.source for each in estate.activity.values()}
    # One reading by hand does not show that anybody keeps track.
    tracked = "dcgm" in estate.software
    feature = "GPU activity measured per card (DCGM)" if tracked else None
    estate.add("usage.busy.cards", text, sources, feature=feature, partial=not tracked)
    return len(working), len(cards)
