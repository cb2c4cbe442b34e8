"""What the machines say: how many GPUs there are, how they are offered, and how they are cut and shared."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final

from tenure.formats.devices import profile_in
from tenure.report.words import count
from tenure.survey.cards import Machine, layout
from tenure.survey.estate import Basis, Estate, tally
from tenure.survey.masks import code
from tenure.survey.readers import dra
from tenure.survey.readers.slurm_nodes import SWITCHES
from tenure.survey.records import Gpus, Layer, Outcome, Part, Status, SurveyedHost, Table

UNKNOWN: Final = "not known"

_MOST_BOXES: Final = 6
# A trait of machines, the finding that tallies it, and whether that leaves its question open.
_TRAITS: Final = (
    ("platform", "architecture.platform.hosts", "GPU hosts run {}.", False),
    ("flavor", "provisioning.supply.flavors", "GPU hosts are cloud machines of these types: {}.", False),
    ("pool", "provisioning.supply.pools", "GPU hosts belong to these pools: {}.", False),
    ("driver", "provisioning.drivers.versions", "GPU hosts run these driver versions: {}.", True),
    ("links", "architecture.network.links", "Within a host, GPUs are joined by {}.", True),
    ("network", "architecture.network.rdma", "GPU hosts offer pods a fast network: {}.", False),
    ("mig-state", "partitioning.mig.state", "The last change of MIG layout is reported as {}.", True),
    ("health", "dashboards.alerts.health", "Autopilot's verdict on GPU hosts: {}.", False),
)
_PROSE: Final = ("platform", "links")


def describe(estate: Estate, machines: Sequence[Machine]) -> Gpus:
    gpus = _inventory(estate, machines)
    for trait, key, text, partial in _TRAITS:
        if having := [each for each in machines if each.trait(trait)]:
            found = Counter(_spelt(estate, trait, str(each.trait(trait))) for each in having)
            said = tally(found, "host")
            estate.add(key, text.format(said), _sources(having, trait), partial=partial)
    if cliques := [each for each in machines if each.trait("clique")]:
        domains = count(len({each.trait("clique") for each in cliques}), "NVLink domain")
        estate.add("architecture.network.nvlink", f"GPU hosts lie in {domains}.", _sources(cliques, "clique"))
    for trait, says in (
        ("hypervisor", "are virtual machines"),
        ("passthrough", "get their GPUs by passthrough"),
    ):
        if having := [each for each in machines if each.trait(trait)]:
            text = f"{len(having):,} of {len(machines):,} GPU hosts {says}."
            estate.add(
                f"architecture.below.{trait}", text, _sources(having, trait), partial=trait == "hypervisor"
            )
    _resources(estate, machines)
    _mig(estate, machines)
    _sharing(estate, machines)
    return gpus


def _spelt(estate: Estate, trait: str, value: str) -> str:
    return value if trait in _PROSE else estate.mask("pool", value) if trait == "pool" else code(value)


def _sources(machines: Iterable[Machine], trait: str | None = None) -> set[str]:
    return {
        each.source for machine in machines for each in machine.sightings if not trait or trait in each.traits
    }


def _total(machines: Iterable[Machine], of: Callable[[Machine], int | None]) -> int | None:
    known = [value for each in machines if (value := of(each)) is not None]
    return sum(known) if known else None


def _sum(counts: dict[str, int] | None) -> int | None:
    return None if counts is None else sum(counts.values())


def _figure(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def _only_in_partitions(estate: Estate, machines: Sequence[Machine]) -> tuple[int, set[str], bool]:
    """GPUs known only from Slurm partitions' totals, their sources, and whether any partitions overlap."""
    counted = {each.host for machine in machines for each in machine.sightings if each.host}
    total, sources, overlap = 0, set(), False
    for source, nodes, gpus in sorted(estate.partitions, key=lambda each: -each[2]):
        if counted.isdisjoint(nodes):
            total, counted = total + gpus, counted | nodes
            sources.add(source)
        elif not nodes <= counted and "Slurm's nodes" not in estate.seen:
            overlap = True
    return total, sources, overlap


