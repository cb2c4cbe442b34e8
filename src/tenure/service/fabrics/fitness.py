"""Whether a GPU and two hosts are fit to be qualified now, and which card that GPU is."""

from typing import TYPE_CHECKING

from tenure.engine.authority import edits_of, inventory_of
from tenure.model.pool import Fabric
from tenure.service.calls import RejectedError
from tenure.service.fabrics.fabrics import Fabrics
from tenure.service.fabrics.facts import Facts
from tenure.service.requests import invalid

if TYPE_CHECKING:
    from tenure.service.leader import Leader


def not_now(cause: str) -> RejectedError:
    return RejectedError("conflict", "cannot_qualify", cause)


def check_host(leader: "Leader", fabric: Fabric, host: str, gpu: str) -> None:
    """If the GPU is not the card that it is taken for, any of the host's cards might be the one that goes."""
    report, attached = leader.fabrics.agents.latest(host), leader.state.fabrics[fabric.name].attached
    if host not in leader.state.excluded:
        raise not_now(f"{host} is open to work. Cordon it, and let it drain")
    if not report or report.gpus is None:
        raise not_now(f"the agent of {host} does not report its GPUs")
    if any(each.busy for each in report.gpus) or any(
        job.grant and host in job.grant.gpus for job in leader.state.jobs.values()
    ):
        raise not_now(f"{host} is not idle")
    if sum(at == host for name, at in attached.items() if name != gpu) >= fabric.slots[host]:
        raise not_now(f"{host} has no free slot")


def check_open(leader: "Leader", fabric: str, gpu: str, hosts: tuple[str, ...]) -> None:
    state, authority = leader.state, leader.engine.authority
    if gpu in state.fabrics[fabric].quarantined:
        raise not_now(f"{gpu} is quarantined")
    own = [name for name in state.lacking if name in (inventory_of(fabric), edits_of(fabric))]
    own += [
        name for name in state.lacking if name in authority.scopes and authority.scopes[name].fabric == fabric
    ]
    if own or not authority.cut_off().isdisjoint(hosts):
        raise not_now(
            f"prerequisite {own[0]} does not hold" if own else "a prerequisite of a host does not hold"
        )
    if fabric not in leader.fabrics.links or not leader.fabrics.links[fabric].inventory:
        raise not_now(f"fabric {fabric} has not been read yet")


def by_serial(fabrics: Fabrics, facts: Facts, gpu: str) -> str | None:
    inventory, host = fabrics.links[facts.fabric.name].inventory, facts.known.attached[gpu]
    serial, report = inventory and inventory.serials.get(facts.device(gpu)), fabrics.agents.latest(host or "")
    alike = [each.uuid for each in (report and report.gpus) or () if serial and each.serial == serial]
    return alike[0] if len(alike) == 1 else None


def identify(leader: "Leader", facts: Facts, gpu: str, given: str | None) -> str | None:
    """None for a GPU that is free and not enrolled: its first attach will show which card it is."""
    enrolled = {each.name: each.uuid for each in facts.fabric.gpus if each.uuid}
    uuid, host = (
        enrolled.get(gpu) or given or by_serial(leader.fabrics, facts, gpu),
        facts.known.attached[gpu],
    )
    if given and (given != uuid or given in (each for name, each in enrolled.items() if name != gpu)):
        raise invalid("uuid", "the terms enrol that GPU, or that UUID, otherwise")
    if host is None:
        return uuid
    report = leader.fabrics.agents.latest(host)
    cards = [each.uuid for each in (report and report.gpus) or ()]
    others = [each for each in cards if each not in enrolled.values()]
    uuid = uuid or (others[0] if len(others) == 1 else None)
    if uuid not in cards:
        cause = f"{host} does not see {uuid}" if uuid else f"nothing tells which of {host}'s cards {gpu} is"
        raise not_now(f"{cause}. It sees {', '.join(cards) or 'none'}; name it with --uuid")
    return uuid
