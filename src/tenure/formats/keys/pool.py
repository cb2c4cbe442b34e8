"""The keys under `pool`."""

from collections import Counter
from itertools import chain
from typing import Final

from tenure.formats import mig
from tenure.formats.document import Node
from tenure.formats.hostlist import MAX_HOSTS
from tenure.formats.keys.common import (
    CPUS,
    DURATION,
    FLAG,
    HOST_RANGE,
    HOSTS,
    INSTANT,
    KNOWN_RANGE,
    LABELS,
    MAX_HOST_GPUS,
    MEMORY,
    MONEY,
    NAME,
    PROFILE,
    SEGMENT,
    SPAN,
    TEXT,
    defines,
    names_a,
    whole,
)
from tenure.formats.keys.windows import WINDOW_KEYS, take_windows
from tenure.formats.reading import Reading
from tenure.formats.shapes import Fields, Key, ListOf, MapOf, Record, Then, Words, into
from tenure.formats.spelling import SpellingError, quoted
from tenure.model.errors import InputError
from tenure.model.pool import (
    Configuration,
    Evidence,
    Fabric,
    Host,
    Maintenance,
    Pool,
    PooledGpu,
    Prerequisite,
    Timing,
)

DEFAULT_MODEL: Final = "GPU"
BUILT_IN_LEVELS: Final = ("host", "any")
KINDS: Final = ("host", "level", "fabric", "pooled GPU", "prerequisite")
"""The kinds of name that a pool defines."""


def _new_hosts(names: list[str], node: Node, reading: Reading) -> list[str]:
    if len(reading.defined["host"]) + len(names) > MAX_HOSTS:
        raise InputError(node.problem(f"the pool has more hosts than the limit of {MAX_HOSTS:,}"))
    for name in names:
        reading.define("host", name, node)
    return names


def _level(level: str, node: Node, reading: Reading) -> str:
    if level in BUILT_IN_LEVELS:
        raise reading.report(node, f"a level cannot be named {quoted(level)}", "That word is built in.")
    reading.defined["level"].setdefault(level, node.line)
    return level


def _in_one_order(topology: dict[str, str], node: Node, reading: Reading) -> dict[str, str]:
    """A domain is its whole path, so two orders would split one rack in two."""
    above = reading.defined["level above another"]
    levels = list(topology)
    for index, wider in enumerate(levels):
        for narrower in levels[index + 1 :]:
            if (other := f"{narrower}\n{wider}") in above:
                cause = f"{wider} comes before {narrower} here, and after it on line {above[other]}"
                raise reading.report(node, cause, "List levels widest first on every host.")
            above.setdefault(f"{wider}\n{narrower}", node.line)
    return topology


def _hosts(fields: Fields) -> list[Host]:
    if fields["gpus"]:
        fields.setdefault("model", DEFAULT_MODEL)
    cards = fields.get("mig", ())
    if len(cards) > fields["gpus"]:
        raise fields.report("mig", f"mig cuts {len(cards)} cards, and the host has {fields['gpus']}")
    for profiles in dict.fromkeys(cards):
        try:
            mig.check_layout(fields["model"], profiles)
        except SpellingError as error:
            fields.report("mig", f"mig: {error.cause}", error.remedy)
    return [Host(name=name, **fields) for name in fields.pop("name")]


_HOST: Final = Record(
    "a host",
    _hosts,
    {
        "name": Key(Then(HOST_RANGE, _new_hosts), "Its name, or a range such as h[1-4].", required=True),
        "gpus": Key(whole(0, MAX_HOST_GPUS), "How many GPUs are fixed in it.", required=True),
        "model": Key(SEGMENT, f"The model of those GPUs. Default: {DEFAULT_MODEL}."),
        "topology": Key(
            Then(MapOf(Then(NAME, _level), SEGMENT), _in_one_order), "Where it stands, widest level first."
        ),
        "network": Key(NAME, "The network that it is on."),
        "labels": Key(LABELS, "What jobs and data classes may require."),
        "taints": Key(ListOf(NAME), "Those of its node. Only pods that tolerate them all may use it."),
        "cost": Key(MONEY, "The operator's own cost per GPU-hour."),
        "cpus": Key(CPUS, "Its CPUs. Default: no limit.", field="millicpus"),
        "memory": Key(MEMORY, "Its memory. Default: no limit.", field="memory_bytes"),
        "mig": Key(ListOf(ListOf(PROFILE)), "For each card that is cut, the profiles of its slices."),
    },
)


def _maintenance(fields: Fields) -> list[Maintenance]:
    windows = take_windows(fields).values()
    return [Maintenance(opens=opens, closes=closes, **fields) for opens, closes in windows]


_MAINTENANCE: Final = Record(
    "a maintenance window",
    _maintenance,
    {"hosts": Key(HOSTS, "The hosts to clear.", required=True), **WINDOW_KEYS},
)


def _slots(by_range: dict[tuple[str, ...], int], node: Node, reading: Reading) -> dict[str, int]:
    reached = reading.defined["host on a fabric"]
    for host in chain.from_iterable(by_range):
        if host in reached:
            cause = f"{quoted(host)} already has slots, on line {reached[host]}"
            raise reading.report(node, cause, "A host is on one fabric at most.")
        reached[host] = node.line
    return {host: count for hosts, count in by_range.items() for host in hosts}


