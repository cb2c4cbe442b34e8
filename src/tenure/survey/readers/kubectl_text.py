"""kubectl's output for people: `describe node`, and the tables of `get`."""

import re
from typing import Any, Final

from tenure.report.words import count
from tenure.survey.estate import Estate
from tenure.survey.readers import nodes, software
from tenure.survey.records import Outcome

_DESCRIBED: Final = re.compile(r"^(Capacity|Allocatable):\s*$|^Name: .*\nRoles: ", re.MULTILINE)
_SECTION: Final = re.compile(r"^([A-Z][\w -]*):(.*(?:\n[^A-Z\n].*)*)", re.MULTILINE)
_LABEL: Final = re.compile(
    r'^(?:Labels:)?[ \t]*"?([\w.-]+/[\w.-]+)"?(?:=|: )"?([\w.-]*)"?,?[ \t]*$', re.MULTILINE
)
_PAIR: Final = re.compile(r"^\s*([\w./-]+)(?:=|:[ \t]+)(.*?)[ \t]*$", re.MULTILINE)


def read_describe(estate: Estate, text: str) -> str | None:
    if not _DESCRIBED.search(text):
        return None
    blocks = [each for each in re.split(r"^(?=Name: )", text, flags=re.MULTILINE) if _DESCRIBED.search(each)]
    for block in blocks:
        sections = dict(_SECTION.findall(block))
        pairs: dict[str, Any] = {name: dict(_PAIR.findall(body)) for name, body in sections.items()}
        # A long annotation goes on the line below its key, where `_PAIR` does not look.
        register = re.search(r"hami\.io/node-nvidia-register:\s+(\S.*)", sections.get("Annotations", ""))
        whole = register and not register[1].endswith("...")
        version = re.search(r"Kubelet Version:\s+(\S+)", block)
        node = {
            "metadata": {
                "labels": pairs.get("Labels"),
                "annotations": {"hami.io/node-nvidia-register": register[1]} if register and whole else {},
            },
            "status": {
                "capacity": pairs.get("Capacity"),
                "allocatable": pairs.get("Allocatable"),
                "addresses": [{"address": each} for each in pairs.get("Addresses", {}).values()],
                "nodeInfo": {"kubeletVersion": version[1] if version else ""},
            },
        }
        before = len(estate.sightings)
        nodes.read_node(estate, sections.get("Name", "").strip() or None, node)
        for sighting in estate.sightings[before:]:
            if "Labels" not in sections and not sighting.slices:
                sighting.cards = None  # With the labels left out, these could be slices or replicas.
        if not sections.keys() >= {"Name", "Events"}:
            estate.mark(Outcome.PARTIAL, "a node's description is cut off")
    return f"kubectl describe, {count(len(blocks), 'node')}"


def read_table(estate: Estate, text: str) -> str | None:
    header, *rows = (line.split() for line in text.splitlines() if line.strip())
    if header[:3] == ["NAME", "STATUS", "ROLES"]:
        if header[-1] != "LABELS":
            estate.mark(Outcome.PARTIAL, "this table shows no GPUs; save the nodes with `-o json`")
            return "kubectl get nodes"
        for row in rows:
            labels = dict(pair.partition("=")[::2] for pair in row[-1].split(","))
            nodes.read_node(estate, row[0], {"metadata": {"labels": labels}})
        return "kubectl get nodes --show-labels"
    if header == ["NAME", "CREATED", "AT"]:
        for row in rows:
            software.note_group(estate, row[0].partition(".")[2])
        estate.saw(software.API_GROUPS, all_of_them=True)
        return "kubectl get crd"
    return None


def read_labels(estate: Estate, text: str) -> str | None:
    """One node's labels as `grep nvidia` leaves them, out of JSON, YAML or a description."""
    pairs = _LABEL.findall(text)
    if (products := [key for key, _ in pairs].count("nvidia.com/gpu.product")) != 1:
        if products:
            estate.mark(
                Outcome.UNRECOGNISED, "several nodes' labels run together; save the nodes with `-o json`"
            )
        return None
    labels = dict(pairs)
    nodes.read_node(estate, None, {"metadata": {"labels": labels}})
    return "node labels"
