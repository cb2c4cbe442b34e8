"""DRA: the claims that Tenure makes from a pod's templates, pinned to the cards that were granted."""

import json
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from tenure.drivers.kubernetes import marks, names
from tenure.drivers.kubernetes.objects import Metadata, Pod
from tenure.drivers.kubernetes.requests import gpu_requests
from tenure.drivers.kubernetes.view import View
from tenure.formats.kubernetes import dig
from tenure.formats.spelling import SpellingError


class UngovernableError(Exception):
    """Why Tenure cannot place a pod as it is written."""


def _templates(view: View, pod: Pod) -> dict[str, dict[str, Any]]:
    """The template of each claim that Tenure is to make."""
    if not pod.spec.resource_claims:
        return {}
    namespace = pod.metadata.namespace
    if not view.claims.feed.served:
        raise UngovernableError("it has claims, which Tenure can read only from Kubernetes 1.34 on")
    try:
        ours = marks.claims(pod.metadata.annotations.get(names.CLAIMS, "{}"))
    except SpellingError:
        raise UngovernableError(f"its annotation {names.CLAIMS} is not as the webhook wrote it") from None
    found = {}
    for each in pod.spec.resource_claims:
        name, own = each.resource_claim_name, each.resource_claim_name in ours
        template_name = ours[name] if own else each.resource_claim_template_name
        source = (
            view.templates.get(template_name, namespace)
            if template_name
            else view.claims.get(name, namespace)
        )
        if not source:
            kind = "ResourceClaimTemplate" if template_name else "ResourceClaim"
            raise UngovernableError(f"there is no {kind} {template_name or name}")
        if own:
            found[name] = source.spec
        elif any(gpu_requests(source.spec.get("spec") if template_name else source.spec)):
            remedy = "Name a ResourceClaimTemplate, and create the pod while Tenure's webhook is up"
            raise UngovernableError(f"its claim {each.name} cannot be pinned to the GPUs granted. {remedy}")
    return found


def claimed_gpus(view: View, pod: Pod) -> int:
    count = 0
    for template in _templates(view, pod).values():
        exact = [each.get("exactly") for each in dig(template, "spec", "devices", "requests") or ()]
        for part in gpu_requests(template.get("spec")):
            counted = part in exact and part.get("allocationMode", "ExactCount") == "ExactCount"
            if not counted or part["deviceClassName"] != names.DRA_DRIVER:
                raise UngovernableError(f"a claim must ask for an exact count of class {names.DRA_DRIVER}")
            count += part.get("count", 1)
    return count


def claims_for(view: View, pod: Pod, uuids: Iterator[str] | None) -> list[dict[str, Any]]:
    """With no cards, they are as their templates say."""
    claims = []
    for name, template in deepcopy(_templates(view, pod)).items():
        for part in gpu_requests(template.get("spec")):
            if uuids is None:
                break
            cards = json.dumps([next(uuids) for _ in range(part.get("count", 1))])
            expression = f'device.attributes["{names.DRA_DRIVER}"].uuid in {cards}'
            part.setdefault("selectors", []).append({"cel": {"expression": expression}})
        claims.append(claim_from(template, name, pod.metadata))
    return claims


def claim_from(template: Any, name: str, pod: Metadata) -> dict[str, Any]:
    """From a template's spec. It goes when the pod does."""
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
    given = {key: dig(template, "metadata", key) for key in ("labels", "annotations")}
    return {"metadata": given | {"name": name, "ownerReferences": [owner]}, "spec": dig(template, "spec")}
