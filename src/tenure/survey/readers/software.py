"""Which of the systems in data/systems.yaml an estate runs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Final

from msgspec import Struct

from tenure.formats.kubernetes import dig
from tenure.survey.catalogue import load_data
from tenure.survey.estate import Estate
from tenure.survey.records import Layer, Part

API_GROUPS: Final = "API groups"


class System(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    does: str
    question: str
    layer: Layer
    groups: tuple[str, ...] = ()
    image: str | None = None
    scheduler: str | None = None
    value: str | None = None
    partial: bool = False


SYSTEMS: Final[dict[str, System]] = load_data("systems.yaml", dict[str, System])

_BY_GROUP: Final = {group: key for key, system in SYSTEMS.items() for group in system.groups}
_BY_SCHEDULER: Final = {system.scheduler: key for key, system in SYSTEMS.items() if system.scheduler}


def note_group(estate: Estate, group: str) -> None:
    if key := _BY_GROUP.get(group):
        estate.found(key, f"its API `{group}`")


def note_pod_spec(estate: Estate, spec: Mapping[str, Any]) -> None:
    if key := _BY_SCHEDULER.get(str(spec.get("schedulerName"))):
        estate.found(key, "pods that name it as their scheduler")
    for container in spec.get("containers") or ():
        if recognised := _by_image(str(dig(container, "image"))):
            estate.found(*recognised)


@lru_cache(4096)
def _by_image(image: str) -> tuple[str, str] | None:
    path, _, tag = re.sub(r"^[^/]*:\d+/", "", image.partition("@")[0]).partition(":")
    version = re.match(r"v?(\d+(?:\.\d+){1,2})", tag)
    for key, system in SYSTEMS.items():
        if system.image and re.search(system.image, path):
            return key, f"its image, version {version[1]}" if version else "its image"
    return None


def conclude(estate: Estate) -> None:
    if estate.software.keys() & {"kai", "runai"}:
        estate.software.pop("kai-or-runai", None)
    for key, system in SYSTEMS.items():
        if evidence := estate.software.get(key):
            name = re.sub(r"^(The|A) (.)", lambda found: found[2].upper(), system.name)
            estate.add(
                f"{system.question}.{key}",
                f"{system.name} is installed ({system.does}). Evidence: {'; '.join(sorted(evidence))}.",
                evidence.values(),
                feature=None if system.partial else f"{name} ({system.does})",
                parts=(Part(system.layer, name),),
                value=system.value,
                partial=system.partial,
            )
