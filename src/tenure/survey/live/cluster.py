"""A Kubernetes cluster, through its API server. `role` grants exactly the requests made here."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, Final

from tenure.formats.kubernetes import KubeObject, dig
from tenure.formats.layout import to_yaml
from tenure.model.errors import InputError, Problem
from tenure.survey.estate import MALFORMED, Estate
from tenure.survey.live.reader import Reader, RequestError
from tenure.survey.readers import software
from tenure.survey.readers.kubernetes import CONFIG_MAP, KINDS, Contents, Kind
from tenure.survey.readers.policies import PLUGIN_CONFIGS
from tenure.survey.records import Outcome

ROLE: Final = "tenure-survey"
PAGE_SIZE: Final = 500

# ConfigMaps often hold what should have been a Secret, so only these are asked for, by name.
_SETTINGS: Final = {
    "kueue-manager-config": ("kueue", "Kueue's configuration"),
    "volcano-scheduler-configmap": ("volcano", "Volcano's configuration"),
    "iks-ca-configmap": ("cluster-autoscaler", "IBM's autoscaler settings"),
}
_PLUGIN_SETTINGS: Final = ("time-slicing-config", "time-slicing-config-all", "device-plugin-config")


def role() -> dict[str, Any]:
    plurals: defaultdict[str, list[str]] = defaultdict(list)
    for kind in KINDS:
        plurals[kind.group].append(kind.plural)
    rules = [{"apiGroups": [group], "resources": each, "verbs": ["list"]} for group, each in plurals.items()]
    names = [*_SETTINGS, *_PLUGIN_SETTINGS]
    rules.append(
        {"apiGroups": [""], "resources": [CONFIG_MAP.plural], "resourceNames": names, "verbs": ["list"]}
    )
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": ROLE}}
    return head | {"rules": rules}


def role_yaml() -> str:
    comment = (
        "All that `tenure survey collect --kubeconfig` reads. It has no access to Secrets.\n"
        f"Grant it with: kubectl create clusterrolebinding {ROLE} --clusterrole {ROLE} --user NAME"
    )
    return to_yaml(role(), comment)


def read_cluster(estate: Estate, server: Reader, step: Callable[[], None]) -> None:
    versions = _discover(estate, server)
    for kind in KINDS:
        # Where discovery was refused, a group cannot be known to be missing.
        served = (
            ["v1"]
            if not kind.group
            else versions.get(kind.group, [])
            if versions
            else ["v1", "v1beta2", "v1beta1", "v2"]
        )
        if served:
            _list(estate, server, kind, served, kind.name)
        step()
    for name, (system, what) in _SETTINGS.items():
        if system in estate.software:
            _list(estate, server, CONFIG_MAP, ["v1"], what, name)
    for name in estate.deferred[PLUGIN_CONFIGS]:
        _list(estate, server, CONFIG_MAP, ["v1"], "the device plugin's settings", name)


def _begin(estate: Estate, server: Reader, what: str) -> None:
    estate.begin("cluster", f"{what} at {estate.mask.plain('cluster', server.address)}")


def _discover(estate: Estate, server: Reader) -> dict[str, list[str]]:
    """The versions of each API group, the preferred first."""
    _begin(estate, server, software.API_GROUPS)
    try:
        groups: Any = server.get("/apis")["groups"]
        versions = {group["name"]: [str(each["version"]) for each in group["versions"]] for group in groups}
    except MALFORMED:
        raise InputError(Problem(f"{server.address} is not a Kubernetes API server")) from None
    except RequestError as error:
        if error.status != 403:
            remedy = "Log in again." if error.status == 401 else "Check that `kubectl version` reaches it."
            raise InputError(Problem(f"{server.address}: {error.note} ({error.detail})", remedy)) from None
        _refused(estate, error, software.API_GROUPS)
        return {}
    for group in versions:
        software.note_group(estate, group)
    estate.saw(software.API_GROUPS, all_of_them=True)
    estate.source.holds = f"{len(versions)} API groups"
    return versions


def _list(
    estate: Estate, server: Reader, kind: Kind, versions: list[str], what: str, name: str | None = None
) -> None:
    _begin(estate, server, what if name else f"{kind.plural}.{kind.group}".rstrip("."))
    contents = Contents(estate)
    for version in versions:
        path = f"/apis/{kind.group}/{version}/{kind.plural}" if kind.group else f"/api/v1/{kind.plural}"
        try:
            contents.read(_objects(server, path, kind, name))
        except RequestError as error:
            if error.status == 404 and kind.group:  # A group's versions need not all have the kind.
                continue
            contents.describe()
            _refused(estate, error, what)
            return
        break
    contents.describe()
    estate.source.holds = estate.source.holds or "none"
    # A ConfigMap that is not found may only have another name.
    if contents.whole and not name:
        estate.saw(what, all_of_them=True)


def _objects(server: Reader, path: str, kind: Kind, name: str | None) -> Iterator[KubeObject]:
    parameters = {"limit": str(PAGE_SIZE)} | ({"fieldSelector": f"metadata.name={name}"} if name else {})
    while True:
        page = server.get(path, parameters)
        if not isinstance(items := page.get("items", ""), list | None):
            raise RequestError(None, "it is not a list")
        for item in items or ():
            namespace, own_name = dig(item, "metadata", "namespace"), str(dig(item, "metadata", "name"))
            yield KubeObject(group=kind.group, kind=kind.kind, namespace=namespace, name=own_name, body=item)
        if not (token := dig(page, "metadata", "continue")):
            return
        if token == parameters.get("continue"):
            raise RequestError(None, "it repeats a page")
        parameters["continue"] = token


def _refused(estate: Estate, error: RequestError, what: str) -> None:
    some = estate.source.holds and error.outcome is Outcome.FAILED
    estate.mark(Outcome.PARTIAL if some else error.outcome, error.note, error.detail)
    estate.blocked[what] = estate.source.id
