"""Handing a cluster back to its own scheduler: no pod stays behind the gate, and no node keeps the taint."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Final
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.api import STRATEGIC, Api, ApiError
from tenure.drivers.kubernetes.claims import claim_from
from tenure.drivers.kubernetes.objects import Metadata, Node
from tenure.drivers.kubernetes.view import DRA
from tenure.drivers.kubernetes.writes import set_moving
from tenure.formats.kubernetes import dig

_Object = dict[str, Any]

# The policy goes first: without the webhook, it would refuse every GPU pod.
_ADMISSION: Final = (
    *(
        f"validatingadmissionpolicybindings/tenure-{each}"
        for each in ("new-pods", "changed-pods", "bindings", "jobs")
    ),
    "mutatingwebhookconfigurations/tenure",
)
_GOVERNING: Final = "app.kubernetes.io/part-of=tenure-governing"
# API servers learn of a deleted webhook or policy a moment late, so a pod may yet be gated or a patch fail.
_SETTLE_S: Final = 2
_SERVER_S: Final = 60
_THREADS: Final = 8


class Ungated(Struct):
    """What was done, or in a dry run would be. Pods and claims are NAMESPACE/NAME."""

    dry_run: bool
    deleted: list[str] = field(default_factory=list)
    pods: list[str] = field(default_factory=list)
    claims: list[str] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    """Each pod that is still gated and each node that is still tainted, and why."""


def ungate(api: Api, *, dry_run: bool, server_namespace: str | None, seconds: float) -> Ungated:
    """Safe to repeat. It tries what fails again for `seconds`. Raises ApiError if it cannot look."""
    work = _Ungating(api, Ungated(dry_run), time.monotonic() + seconds)
    work.delete_admission()
    if server_namespace and not dry_run:
        work.wait_for_servers(server_namespace)
    work.sweep()
    return work.done


class _Ungating:
    def __init__(self, api: Api, done: Ungated, deadline: float) -> None:
        self._api, self.done, self._deadline = api, done, deadline
        self._params = {"dryRun": "All"} if done.dry_run else {}
        self._settled_claims: set[str] = set()

    def delete_admission(self) -> None:
        for each in _ADMISSION:
            try:
                self._api.call("DELETE", f"/apis/admissionregistration.k8s.io/v1/{each}", params=self._params)
            except ApiError as error:
                if error.status != 404:
                    raise
            else:
                self.done.deleted.append(each)

    def wait_for_servers(self, namespace: str) -> None:
        """One that still runs could taint a node again. One on a dead node never goes, so this gives up."""
        path, until = f"/api/v1/namespaces/{quote(namespace, safe='')}/pods", time.monotonic() + _SERVER_S
        running = {"labelSelector": _GOVERNING, "fieldSelector": "status.phase=Running"}
        while any(self._list(path, running)):
            if time.monotonic() >= min(until, self._deadline):
                self.done.warnings.append(
                    f"a server in {namespace} has not stopped: run this again when it has"
                )
                return
            time.sleep(0.5)

    def sweep(self) -> None:
        settled = self.done.dry_run
        while True:
            before = len(self.done.pods) + len(self.done.nodes)
            self.done.left = {}
            with ThreadPoolExecutor(_THREADS) as threads:
                pods = self._list("/api/v1/pods", {"fieldSelector": "spec.nodeName="})
                list(threads.map(lambda pod: self._try(self._free, "pod", pod), pods))
            for node in self._list("/api/v1/nodes", {}):
                self._try(self._untaint, "node", node)
            quiet = not self.done.left and before == len(self.done.pods) + len(self.done.nodes)
            if self.done.dry_run or (settled and (quiet or time.monotonic() >= self._deadline)):
                break
            time.sleep(_SETTLE_S if self.done.left or not settled else 0)
            settled = True
        for each in (self.done.pods, self.done.claims, self.done.nodes):
            each.sort()

    def _list(self, path: str, params: dict[str, str]) -> Iterator[_Object]:
        params = params | {"limit": "500"}
        while True:
            page = msgspec.json.decode(self._api.call("GET", path, params=params, timeout=60))
            yield from page["items"] or ()
            if not (more := dig(page, "metadata", "continue")):
                return
            params["continue"] = more

    def _try(self, step: Callable[[_Object], None], kind: str, item: _Object) -> None:
        try:
            step(item)
        except ApiError as error:
            if error.status != 404:
                self.done.left[f"{kind} {_name(item)}"] = str(error)

    def _free(self, pod: _Object) -> None:
        for claim, template in _deferred_claims(pod).items():
            self._make_claim(pod, claim, template)
        if any(each["name"] == names.GATE for each in pod["spec"].get("schedulingGates", ())):
            if not self.done.dry_run:
                # This takes out the one gate, whatever others are there by now.
                patch = {"spec": {"schedulingGates": [{"name": names.GATE, "$patch": "delete"}]}}
                path = "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])
                self._api.call("PATCH", path, patch, media=STRATEGIC)
            self.done.pods.append(_name(pod))

    def _make_claim(self, pod: _Object, name: str, template: str) -> None:
        """As Kubernetes would have made it, had the webhook not stepped in: for any device that fits."""
        metadata = pod["metadata"]
        base = f"{DRA}/namespaces/{metadata['namespace']}"
        if (claim := f"{metadata['namespace']}/{name}") in self._settled_claims:
            return
        try:
            if not self._exists(f"{base}/resourceclaims/{name}"):
                path = f"{base}/resourceclaimtemplates/{quote(template, safe='')}"
                given = msgspec.json.decode(self._api.call("GET", path)).get("spec")
                body = claim_from(given, name, msgspec.convert(metadata, Metadata))
                self._api.call("POST", f"{base}/resourceclaims", body, params=self._params)
                self.done.claims.append(claim)
        except ApiError as error:
            if error.status not in (400, 403, 404, 422):
                raise
            self.done.warnings.append(f"pod {_name(pod)} will wait for its claim {name}: {error.detail}")
        self._settled_claims.add(claim)

    def _exists(self, path: str) -> bool:
        try:
            return bool(self._api.call("GET", path))
        except ApiError as error:
            if error.status == 404:
                return False
            raise

    def _untaint(self, node: _Object) -> None:
        if any(each["key"] == names.MOVING for each in dig(node, "spec", "taints") or ()):
            if not self.done.dry_run:
                set_moving(self._api, msgspec.convert(node, Node), moving=False)
            self.done.nodes.append(_name(node))


def _name(item: _Object) -> str:
    return "/".join(filter(None, (item["metadata"].get("namespace"), item["metadata"]["name"])))


def _deferred_claims(pod: _Object) -> dict[str, str]:
    """A user can write the annotation too, so only the claims that the pod itself names count."""
    spec, text = pod["spec"], dig(pod, "metadata", "annotations", names.CLAIMS)
    if text:
        used = {each.get("resourceClaimName") for each in spec.get("resourceClaims", ())}
        with suppress(msgspec.DecodeError):
            deferred = msgspec.json.decode(text, type=dict[str, str])
            return {claim: template for claim, template in deferred.items() if claim in used}
    return {}
