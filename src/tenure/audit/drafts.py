"""The contract that a history is judged by: accounts are its tenants, and each QOS is a class."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tenure.audit.history import History
from tenure.audit.remarks import Remarks
from tenure.formats.spelling import listed, quoted
from tenure.model.contract import Billing, Contract, ServiceClass, Tenant
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Pool

NO_CONTRACT = Contract(classes={}, tenants={})


def in_its_names(history: History, contract: Contract) -> History:
    """Slurm keeps accounts and QOS in lower case, however they were first written."""
    tenants = {name.lower(): name for name in contract.tenants} | {name: name for name in contract.tenants}
    classes = {name.lower(): name for name in contract.classes} | {name: name for name in contract.classes}
    if all(key == name for names in (tenants, classes) for key, name in names.items()):
        return history
    jobs = [
        replace(job, tenant=tenants.get(job.tenant, job.tenant), qos=classes.get(job.qos, job.qos))
        for job in history.jobs
    ]
    return replace(history, jobs=jobs)


def completed(contract: Contract, history: History, remarks: Remarks) -> Contract:
    """With every account and QOS that it lacks. Nothing is promised in a class that is added."""
    tenants = sorted({job.tenant for job in history.jobs} - contract.tenants.keys())
    classes = sorted({job.qos for job in history.jobs} - contract.classes.keys())
    if contract is not NO_CONTRACT:
        if tenants:
            remarks.warnings.append(
                f"Accounts that the contract lacks hold no reservation: {listed(tenants)}."
            )
        if classes:
            remarks.warnings.append(
                f"QOS that the contract lacks have no promise or price: {listed(classes)}."
            )
    unstated = {
        name: ServiceClass(name=name, start=None, topology=None, preemption=None, billing=Billing(price=None))
        for name in classes
    }
    return replace(
        contract,
        classes=contract.classes | unstated,
        tenants=contract.tenants | {name: Tenant(name=name) for name in tenants},
    )


def check_topology(contract: Contract, pool: Pool, classes: Iterable[str]) -> None:
    """A promise about something that the pool does not describe would make every run invalid, and free."""
    if problems := list(_undescribed(contract, pool, classes)):
        raise InputError(problems)


def _undescribed(contract: Contract, pool: Pool, classes: Iterable[str]) -> Iterator[Problem]:
    levels = {level: None for host in pool.hosts for level in host.topology}
    for name in classes:
        if not (topology := contract.classes[name].topology):
            continue
        if topology.within not in (*levels, "any", "host"):
            cause = f"class {quoted(name)} promises one {quoted(topology.within)}, and no host is in any"
            remedy = (
                "Give --pool with each host's topology, or --cluster with scontrol show topology's output."
            )
            yield Problem(cause, f"The pool's levels are {listed(levels)}." if levels else remedy)
        if topology.network and not any(host.network for host in pool.hosts):
            cause = f"class {quoted(name)} promises network {quoted(topology.network)}, and no host names one"
            yield Problem(cause, "Give --pool with each host's network.")