def _fabric(fields: Fields) -> Fabric:
    fabric = Fabric(**{"gpus": (), **fields})
    attached = Counter(gpu.attached for gpu in fabric.gpus if gpu.attached)
    configured = [host for each in fabric.configurations for host in each.hosts]
    for key, hosts in (("gpus", attached), ("configurations", configured)):
        for host in hosts:
            if host not in fabric.slots and host in fields.reading.defined["host"]:
                fields.report(
                    key, f"fabric {fabric.name} does not reach {quoted(host)}", "Add it to `slots`."
                )
    for host, count in attached.items():
        if count > fabric.slots.get(host, count):
            cause = f"{count} GPUs are attached to {quoted(host)}, whose slots take {fabric.slots[host]}"
            fields.report("gpus", cause)
    return fabric


_POOLED_GPU: Final = Record(
    "a pooled GPU",
    into(PooledGpu),
    {
        "name": Key(defines("pooled GPU", SEGMENT), "Unique in the pool.", required=True),
        "model": Key(SEGMENT, "Its model.", required=True),
        "attached": Key(names_a("host"), "The host that has it at first. Default: none."),
        "uuid": Key(NAME, "What NVML calls it. `tenure qualify` finds it."),
        "device": Key(NAME, "What the fabric calls it. Default: its name."),
    },
)
_TIMING: Final = Record(
    "timing",
    into(Timing),
    {
        "detach": Key(DURATION, "To detach one GPU. Default: 30s."),
        "attach": Key(DURATION, "To attach one GPU. Default: 30s."),
        "ready": Key(DURATION, "From an attach until the host can use the GPU. Default: 1m."),
    },
)
_CONFIGURATION: Final = Record(
    "a configuration",
    into(Configuration),
    {
        "hosts": Key(HOSTS, "The hosts that it covers.", required=True),
        "model": Key(SEGMENT, "The GPU model that it covers.", required=True),
        "evidence": Key(
            Words(Evidence), "How far it is known to work. Only qualified admits a move.", required=True
        ),
        "until": Key(INSTANT, "When the qualification expires. Default: never."),
        "versions": Key(LABELS, "The versions that it was qualified with, by component."),
        "tested": Key(INSTANT, "When `tenure qualify` made this record."),
        "emulated": Key(FLAG, "Whether that was against an emulator. Default: false."),
        "shows_staged": Key(FLAG, "Whether the inventory shows uncommitted changes. Default: true."),
    },
)
_FABRIC: Final = Record(
    "a fabric",
    _fabric,
    {
        "name": Key(defines("fabric"), "Unique in the pool.", required=True),
        "driver": Key(NAME, "What drives it. Default: liqid."),
        "slots": Key(
            Then(MapOf(KNOWN_RANGE, whole(0, MAX_HOST_GPUS)), _slots),
            "The hosts that it reaches, and how many GPUs each can take.",
            required=True,
        ),
        "gpus": Key(ListOf(_POOLED_GPU), "The GPUs that it pools."),
        "timing": Key(_TIMING, "How long each step of a move takes."),
        "configurations": Key(ListOf(_CONFIGURATION), "Which hosts are known to work with which models."),
        "machines": Key(LABELS, "What the fabric calls each host. Default: its name."),
    },
)
_PREREQUISITE: Final = Record(
    "a prerequisite",
    into(Prerequisite),
    {
        "name": Key(defines("prerequisite"), "Unique in the pool.", required=True),
        "hosts": Key(HOSTS, "The hosts that it governs."),
        "fabric": Key(names_a("fabric"), "The fabric that it governs."),
        "data": Key(names_a("data class"), "The data class that it governs."),
        "probe": Key(ListOf(TEXT), "A command, as a list of words. Default: it is attested instead."),
        "every": Key(SPAN, "How often it is probed. Default: 30s."),
        "valid_for": Key(SPAN, "How long a probe's answer or an attestation counts. Default: 5m."),
    },
)


def _pool(fields: Fields) -> Pool:
    fields["hosts"] = tuple(chain.from_iterable(fields["hosts"]))
    fields["maintenance"] = tuple(chain.from_iterable(fields.get("maintenance", ())))
    if not fields["hosts"]:
        raise fields.report("hosts", "the pool has no hosts", "Add one, such as {name: h1, gpus: 8}.")
    return Pool(**fields)


POOL: Final = Record(
    "the pool",
    _pool,
    {
        "hosts": Key(ListOf(_HOST), "The machines.", required=True),
        "handover": Key(DURATION, "From a job seen gone until its GPUs can start the next. Default: 0s."),
        "margin": Key(DURATION, "Kept in hand from start promises, for real delays. Default: 0s."),
        "maintenance": Key(ListOf(_MAINTENANCE), "When hosts are out of service by plan."),
        "fabrics": Key(ListOf(_FABRIC), "Composable fabrics, which move GPUs between hosts."),
        "prerequisites": Key(ListOf(_PREREQUISITE), "The site's own conditions for starting work."),
    },
)
