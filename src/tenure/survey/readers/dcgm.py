"""The DCGM exporter's metrics, scraped or from Prometheus. Under MIG, `UUID` is still the parent card's."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final

from msgspec import Struct, field

from tenure.formats import devices
from tenure.survey.estate import Activity, Basis, Estate, Sighting
from tenure.survey.records import Outcome

PERCENT: Final = {"DCGM_FI_DEV_GPU_UTIL": 1, "DCGM_FI_PROF_GR_ENGINE_ACTIVE": 100}
"""The metrics that show work, and what turns each into a percentage."""

Sample = tuple[str, Mapping[str, str], float]

_LINE: Final = re.compile(r"^[ \t]*(DCGM_\w+)(.*)", re.MULTILINE)
_SAMPLE: Final = re.compile(
    r"\{(.*)\}\s+([-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf))(?:\s+\d+)?\s*", re.IGNORECASE
)
_LABEL: Final = re.compile(r'\b(\w+)="((?:[^"\\]|\\.)*)"')
_HOST_LABELS: Final = ("node", "kubernetes_node", "Hostname", "hostname")
_HOLDER_LABELS: Final = ("exported_pod", "pod", "pod_name", "hpc_job")


class _Card(Struct):
    product: str = ""
    index: str = ""
    driver: str = ""
    slices: dict[str, str] = field(default_factory=dict)


def read_scrape(estate: Estate, text: str) -> str | None:
    samples, broken = [], 0
    for name, rest in _LINE.findall(text):
        if found := _SAMPLE.fullmatch(rest):
            samples.append((name, dict(_LABEL.findall(found[1])), float(found[2])))
        else:
            broken += 1
    if not any("UUID" in labels or "gpu" in labels for _, labels, _ in samples):
        return None
    sizes = list(Counter(name for name, _, _ in samples).values())
    if broken or (len(sizes) > 1 and sizes[-1] < min(sizes[:-1])):
        estate.mark(Outcome.PARTIAL, "the scrape is cut off: its last metric is missing for some GPUs")
    elif "# TYPE" not in text:
        estate.mark(Outcome.PARTIAL, "it is an excerpt of a scrape: the `# TYPE` lines are missing")
    read_samples(estate, samples)
    return "DCGM scrape"


def from_query(reply: Mapping[str, Any]) -> Iterator[Sample]:
    for series in reply["data"]["result"]:
        labels = {key: str(value) for key, value in series["metric"].items()}
        if labels.get("__name__", "").startswith("DCGM_"):
            yield labels["__name__"], labels, float(series["value"][1])


def percent_of(metric: str, value: float) -> float | None:
    """None unless it shows work. DCGM writes a huge number for a value that it could not read."""
    percent = value * PERCENT.get(metric, math.nan)
    return percent if 0 <= percent <= 100 else None


def read_samples(estate: Estate, samples: Iterable[Sample]) -> bool:
    hosts: defaultdict[str, dict[str, _Card]] = defaultdict(dict)
    for name, labels, value in samples:
        host = next((labels[key] for key in _HOST_LABELS if labels.get(key)), labels.get("instance", ""))
        if not (labels.get("UUID") or labels.get("gpu")):
            continue
        key = devices.card_id(labels.get("UUID")) or f"{host}/{labels.get('gpu')}"
        card = hosts[host].setdefault(key, _Card(index=labels.get("gpu", "")))
        card.product = labels.get("modelName") or card.product
        card.driver = labels.get("DCGM_FI_DRIVER_VERSION") or card.driver
        instance = labels.get("GPU_I_ID", "")
        if profile := devices.profile_in(labels.get("GPU_I_PROFILE", "")):
            card.slices[instance] = profile
        if (percent := percent_of(name, value)) is not None:
            earlier = estate.activity.get((key, instance))
            if not earlier or percent > earlier.percent:
                estate.activity[key, instance] = Activity(estate.source.id, percent, _is_held(labels))
    for host, cards in hosts.items():
        estate.sight(_sighting(host, cards, estate.source.outcome is Outcome.PARTIAL))
        estate.found("dcgm", "its metrics")
    return bool(hosts)


def _is_held(labels: Mapping[str, str]) -> bool:
    """Prometheus puts the exporter's own pod under `pod`, and moves the holder to `exported_pod`."""
    return any(labels.get(key) and "dcgm" not in labels[key] for key in _HOLDER_LABELS)


def _sighting(host: str, cards: Mapping[str, _Card], excerpt: bool) -> Sighting:
    real = {key: card for key, card in cards.items() if not devices.is_virtual(card.product)}
    gaps = any(card.index.isdecimal() and int(card.index) >= len(cards) for card in cards.values())
    slices = Counter(profile for card in cards.values() for profile in card.slices.values())
    driver = next((card.driver for card in cards.values() if card.driver), None)
    return Sighting(
        basis=Basis.DRIVER,
        host=re.sub(r":\d+$", "", host) or None,
        model=devices.one_model([card.product for card in cards.values()]),
        cards=len(real) or None,
        at_least=excerpt or gaps,
        uuids=frozenset(filter(None, map(devices.card_id, cards))),
        virtual=len(cards) - len(real),
        slices=dict(slices) if slices or not excerpt else None,
        traits={"driver": driver} if driver else {},
    )
