"""The mapping file: where each target is, and what it calls a scenario's tenants and classes."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, Literal, TypeAlias

from msgspec import Struct

from tenure.formats.document import Node, parse_document
from tenure.formats.keys.common import DURATION, LABELS, NAME, TEXT, names_a, one_or_more
from tenure.formats.reading import Reading, UnreadableError, label
from tenure.formats.shapes import Fields, Key, ListOf, MapOf, Record, Shape, Then, Words, entries_of, into
from tenure.formats.spelling import listed, quoted
from tenure.formats.text import MIB, read_text
from tenure.model.contract import Contract
from tenure.model.errors import InputError, Problem
from tenure.model.time import MINUTE, SECOND, Duration


class _Mapping(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="target"):
    python: str = "python3"
    launch: Duration = 30 * SECOND
    host_down: tuple[str, ...] = ()
    host_up: tuple[str, ...] = ()

    @property
    def target(self) -> str:
        return str(self.__struct_config__.tag)


class SlurmNames(Struct, frozen=True, kw_only=True, omit_defaults=True):
    account: str | None = None
    qos: str | None = None
    partition: str | None = None
    options: tuple[str, ...] = ()
    through: tuple[str, ...] = ()


class SlurmMapping(_Mapping, frozen=True, kw_only=True, tag="slurm"):
    folder: str | None = None
    leave: Literal["requeue", "exit"] = "requeue"
    tenants: dict[str, SlurmNames] = {}
    classes: dict[str, SlurmNames] = {}


class KubernetesNames(Struct, frozen=True, kw_only=True, omit_defaults=True):
    namespace: str | None = None
    queue: str | None = None
    service_class: str | None = None
    priority_class: str | None = None
    topology_key: str | None = None
    grace: Duration | None = None
    node_selector: dict[str, str] = {}
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class KubernetesMapping(_Mapping, frozen=True, kw_only=True, tag="kubernetes"):
    launch: Duration = 5 * MINUTE
    kubeconfig: str | None = None
    context: str | None = None
    scheduler: Literal["stock", "kueue", "tenure"] = "stock"
    image: str = "python:3-slim"
    tolerate: tuple[str, ...] = ()
    tenants: dict[str, KubernetesNames] = {}
    classes: dict[str, KubernetesNames] = {}


class TenureNames(Struct, frozen=True, kw_only=True, omit_defaults=True):
    tenant: str | None = None
    service_class: str | None = None
    token_file: str | None = None


class TenureMapping(_Mapping, frozen=True, kw_only=True, tag="tenure"):
    url: str | None = None
    ca: str | None = None
    token_file: str | None = None
    tenants: dict[str, TenureNames] = {}
    classes: dict[str, TenureNames] = {}


Mapping: TypeAlias = SlurmMapping | KubernetesMapping | TenureMapping

_DEFAULTS: Final[dict[str, Mapping]] = {
    each.target: each for each in (SlurmMapping(), KubernetesMapping(), TenureMapping())
}
# The drill finds its jobs by name, counts on one job a submission, and sets the rest from the scenario.
_OWN_OPTIONS: Final = "job-name array wrap wait hold test-only clusters ntasks gpus-per-task output chdir"


def _path(text: str, node: Node, reading: Reading) -> str:
    """Absolute, since `drill clean` may be run from anywhere."""
    return str((Path(node.file or "").parent / os.path.expanduser(text)).absolute())  # noqa: PTH111


def _option(text: str, node: Node, reading: Reading) -> str:
    name = re.fullmatch(r"--([a-z][a-z-]+)(=.*)?", text)
    if not name:
        cause = f"{label(node)}: {quoted(text)} is not one long option of sbatch"
        raise reading.report(node, cause, "Write each as --NAME or --NAME=VALUE, such as --switches=1.")
    if any(own.startswith(name[1]) for own in _OWN_OPTIONS.split()):
        raise reading.report(node, f"{label(node)}: the drill decides --{name[1]} itself", "Leave it out.")
    return text


def _namespace(text: str, node: Node, reading: Reading) -> str:
    if not is_namespace(text):
        remedy = "Use up to 63 lower-case letters, digits and hyphens."
        raise reading.report(node, f"{quoted(text)} cannot be a namespace", remedy)
    return text


def is_namespace(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text))


_PATH: Final = Then(TEXT, _path)
_COMMAND: Final = ListOf(TEXT)
_SLURM_EITHER: Final = {
    "partition": Key(NAME, "Default: the cluster's."),
    "options": Key(one_or_more(Then(TEXT, _option)), "Further options of sbatch."),
}
_QUEUE: Final = {"queue": Key(NAME, "Kueue's LocalQueue. Default: `default`.")}
_CLASS: Final = {"class": Key(NAME, "Its name in Tenure's contract.", field="service_class")}
_TOKEN: Final = {"token_file": Key(_PATH, "A file that holds a token.")}


def _section(
    kind: Any, names: Any, own: dict[str, Key], tenant: dict[str, Key], cls: dict[str, Key]
) -> Shape:
    def build(fields: Fields) -> Any:
        if bool(fields.get("host_down")) != bool(fields.get("host_up")):
            key = "host_down" if fields.get("host_down") else "host_up"
            raise fields.report(key, "host_down and host_up go together", "A drill must undo its faults.")
        return kind(**fields)

    keys = own | {
        "tenants": Key(MapOf(names_a("tenant"), Record("a tenant", into(names), tenant)), "By name."),
        "classes": Key(MapOf(names_a("class"), Record("a class", into(names), cls)), "By name."),
        "python": Key(TEXT, "Python 3.8 or later, where jobs run."),
        "launch": Key(DURATION, "How long after its start a job's process may take to begin."),
        "host_down": Key(_COMMAND, "A command that fails the host {host}."),
        "host_up": Key(_COMMAND, "A command that brings it back."),
    }
    return Record(f"the mapping for {kind().target}", build, keys)


_SLURM: Final = _section(
    SlurmMapping,
    SlurmNames,
    {
        "folder": Key(_PATH, "A folder that the nodes share with this machine."),
        "leave": Key(Words(("requeue", "exit")), "What the probe does once it has saved on notice."),
    },
    {
        "account": Key(NAME, "Default: the tenant's name."),
        "through": Key(_COMMAND, "What goes before Slurm's commands, to run them as this tenant's user."),
        **_SLURM_EITHER,
    },
    {"qos": Key(NAME, "Default: the class's name."), **_SLURM_EITHER},
)
_KUBERNETES: Final = _section(
    KubernetesMapping,
    KubernetesNames,
    {
        "kubeconfig": Key(_PATH, "Default: as for kubectl."),
        "context": Key(TEXT, "Default: the current one."),
        "scheduler": Key(Words(("stock", "kueue", "tenure")), "Who admits the jobs."),
        "image": Key(TEXT, "One that holds Python."),
        "tolerate": Key(one_or_more(TEXT), "The keys of taints to tolerate."),
    },
    {"namespace": Key(Then(NAME, _namespace), "Default: the tenant's name."), **_QUEUE},
    {
        "priority_class": Key(NAME, "A PriorityClass; for Kueue, a WorkloadPriorityClass."),
        "topology_key": Key(TEXT, "A node label that all of a job's workers must agree on."),
        "grace": Key(DURATION, "Its pods' grace period. Default: the class's notice."),
        "node_selector": Key(LABELS, "Labels that its nodes must have."),
        "labels": Key(LABELS, "For its Jobs and pods."),
        "annotations": Key(LABELS, "For its pods."),
        **_QUEUE,
        **_CLASS,
    },
)
_TENURE: Final = _section(
    TenureMapping,
    TenureNames,
    {
        "url": Key(TEXT, "Default: TENURE_URL."),
        "ca": Key(_PATH, "Who signed the server's certificate."),
        **_TOKEN,
    },
    {"tenant": Key(NAME, "Its name in the server's contract."), **_TOKEN},
    _CLASS,
)
MAPPING: Final = Record(
    "a mapping file",
    dict,
    {
        "slurm": Key(_SLURM, "For --target slurm."),
        "kubernetes": Key(_KUBERNETES, "For --target kubernetes."),
        "tenure": Key(_TENURE, "For --target tenure."),
    },
)


def load_mapping(path: Path | None, target: str, contract: Contract) -> Mapping:
    """Whatever is not mapped goes by its name in the scenario."""
    if path is None:
        return _DEFAULTS[target]
    reading = Reading()
    reading.defined["tenant"].update(dict.fromkeys(contract.tenants))
    reading.defined["class"].update(dict.fromkeys(contract.classes))
    root = parse_document(read_text(path, limit_bytes=MIB), str(path), reading.problems)
    sections: dict[str, Mapping] = {}
    with suppress(UnreadableError):
        sections = MAPPING.read(root, reading)
    reading.finish(("tenant", "class"))
    if target not in entries_of(root):
        others = f"It maps {listed(sections)}. " if sections else ""
        raise InputError(Problem(f"has no section for {target}", f"{others}Add `{target}:`.", str(path)))
    return sections.get(target, _DEFAULTS[target])
