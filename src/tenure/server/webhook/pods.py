"""What a GPU pod is given when it is created. Giving it twice changes nothing."""

import json
import secrets
from dataclasses import dataclass
from typing import Any, Final

from tenure.drivers.kubernetes import marks, names
from tenure.server.webhook.marks import check_marks

Object = dict[str, Any]

_FOLDER: Final = "/var/run/tenure"
_ROUTE: Final = "/v1/progress"
_VOLUME: Final = "tenure-run"
_NOTICE_FIELD: Final = {"fieldPath": f"metadata.annotations['{names.NOTICE}']"}
_SOURCES: Final = [
    {"downwardAPI": {"items": [{"path": "notice", "fieldRef": _NOTICE_FIELD}]}},
    {"serviceAccountToken": {"path": "token", "audience": names.PROGRESS_AUDIENCE}},
]


@dataclass(frozen=True)
class Settings:
    tolerate: tuple[str, ...] = ()
    """The keys of taints that every governed pod tolerates."""
    progress_url: str | None = None
    """The server's address, as pods reach it."""
    progress_ca: str | None = None
    """PEM text."""


def asks_for_gpus(spec: Object) -> bool:
    """The chart's `tenure.asksForGpus` says the same in CEL. The API server has spelt any zero as "0"."""
    return bool(spec.get("resourceClaims")) or any(
        names.is_gpu_resource(name) and count != "0"
        for container in _containers(spec)
        for name, count in container.get("resources", {}).get("limits", {}).items()
    )


def govern_pod(pod: Object, settings: Settings) -> list[str]:
    """Changes the pod in place. Returns warnings, and raises InputError to refuse it."""
    spec, metadata = pod["spec"], pod.setdefault("metadata", {})
    if not asks_for_gpus(spec):
        return []
    warnings = check_marks(metadata)
    _add(spec, "schedulingGates", {"name": names.GATE})
    for key in settings.tolerate:
        if (toleration := {"key": key, "operator": "Exists"}) not in spec.setdefault("tolerations", []):
            spec["tolerations"].append(toleration)
    _defer_claims(spec, metadata)
    return warnings + _never_preempt(spec) + _connect(spec, settings)


def _containers(spec: Object) -> list[Object]:
    """A manifest with no containers comes with a null. Saying so is left to the API server."""
    return [*spec.get("initContainers", ()), *(spec.get("containers") or ())]


def _add(holder: Object, field: str, entry: Object) -> None:
    """An entry of that name that is there already stays as it is."""
    entries = holder.setdefault(field, [])
    if all(each.get("name") != entry["name"] for each in entries):
        entries.append(entry)


def _defer_claims(spec: Object, metadata: Object) -> None:
    """A claim cannot change once it is made, so Tenure makes it when it has chosen the GPUs."""
    deferred = {}
    for claim in spec.get("resourceClaims", ()):
        if template := claim.pop("resourceClaimTemplateName", None):
            claim["resourceClaimName"] = name = f"tenure-{secrets.token_hex(8)}"
            deferred[name] = template
    if deferred:
        annotations = metadata.setdefault("annotations", {})
        annotations[names.CLAIMS] = json.dumps(marks.claims(annotations.get(names.CLAIMS, "{}")) | deferred)


def _never_preempt(spec: Object) -> list[str]:
    own = spec.get("priorityClassName")
    if own == names.PRIORITY_CLASS:
        return []
    spec["priorityClassName"] = names.PRIORITY_CLASS
    # The Priority plugin filled these in from the old class. It runs again, and refuses any that disagree.
    spec.pop("priority", None)
    spec.pop("preemptionPolicy", None)
    said = f"priorityClassName {own} is replaced by {names.PRIORITY_CLASS}: use {names.PRIORITY} instead"
    return [said] if own else []


def _connect(spec: Object, settings: Settings) -> list[str]:
    """Gives each container what `tenure.progress` looks for."""
    variables = {"TENURE_NOTICE": f"{_FOLDER}/notice"}
    if settings.progress_url:
        variables["TENURE_PROGRESS_URL"] = settings.progress_url.rstrip("/").removesuffix(_ROUTE) + _ROUTE
        variables["TENURE_PROGRESS_TOKEN"] = f"{_FOLDER}/token"
        if settings.progress_ca:
            variables["TENURE_PROGRESS_CA"] = settings.progress_ca
    _add(spec, "volumes", {"name": _VOLUME, "projected": {"sources": _SOURCES}})
    warnings = []
    for container in _containers(spec):
        mounts = container.setdefault("volumeMounts", [])
        there = [each.get("name") for each in mounts if each.get("mountPath", "").rstrip("/") == _FOLDER]
        if there and _VOLUME not in there:
            warnings.append(
                f"container {container.get('name')} mounts {_FOLDER} itself, so it sees no notice"
            )
            continue
        if not there:
            mounts.append({"name": _VOLUME, "mountPath": _FOLDER, "readOnly": True})
        for name, value in variables.items():
            _add(container, "env", {"name": name, "value": value})
    return warnings
