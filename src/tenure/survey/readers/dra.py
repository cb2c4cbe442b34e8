"""Dynamic Resource Allocation: the devices that drivers publish, their classes, and the claims on them."""

import re
from collections import Counter, defaultdict
from typing import Any, Final

from msgspec import Struct

from tenure.formats import devices
from tenure.formats.kubernetes import KubeObject, dig
from tenure.survey.estate import Basis, Estate, Holding, Listing, Sighting
from tenure.survey.masks import code
from tenure.survey.records import Layer, Outcome, Part

RESOURCE: Final = "DRA device"

_GPU_DRIVER: Final = re.compile(r"gpu\.(nvidia|amd|intel)\.com|gaudi\.intel\.com")
_POOLS: Final = "DRA pools"
_CLASSES: Final = Listing(
    id="abstractions.request.dra",
    text="A pod can claim a GPU by its attributes, through a DRA device class.",
    columns=("Device class",),
    feature="GPUs claimed by their attributes (DRA)",
    parts=(Part(Layer.REQUEST, "DRA claim"),),
)


class _Device(Struct, frozen=True):
    kind: str
    card: str
    """The card that it is, or is cut from."""
    product: str
    profile: str | None
    possible: bool
    """A slice that would be cut on demand, and overlaps others."""
    driver: str


class _Slice(Struct, frozen=True):
    source: str
    node: str | None
    generation: int
    expected: int
    devices: list[_Device]


def read_slice(estate: Estate, found: KubeObject) -> None:
    spec = found.body["spec"]
    if _GPU_DRIVER.fullmatch(str(spec.get("driver"))):
        pool = spec.get("pool") or {}
        estate.found("dra", "its ResourceSlices")
        estate.deferred[_POOLS][str(pool.get("name") or spec.get("nodeName")), found.name] = _Slice(
            estate.source.id,
            str(spec["nodeName"]) if spec.get("nodeName") else None,
            int(pool.get("generation", 0)),
            int(pool.get("resourceSliceCount", 1)),
            [_device(each) for each in spec.get("devices") or ()],
        )


def _device(entry: dict[str, Any]) -> _Device:
    device = entry.get("basic") or entry  # v1beta1 nests it.
    given = {key: str(next(iter(value.values()))) for key, value in (device.get("attributes") or {}).items()}
    profile = devices.profile_in(given.get("profile", ""))
    return _Device(
        given.get("type", "gpu"),
        given.get("parentUUID") or given.get("uuid") or str(entry["name"]),
        given.get("productName") or given.get("model", ""),
        profile,
        bool(profile and device.get("consumesCounters")),
        given.get("driverVersion", ""),
    )


def read_class(estate: Estate, found: KubeObject) -> None:
    if re.fullmatch(r"(gpu|mig|vfio\.gpu|gaudi)\.(nvidia|amd|intel)\.com", found.name):
        estate.row(_CLASSES, [code(found.name)])
    elif _GPU_DRIVER.search(str(found.body.get("spec"))):
        estate.row(_CLASSES, [estate.mask("class", found.name)])


def read_claim(estate: Estate, claim: KubeObject) -> None:
    """Keyed by device, so one that several claims share is held once."""
    for result in dig(claim.body, "status", "allocation", "devices", "results") or ():
        if _GPU_DRIVER.fullmatch(result["driver"]) and not result.get("adminAccess"):
            estate.holdings["device", str(result["pool"]), str(result["device"])] = Holding(
                source=estate.source.id, namespace=claim.namespace or "default", units={RESOURCE: 1}
            )


def conclude(estate: Estate) -> None:
    pools: defaultdict[str, list[_Slice]] = defaultdict(list)
    for (pool, _), each in estate.deferred[_POOLS].items():
        pools[pool].append(each)
    for pool, slices in pools.items():
        # A driver republishes its pool under a new generation, and the old slices linger.
        newest = max(slices, key=lambda each: each.generation)
        current = [each for each in slices if each.generation == newest.generation]
        sighting = _sighting(newest.node or pool, [device for each in current for device in each.devices])
        sighting.source, sighting.at_least = newest.source, len(current) < newest.expected
        if sighting.at_least:
            source = estate.sources[newest.source]
            source.outcome, source.note = Outcome.PARTIAL, "some of a pool's ResourceSlices are missing"
        estate.sightings.append(sighting)


def _sighting(host: str, listed: list[_Device]) -> Sighting:
    # A card that can also be passed through to a virtual machine is listed twice.
    real = [each for each in listed if each.kind != "vfio"] or listed
    real = [each for each in real if not each.possible] or real
    virtual = [each for each in real if devices.is_virtual(each.product)]
    cards = {each.card for each in real if each not in virtual}
    slices = Counter(each.profile for each in real if each.profile and not each.possible)
    return Sighting(
        basis=Basis.DRIVER,
        host=host,
        model=devices.one_model([each.product for each in real]),
        cards=len(cards) or None,
        uuids=frozenset(filter(None, (devices.card_id(each.card) for each in real))),
        virtual=len(virtual),
        slices=None if virtual or any(each.possible for each in listed) else dict(slices),
        offers={RESOURCE: len(real)},
        scheduler="DRA",
        traits={"driver": real[0].driver} if real and real[0].driver else {},
    )
