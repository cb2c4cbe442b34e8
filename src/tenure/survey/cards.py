"""From many sightings to one list of machines, so that a card seen by several sources counts once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Final, TypeVar

from msgspec import Struct

from tenure.formats.devices import family_of
from tenure.report.words import count
from tenure.survey.estate import Basis, Estate, Sighting
from tenure.survey.masks import code
from tenure.survey.readers.pods import EXPORTERS
from tenure.survey.records import Side

T = TypeVar("T")

# In a container, the DCGM exporter may give its own name for the host's.
_CONTAINER: Final = re.compile(r".*dcgm.*|[0-9a-f]{12}|localhost")
_ADDRESS: Final = re.compile(r"[\d.]+|.*:.*")
_BASES: Final = {
    Basis.OFFERED: "by what the scheduler offers",
    Basis.FLAVOR: "by its flavor",
    Basis.LABELS: "by its labels",
    Basis.DRIVER: "by the driver",
}


class Machine(Struct):
    sightings: list[Sighting]
    """The one nearest to the hardware, and then the newest, comes first."""
    assumed: bool = False
    """A listing that names no host was taken to be of this one."""

    def first(self, of: Callable[[Sighting], T | None]) -> T | None:
        return next((value for each in self.sightings if (value := of(each)) is not None), None)

    def trait(self, name: str) -> str | None:
        return self.first(lambda each: each.traits.get(name))

    @property
    def name(self) -> str | None:
        """As its scheduler knows it."""
        return self.first(lambda each: each.host if each.scheduler else None) or self.first(
            lambda each: each.host
        )

    @property
    def model(self) -> str | None:
        return self.first(lambda each: each.model)

    @property
    def uuids(self) -> frozenset[str]:
        return frozenset().union(*(each.uuids for each in self.sightings))

    @property
    def virtual(self) -> int:
        return max(each.virtual for each in self.sightings)

    @property
    def counts(self) -> list[Sighting]:
        """A scheduler takes a virtual GPU for a card, so where there are any its count is set aside."""
        trusted = [each for each in self.sightings if each.basis > Basis.OFFERED or not self.virtual]
        return [each for each in trusted if each.cards]

    @property
    def cards(self) -> int | None:
        whole = next((each.cards for each in self.counts if not each.at_least), None)
        floors = (each.cards or 0 for each in self.counts if each.at_least)
        return max(whole or 0, len(self.uuids) - self.virtual, *floors) or None

    @property
    def exact(self) -> bool:
        return {each.cards for each in self.counts if not each.at_least} == {self.cards}

    @property
    def slices(self) -> dict[str, int] | None:
        whole = self.first(lambda each: None if _excerpt(each) else each.slices)
        return whole if whole is not None else self.first(lambda each: each.slices)

    @property
    def offers(self) -> dict[str, int] | None:
        """A device plugin and a DRA driver, or Slurm, may offer the same cards. The larger offer counts."""
        by_scheduler = {
            each.scheduler: each.offers for each in reversed(self.sightings) if each.offers is not None
        }
        return max(by_scheduler.values(), key=lambda offers: sum(offers.values()), default=None)

    @property
    def sources(self) -> list[str]:
        return [each.source for each in self.sightings]


def _excerpt(sighting: Sighting) -> bool:
    return sighting.at_least and sighting.basis is Basis.DRIVER


def reconcile(estate: Estate) -> list[Machine]:
    """Also records where sources disagree about a machine."""
    known = _known_names(estate)
    machines = [Machine(group) for group in _linked(estate, known)]
    placed = [each for each in machines if each.name]
    alike: defaultdict[tuple[object, ...], list[Machine]] = defaultdict(list)
    for each in sorted((each for each in machines if not each.name), key=lambda each: not each.uuids):
        alike[
            _forms(estate, each), bool(each.uuids), each.model, each.cards, each.exact, each.virtual
        ].append(each)
    for listings in alike.values():
        # A host takes one listing of a kind at most, so one pass over the hosts serves them all.
        twins = [each for each in placed if _may_be_one(estate, listings[0], each)]
        for twin, loose in zip(twins, listings, strict=False):
            twin.sightings += loose.sightings
            twin.assumed = True
        placed += listings[len(twins) :]
    for machine in placed:
        machine.sightings.sort(key=lambda each: (each.basis, estate.sources[each.source].date), reverse=True)
        _compare(estate, machine)
    return sorted(placed, key=lambda each: (each.name is None, _natural(each.name or "")))


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _known_names(estate: Estate) -> dict[str, str]:
    """Each spelling that means one host only, to that host."""
    meanings: defaultdict[str, set[str]] = defaultdict(set)
    for each in estate.sightings:
        if each.host in estate.deferred[EXPORTERS]:
            each.host = estate.deferred[EXPORTERS][each.host]
        elif each.host and not each.scheduler and _CONTAINER.fullmatch(each.host):
            each.host = None
        if each.host and each.scheduler:
            for spelling in (each.host, _short(each.host), *each.aliases):
                meanings[spelling.lower()].add(each.host.lower())
    known = {spelling: min(hosts) for spelling, hosts in meanings.items() if len(hosts) == 1}
    # `n1` and `n1.example.org` are one host, unless `n1` is short for two.
    full = {spelling: hosts - {spelling} for spelling, hosts in meanings.items()}
    return known | {spelling: min(hosts) for spelling, hosts in full.items() if len(hosts) == 1}


def _short(host: str) -> str:
    return host if _ADDRESS.fullmatch(host) else host.partition(".")[0]


def _keys(estate: Estate, sighting: Sighting, known: dict[str, str]) -> Iterator[str]:
    yield from sighting.uuids
    if sighting.source in estate.of_one_host:
        yield f"source {sighting.source}"
    if sighting.host:
        host = sighting.host.lower()
        others = () if sighting.scheduler else (_short(host), *map(str.lower, sighting.aliases))
        yield next((known[each] for each in (host, *others) if each in known), host)
    elif named := _host_in_path(estate.paths.get(sighting.source, ""), known):
        yield named


def _host_in_path(path: str, known: dict[str, str]) -> str | None:
    """As in `gpu-7/smi.txt` or `smi-gpu-7.txt`. A name with no digit could be there by chance."""
    for part in reversed(re.split(r"[/\\]", path.lower())[-2:]):
        words = list(re.finditer(r"[a-z0-9]+", part))
        spans = (part[first.start() : last.end()] for at, first in enumerate(words) for last in words[at:])
        telling = (each for each in spans if each in known and (each == part or re.search(r"\d", each)))
        if found := max(telling, key=len, default=None):
            return known[found]
    return None


def _linked(estate: Estate, known: dict[str, str]) -> list[list[Sighting]]:
    """Sightings that share a host's name or a card's UUID."""
    leaders = list(range(len(estate.sightings)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_with: dict[str, int] = {}
    for index, sighting in enumerate(estate.sightings):
        for key in _keys(estate, sighting, known):
            leaders[leader(index)] = leader(first_with.setdefault(key, index))
    groups: defaultdict[int, list[Sighting]] = defaultdict(list)
    for index, sighting in enumerate(estate.sightings):
        groups[leader(index)].append(sighting)
    return list(groups.values())


def _forms(estate: Estate, machine: Machine) -> frozenset[str]:
    return frozenset(estate.sources[key].holds for key in machine.sources)


def _may_be_one(estate: Estate, loose: Machine, other: Machine) -> bool:
    """Nothing tells the two apart: no UUID, model or size, nor one command having been run on both."""
    if (loose.uuids and other.uuids) or (
        loose.model and other.model and not _alike(loose.model, other.model)
    ):
        return False
    if _forms(estate, loose) & _forms(estate, other):
        return False
    if loose.virtual or other.virtual or not loose.cards:
        return loose.virtual == other.virtual > 0
    if loose.cards == other.cards:
        return bool(loose.model and other.model) or (loose.exact and other.exact)
    smaller = min(loose, other, key=lambda each: each.cards or 0)
    return bool(loose.model and (other.model or not other.cards)) and not smaller.exact


def _alike(one: str, other: str) -> bool:
    return (family_of(one) or one) == (family_of(other) or other)


def _compare(estate: Estate, machine: Machine) -> None:
    if len(machine.sightings) == 1:
        return
    if len({each.cards for each in machine.counts if not each.at_least or each.cards == machine.cards}) > 1:
        sizes = [
            (f"{'at least ' * each.at_least}{count(each.cards or 0, 'card')}, {_BASES[each.basis]}", each)
            for each in machine.counts
        ]
        _disagree(estate, machine, "provisioning.inventory", "How many cards {} has", sizes)
    models = [(code(each.model), each) for each in machine.sightings if family_of(each.model)]
    if len({family_of(each.model) for _, each in models}) > 1:
        _disagree(estate, machine, "provisioning.inventory", "Which model {} has", models)
    layouts = [
        (layout(each.slices), each)
        for each in machine.sightings
        if each.slices is not None and not _excerpt(each)
    ]
    if len({says for says, _ in layouts}) > 1:
        _disagree(estate, machine, "partitioning.mig", "How the cards of {} are cut", layouts)
    offers = [
        (f"{sum(each.offers.values()):,} to {each.scheduler}", each)
        for each in machine.sightings
        if each.offers is not None
    ]
    if len({says for says, _ in offers}) > len({each.scheduler for _, each in offers}):
        _disagree(estate, machine, "provisioning.inventory", "How many GPUs {} advertises", offers)


def layout(slices: dict[str, int]) -> str:
    return (
        ", ".join(f"{number} x {code(profile)}" for profile, number in sorted(slices.items()))
        or "no MIG slices"
    )


def _disagree(
    estate: Estate, machine: Machine, question: str, about: str, views: list[tuple[str, Sighting]]
) -> None:
    sides: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for says, sighting in views:
        sides[says][sighting.source] = None
    host = estate.mask("host", machine.name) if machine.name else "an unnamed host"
    estate.disagree(question, about.format(host), [Side(says, tuple(cited)) for says, cited in sides.items()])