def _inventory(estate: Estate, machines: Sequence[Machine]) -> Gpus:
    key = "provisioning.inventory.cards"
    extra, extra_sources, overlap = _only_in_partitions(estate, machines)
    if not machines and not extra:
        listing = estate.searched["Node"] + estate.seen["Slurm's nodes"]
        if not (whole := [each for each in listing if estate.sources[each].outcome is Outcome.READ]):
            return Gpus()
        estate.add(key, "None of the nodes that were read has a GPU.", whole, Status.ABSENT, value="0")
        return Gpus(cards=0, advertised=0, exact=True)
    cards, advertised = (
        _total(machines, lambda each: each.cards),
        _total(machines, lambda each: _sum(each.offers)),
    )
    if extra:
        cards, advertised = (cards or 0) + extra, (advertised or 0) + extra
    virtual = sum(each.virtual for each in machines)
    sources = _sources(machines) | extra_sources
    # A list of nodes that is cut off may have lost whole hosts.
    listing = estate.seen["Node"] + estate.seen["Slurm's nodes"]
    cut_off = any(estate.sources[each].outcome is not Outcome.READ for each in listing)
    exact = not overlap and not cut_off and all(each.exact and not each.assumed for each in machines)
    said = (
        [
            f"{'' if exact else 'At least '}{count(cards, 'physical GPU')} "
            f"{'was' if cards == 1 else 'were'} found"
        ]
        if cards
        else ["No physical GPU could be counted"]
    )
    said[0] += f" on {count(len(machines), 'host')}." if machines and not extra else "."
    if advertised is not None:
        said.append(f"Schedulers advertise {advertised:,}.")
    said += _caveats(machines, extra)
    by_model: defaultdict[str, list[Machine]] = defaultdict(list)
    for machine in machines:
        by_model[machine.model or ""].append(machine)
    ranked = sorted(
        by_model.items(), key=lambda pair: (-(_total(pair[1], lambda each: each.cards) or 0), pair[0])
    )
    rows = tuple(_model_row(model, alike) for model, alike in ranked)
    table = Table(("Model", "Hosts", "Cards", "MIG slices", "Advertised"), rows) if rows else None
    boxes = [
        f"{row[2]} x {model or 'GPU'}" if row[2] != UNKNOWN else model or "GPU"
        for row, (model, _) in zip(rows, ranked, strict=True)
    ]
    if len(boxes) > _MOST_BOXES:
        boxes[_MOST_BOXES - 1 :] = [f"{len(boxes) - _MOST_BOXES + 1} more models"]
    parts = tuple(Part(Layer.HARDWARE, each) for each in boxes or [f"{extra:,} GPUs"])
    estate.add(
        key,
        " ".join(said),
        sources,
        table=table,
        parts=parts,
        value=str(cards) if exact else None,
        partial=not exact,
    )
    slices = _total(machines, lambda each: _sum(each.slices))
    return Gpus(cards=cards, advertised=advertised, exact=exact, slices=slices, virtual=virtual)


def _model_row(model: str, alike: list[Machine]) -> tuple[str, ...]:
    totals = [
        _total(alike, of) for of in (lambda m: m.cards, lambda m: _sum(m.slices), lambda m: _sum(m.offers))
    ]
    return (code(model) if model else UNKNOWN, f"{len(alike):,}", *map(_figure, totals))


def _caveats(machines: Sequence[Machine], extra: int) -> list[str]:
    def hosts(test: Callable[[Machine], object]) -> int:
        return sum(bool(test(each)) for each in machines)

    withheld = sum(
        each.first(lambda seen: seen.withheld if seen.offers is not None else None) or 0 for each in machines
    )
    unlabelled = hosts(
        lambda m: m.counts and all(each.basis is Basis.OFFERED and each.sharing is None for each in m.counts)
    )
    notes = {
        "Virtual GPUs, whose cards cannot be seen from inside": sum(each.virtual for each in machines),
        "Hosts with GPU hardware that could not be counted": hosts(lambda m: not m.cards and not m.virtual),
        "Hosts that may have more cards than were seen": hosts(
            lambda m: m.counts and all(each.at_least for each in m.counts)
        ),
        "Hosts without GPU labels, where each advertised GPU is taken for a card": unlabelled,
        "Hosts whose advertised GPUs are not known": hosts(lambda m: m.offers is None)
        * bool(hosts(lambda m: m.offers)),
        "Listings that name no host, each counted once with a host that matches it": hosts(
            lambda m: m.assumed
        ),
        "GPUs known only from the totals of Slurm partitions": extra,
        "Devices that nodes have and do not advertise": withheld,
    }
    return [f"{note}: {number:,}." for note, number in notes.items() if number]


def _resources(estate: Estate, machines: Sequence[Machine]) -> None:
    offered: Counter[str] = Counter()
    for machine in machines:
        offered.update(machine.offers)
    sources = {each.source for machine in machines for each in machine.sightings if each.offers}
    if offered:
        rows = tuple(
            (code(name), _unit(name, machines), f"{number:,}") for name, number in sorted(offered.items())
        )
        names = {"gres/gpu": "Slurm job with --gres=gpu", dra.RESOURCE: "DRA claim"}
        boxes = dict.fromkeys(names.get(name, "Pod with a GPU resource") for name in offered)
        estate.add(
            "abstractions.request.resources",
            "A workload asks for a number of one of these resources.",
            sources,
            table=Table(("Resource", "One of them is", "Advertised"), rows),
            feature=f"GPUs requested by count, as {', '.join(map(code, sorted(offered)[:4]))}",
            parts=tuple(Part(Layer.REQUEST, box) for box in boxes),
        )


