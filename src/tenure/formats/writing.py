"""Scenarios, pools, contracts and jobs as files that load back to the same records.

Defaults are left out. Times are timestamps, so a file means the same under any `start`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, Final, TypeAlias

from msgspec import Struct, structs

from tenure.formats import hostlist
from tenure.formats.job_table import COLUMNS
from tenure.formats.keys.contract import UNSTATED
from tenure.formats.keys.faults import FOREVER_WORD
from tenure.formats.layout import inline, to_yaml
from tenure.formats.output import write_files
from tenure.formats.table import to_csv
from tenure.formats.values import format_bytes, format_cpus
from tenure.model.contract import Acceptance, Contract, Reservation, ServiceClass, Tenant
from tenure.model.pool import Fabric, Host, Pool
from tenure.model.scenario import Action, Fault, ReplyLost, Scenario, SlowExit, Submission
from tenure.model.time import Instant, format_duration, format_instant

Entry: TypeAlias = dict[str, Any]

_KEYS: Final = {
    "service_class": "class",
    "opens": "from",
    "closes": "until",
    "millicpus": "cpus",
    "memory_bytes": "memory",
}
_DURATIONS: Final = (
    "handover detach attach ready half_life lease notice min_run limit runtime startup every takes restore"
    " margin valid_for"
)
_FORMATS: Final[dict[str, Callable[[Any], Any]]] = {
    **dict.fromkeys(_DURATIONS.split(), format_duration),
    **dict.fromkeys(("at", "opens", "closes", "until", "tested"), format_instant),
    "millicpus": format_cpus,
    "memory_bytes": format_bytes,
    "hosts": hostlist.ranges,
}


def pool_yaml(pool: Pool, *, comment: str = "") -> str:
    """Neighbouring hosts that differ only in name share a range."""
    alike = groupby(pool.hosts, key=lambda host: (structs.replace(host, name=""), list(host.topology)))
    hosts = [entry for _, group in alike for entry in _host_entries(list(group))]
    return to_yaml({"hosts": hosts, **_entry(pool, without=("hosts",))}, comment)


def fabric_yaml(fabric: Fabric) -> str:
    return to_yaml({"fabrics": [_entry(fabric)]})


def contract_yaml(contract: Contract, *, start: Instant | None = None, comment: str = "") -> str:
    """What a draft leaves open is written `unstated`. A window that opens at `start` needs no `from`."""
    document = {"currency": contract.currency, **_entry(contract, without=("classes", "data", "tenants"))}
    document["classes"] = {name: _class(terms) for name, terms in contract.classes.items()}
    if contract.data:
        document["data"] = _plain(contract.data)
    document["tenants"] = {name: _tenant(tenant, start) for name, tenant in contract.tenants.items()}
    return to_yaml(document, comment)


def flat_terms(pool: Pool, contract: Contract) -> dict[str, str]:
    """Each clause under its path, spelt as in a file, so that two sets of terms can be compared."""
    flat = {f"pool.{key}": each for key, each in _entry(pool, without=("hosts",)).items()}
    flat |= {f"pool.hosts.{host.name}": _entry(host, without=("name",)) for host in pool.hosts}
    flat |= _entry(contract, without=("classes", "data", "tenants")) | {"currency": contract.currency}
    for name, terms in contract.classes.items():
        flat |= {f"classes.{name}.{key}": each for key, each in _class(terms).items()}
    flat |= {f"data.{name}": _entry(rules) for name, rules in contract.data.items()}
    for name, tenant in contract.tenants.items():
        flat[f"tenants.{name}"] = _entry(tenant, without=("name", "reservations"))
        for each in tenant.reservations:
            flat[f"tenants.{name}.reservations.{each.name}"] = _entry(each, without=("name", "tenant"))
    return {path: inline(value) for path, value in flat.items()}


def jobs_csv(jobs: Iterable[Submission]) -> str:
    """Only the columns that some job needs."""
    shared: dict[object, Entry] = {}
    rows = []
    for each in jobs:
        job, application = structs.replace(each.job, name=""), structs.replace(each.application, runtime=0)
        likeness = (structs.replace(job, require=None), repr(job.require), application)
        if likeness not in shared:
            shared[likeness] = _cells(_job(Submission(0, job, application)))
        rows.append((each, shared[likeness]))
    used = {"tenant", "class", "gpus"}.union(*shared.values()) | {"name", "at", "runtime"}
    columns = [name for name in COLUMNS if name in used] + sorted(used - set(COLUMNS))
    filled = (
        cells
        | {
            "name": each.job.name,
            "at": format_instant(each.at),
            "runtime": format_duration(each.application.runtime),
        }
        for each, cells in rows
    )
    return to_csv(columns, ([cells.get(name, "") for name in columns] for cells in filled))


def scenario_files(scenario: Scenario, *, comment: str = "") -> dict[str, str]:
    """`scenario.yaml` and the files that it names."""
    # In a table an empty cell is no label at all, and the space around a cell is dropped.
    labels = (value for each in scenario.jobs if each.job.require for value in each.job.require.values())
    tabular = all(value and value == value.strip() for value in labels)
    document: Entry = {"start": format_instant(scenario.start)}
    if scenario.end is not None:
        document["end"] = format_instant(scenario.end)
    files = {
        "pool.yaml": pool_yaml(scenario.pool),
        "contract.yaml": contract_yaml(scenario.contract, start=scenario.start),
    }
    document |= {"pool": "pool.yaml", "contract": "contract.yaml"}
    if scenario.jobs and tabular:
        document["jobs"], files["jobs.csv"] = "jobs.csv", jobs_csv(scenario.jobs)
    elif scenario.jobs:
        document["jobs"] = list(map(_job, scenario.jobs))
    if scenario.faults:
        document["faults"] = list(map(_happening, scenario.faults))
    if scenario.actions:
        document["actions"] = list(map(_happening, scenario.actions))
    return {"scenario.yaml": to_yaml(document, comment), **files}


def write_scenario(
    scenario: Scenario, folder: Path | str, *, comment: str = "", overwrite: bool = True
) -> Path:
    """Returns the path of `scenario.yaml`, which begins with the `comment`."""
    write_files(folder, scenario_files(scenario, comment=comment), overwrite=overwrite)
    return Path(folder, "scenario.yaml")


def _entry(record: Struct, without: Sequence[str] = ()) -> Entry:
    """The fields that differ from their defaults, under their keys."""
    entry = {}
    for name, default in _defaults(type(record)).items():
        value = getattr(record, name)
        if name not in without and value is not None and value != default:
            entry[_KEYS.get(name, name)] = _FORMATS.get(name, _plain)(value)
    return entry


@cache
def _defaults(kind: type[Struct]) -> dict[str, Any]:
    return {
        each.name: each.default_factory() if callable(each.default_factory) else each.default
        for each in structs.fields(kind)
    }


def _plain(value: Any) -> Any:
    match value:
        case Struct():
            return _entry(value)
        case Mapping():
            return {key: _plain(each) for key, each in value.items()}
        case tuple():
            return list(map(_plain, value))
        case _:
            return value


def _host_entries(alike: list[Host]) -> list[Entry]:
    return [_entry(alike[0]) | {"name": name} for name in hostlist.ranges(host.name for host in alike)]


def _class(terms: ServiceClass) -> Entry:
    entry: Entry = dict.fromkeys(("start", "topology", "preemption"), UNSTATED)
    entry |= _entry(terms, without=("name",))
    if terms.start:
        entry["start"] = (
            "best-effort"
            if terms.within is None
            else entry["start"] | {"within": format_duration(terms.within)}
        )
    if terms.topology and not entry["topology"]:
        entry["topology"] = "any"
    if terms.preemption and terms.notice is None:
        entry["preemption"] = "never"
    entry["billing"] = {"price": UNSTATED} | entry["billing"]
    if terms.acceptance != Acceptance():
        approver = terms.acceptance.approver
        entry["acceptance"] = (
            {"approver": approver} if approver else {"check": list(terms.acceptance.command)}
        )
    return entry


def _tenant(tenant: Tenant, start: Instant | None) -> Entry:
    def reservation(number: int, each: Reservation) -> Entry:
        unsaid = {
            "tenant": True,
            "name": each.name == f"{tenant.name}-{number}",
            "opens": each.opens == start,
        }
        return _entry(each, without=[field for field, implied in unsaid.items() if implied])

    entry = _entry(tenant, without=("name", "reservations"))
    if tenant.reservations:
        entry["reservations"] = [reservation(*numbered) for numbered in enumerate(tenant.reservations, 1)]
    return entry


def _job(submission: Submission) -> Entry:
    workers = submission.job.workers
    size: Entry = {"gpus": workers[0] if len(set(workers)) == 1 else list(workers)}
    if len(workers) > 1 == len(set(workers)):
        size["workers"] = len(workers)
    job = _entry(submission.job, without=("workers",))
    return job | {"at": format_instant(submission.at)} | size | _entry(submission.application)


def _cells(job: Entry) -> Entry:
    cells: Entry = {}
    for key, value in job.items():
        if isinstance(value, dict):
            cells |= {f"{key}.{inner}": "true" if each is True else each for inner, each in value.items()}
        else:
            cells[key] = "+".join(map(str, value)) if isinstance(value, list) else str(value)
    return cells


def _happening(happening: Fault | Action) -> Entry:
    entry = {"kind": happening.__struct_config__.tag, **_entry(happening, without=("until", "delay"))}
    if (until := getattr(happening, "until", None)) is not None:
        entry["for"] = format_duration(until - happening.at)
    if isinstance(happening, SlowExit):
        entry["by"] = FOREVER_WORD if happening.by is None else format_duration(happening.by)
    if isinstance(happening, ReplyLost) and happening.applied and happening.delay is not None:
        entry["applied"] = format_duration(happening.delay)
    return entry
