"""A pool and a draft contract, for the evaluation that follows a survey.

A quota, a priority or a grace time is a setting, not a promise. So every promise is `unstated`, and what was
found stands in the comments, for whoever fills them in.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from tenure.formats.devices import pack
from tenure.formats.keys.common import MAX_HOST_GPUS
from tenure.formats.mig import parse_profile
from tenure.formats.values import MAX_NAME
from tenure.formats.writing import contract_yaml, pool_yaml
from tenure.model.contract import Billing, Contract, ServiceClass, Tenant
from tenure.model.pool import Host, Pool
from tenure.report.words import count, some
from tenure.survey.records import SurveyedHost, Tier
from tenure.survey.summary import Summary

POOL, CONTRACT = "pool.yaml", "contract.yaml"

_ONLY_CLASS: Final = Tier(name="standard", system="", note="no priority class or QOS was found")


class Export(Struct, frozen=True):
    files: dict[str, str]
    hosts: int
    gpus: int
    tenants: int
    classes: int
    notes: list[str]
    """What the pool leaves out or assumes."""


def export(summary: Summary) -> Export:
    origin = f"From version {summary.version} of the survey of {summary.survey.title}."
    pool, notes = _pool(summary)
    contract, remarks = _contract(summary)
    files = {POOL: pool_yaml(pool, comment="\n".join([origin, *notes]))} if pool.hosts else {}
    files[CONTRACT] = contract_yaml(contract, comment="\n".join([origin, *remarks]))
    return Export(files, len(pool.hosts), pool.gpus, len(contract.tenants), len(contract.classes), notes)


def _name(text: str, taken: Iterable[str] = ()) -> str:
    """A name that a scenario can hold, and that is not taken."""
    name = stem = re.sub(r"[^\w.:@+-]+", "-", text)[: MAX_NAME - 8] or "unnamed"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def _pool(summary: Summary) -> tuple[Pool, list[str]]:
    hosts: dict[str, Host] = {}
    remarks: defaultdict[str, list[str]] = defaultdict(list)
    for found in summary.survey.hosts:
        if not found.cards or found.cards > MAX_HOST_GPUS:
            remarks["Left out, since their cards could not be counted"].append(found.name)
        elif " + " in (found.model or ""):
            remarks["Left out, since a host in a pool has one model"].append(found.name)
        else:
            host = _host(found, _name(found.name, hosts))
            hosts[host.name] = host
            caveats = {
                "Their count of cards is not certain": not found.exact,
                "Their model is not known": not found.model,
                "Given as whole cards, since their MIG slices fit no known layout": found.slices
                and not host.mig,
                "Their slices are packed onto the fewest cards, which may not be the real layout": len(
                    found.slices
                )
                > 1
                and host.mig
                and found.cards > 1,
                "Their cards are counted, and not the replicas that they advertise": found.replicas > 1,
            }
            for caveat in (caveat for caveat, applies in caveats.items() if applies):
                remarks[caveat].append(host.name)
    for host in summary.stated_hosts:
        remarks[
            "Stated, and also observed; as observed" if host.name in hosts else "Stated, not observed"
        ].append(host.name)
        hosts.setdefault(host.name, host)
    notes = [f"{remark}: {some(names)}." for remark, names in remarks.items()]
    unplaced = (summary.survey.gpus.cards or 0) - sum(each.cards or 0 for each in summary.survey.hosts)
    if unplaced:
        notes.append(f"Left out, since their hosts are not known: {count(unplaced, 'GPU')}.")
    if not hosts:
        notes.append(
            f"No host is known, so there is no {POOL}. Collect a dump, or give `hosts` in an answer."
        )
    return Pool(hosts=tuple(hosts.values())), notes


def _host(found: SurveyedHost, name: str) -> Host:
    cut = pack(found.model, found.slices, found.cards or 0)
    return Host(
        name=name,
        gpus=found.cards or 0,
        model=_name(found.model or "GPU"),
        topology={level: _name(domain) for level, domain in found.topology.items()},
        labels={key: _name(value) for key, value in found.labels.items()},
        millicpus=found.millicpus or None,
        memory_bytes=found.memory_bytes or None,
        mig=tuple(tuple(map(parse_profile, card)) for card in cut),
    )


def _contract(summary: Summary) -> tuple[Contract, list[str]]:
    remarks = ["A draft. Nobody has made these promises: fill in each `unstated` before `tenure check`."]
    classes: dict[str, ServiceClass] = {}
    for tier in sorted(summary.survey.tiers, key=lambda each: -each.priority) or [_ONLY_CLASS]:
        name = _name(tier.name, classes)
        classes[name] = ServiceClass(
            name=name,
            start=None,
            topology=None,
            preemption=None,
            billing=Billing(price=None),
            priority=tier.priority,
        )
        remarks.append(
            f"Class {name}: {'; '.join(filter(None, (tier.system and f'from {tier.system}', tier.note)))}."
        )
    tenants: dict[str, Tenant] = {}
    for consumer in summary.survey.consumers:
        name = _name(consumer.name, tenants)
        tenants[name] = Tenant(name=name, max_gpus=consumer.limit)
        quota = (
            f", with a quota of {consumer.guaranteed} that names no hosts, so is no reservation"
            if consumer.guaranteed
            else ""
        )
        remarks.append(f"Tenant {name}: from {consumer.system}{quota}.")
    if not tenants:
        remarks.append("No queue, GPU quota or account was found, so there is no tenant.")
    return Contract(classes=classes, tenants=tenants), remarks