def _unit(resource: str, machines: Sequence[Machine]) -> str:
    kinds = set()
    for machine in machines:
        offers = machine.offers or {}
        if resource in offers:
            own_name = any(map(profile_in, offers))
            sliced = profile_in(resource) if own_name else machine.slices
            kind = "virtual GPU" if machine.virtual else "MIG slice" if sliced else "card"
            renamed = any(name.endswith(".shared") for name in offers)
            shared = (
                resource.endswith(".shared")
                if renamed
                else any(each.replicas > 1 for each in machine.sightings)
            )
            kinds.add(f"a share of a {kind}" if shared else f"a {kind}")
    return " or ".join(sorted(kinds))


def _mig(estate: Estate, machines: Sequence[Machine]) -> None:
    key, known = "partitioning.mig.slices", [each for each in machines if each.slices is not None]
    if cut := [each for each in known if each.slices]:
        layouts = Counter(
            (
                code(each.model) if each.model else UNKNOWN,
                layout(each.slices or {}),
                each.trait("mig-strategy") or UNKNOWN,
            )
            for each in cut
        )
        rows = tuple((*cells, f"{hosts:,}") for cells, hosts in sorted(layouts.items()))
        total = count(_total(cut, lambda each: _sum(each.slices)) or 0, "slice")
        estate.add(
            key,
            f"MIG is on in {len(cut):,} of {count(len(machines), 'GPU host')}, with {total}.",
            _sources(cut),
            table=Table(("Model", "Slices on a host", "Strategy", "Hosts"), rows),
            value="yes",
            feature="Cards cut into MIG slices",
            parts=(Part(Layer.SOFTWARE, "MIG"),),
        )
    elif known:
        _absent(estate, key, "There is no MIG slice on", known, machines)


def _sharing(estate: Estate, machines: Sequence[Machine]) -> None:
    methods: defaultdict[str, list[Machine]] = defaultdict(list)
    for machine in machines:
        if method := "vGPU" if machine.virtual else machine.first(lambda each: each.sharing):
            methods[method].append(machine)
    unshared = methods.pop("none", None)
    for method, sharing in methods.items():
        replicas = sorted({max(each.replicas for each in machine.sightings) for machine in sharing} - {1})
        each = f" Each device is advertised {' or '.join(map(str, replicas))} times." if replicas else ""
        estate.add(
            f"partitioning.sharing.{method.lower().replace(' ', '-')}-hosts",
            f"Cards are shared by {method} on {len(sharing):,} of {count(len(machines), 'GPU host')}.{each}",
            _sources(sharing),
            value="yes",
            feature=f"Cards shared by {method}",
            parts=(Part(Layer.SOFTWARE, method[0].upper() + method[1:] if method != "vGPU" else method),),
        )
    if unshared and not methods:
        _absent(
            estate, "partitioning.sharing.none", "Neither time-slicing nor MPS is on in", unshared, machines
        )


def _absent(
    estate: Estate, key: str, opening: str, known: Sequence[Machine], machines: Sequence[Machine]
) -> None:
    """It answers for the estate only if it was seen of every host."""
    details: dict[str, Any] = {"value": "no"}
    where = "the one GPU host" if len(machines) == 1 else f"any of the {len(machines):,} GPU hosts"
    if len(known) < len(machines) or any(
        all(each.at_least for each in machine.sightings) for machine in known
    ):
        details, where = (
            {"partial": True},
            f"what could be seen of {len(known):,} of {count(len(machines), 'GPU host')}",
        )
    estate.add(key, f"{opening} {where}.", _sources(known), Status.ABSENT, **details)


def hosts(estate: Estate, machines: Sequence[Machine]) -> tuple[SurveyedHost, ...]:
    surveyed, mask = [], estate.mask.plain
    for number, machine in enumerate(machines, 1):
        topology = dict(machine.first(lambda each: each.topology or None) or {})
        if switch := estate.deferred[SWITCHES].get(machine.name):
            topology["switch"] = switch
        topology = {level: mask(level, name) for level, name in topology.items()}
        surveyed.append(
            SurveyedHost(
                name=mask("host", machine.name) if machine.name else f"unnamed-{number}",
                model=machine.model,
                cards=machine.cards,
                exact=machine.exact,
                slices=machine.slices or {},
                labels={"region": topology.pop("region")} if "region" in topology else {},
                topology=topology,
                millicpus=machine.first(lambda each: each.millicpus),
                memory_bytes=machine.first(lambda each: each.memory_bytes),
                replicas=max(each.replicas for each in machine.sightings),
            )
        )
    return tuple(surveyed)
