"""The Director's reads."""

from collections.abc import Callable, Sequence

from tenure.emulators.liqid.director import Director
from tenure.emulators.liqid.entities import FABRIC_ID, GROUP, PLACE, Entity, predevice, version
from tenure.emulators.liqid.envelope import RefusedError


def read(
    director: Director, path: Sequence[str], query: dict[str, str], showed: Callable[[], None]
) -> Sequence[object]:
    """The items of `data`. It calls `showed` if they tell where GPUs are."""
    gpus, machines = director.catalogue.gpus, director.catalogue.machines
    match path:
        case ["group"]:
            return [GROUP]
        case ["group", "mapper"]:
            if query.get("group-name") != GROUP["group_name"]:
                raise RefusedError("there is no group with that name", 404)
            return [GROUP["grp_id"]]
        case ["machine"]:
            return _matching(list(map(director.machine, machines)), query, "mach_id", "grp_id", "mach_name")
        case ["machine", "details", number]:
            for host, machine in machines.items():
                if str(machine.id) == number:
                    return [machine.details(list(director.shown().values()).count(host))]
            raise RefusedError("there is no machine with that id", 404)
        case ["status"]:
            return [each.status() for each in (*gpus.values(), *(each.cpu for each in machines.values()))]
        case ["status", "gpu" | "compute" | "fpga" | "mem" | "network" | "storage" as kind]:
            # Every device is in the one group, so the filter leaves none.
            return [] if query.get("filter") == "true" else _statuses(director, kind)
        case ["device", "info", "gpu" | "cpu" | "fpga" | "mem" | "link" | "ssd" as kind]:
            return _infos(director, kind)
        case ["device", "info", kind, name]:
            if found := _matching(_infos(director, kind), {"name": name}, "name"):
                return found
            raise RefusedError("there is no device with that name", 404)
        case ["predevice"]:
            if query.get("dev_type", "gpu") == "gpu":
                showed()
            return _predevices(director, query)
        case ["node", "status"]:
            return [machine.node() for machine in machines.values()]
        case ["fabric", "id"]:
            return [FABRIC_ID]
        case ["coordinates"]:
            return [PLACE]
        case ["version"]:
            return [version(*each) for each in director.versions.items()]
    raise RefusedError("the emulator has no such read", 404)


def _matching(entities: list[Entity], query: dict[str, str], *keys: str) -> list[Entity]:
    return [each for each in entities if all(str(each[key]) == query[key] for key in keys if key in query)]


def _statuses(director: Director, kind: str) -> list[Entity]:
    if kind == "compute":
        return [machine.cpu.status() for machine in director.catalogue.machines.values()]
    return [device.status() for device in director.catalogue.gpus.values() if kind == "gpu"]


def _infos(director: Director, kind: str) -> list[Entity]:
    if kind == "cpu":
        return [machine.cpu.info("n/a", "n/a") for machine in director.catalogue.machines.values()]
    rack, gpus = director.rack, director.catalogue.gpus
    return [
        gpus[gpu].info(card.model, "" if rack.blank_serials else card.serial)
        for gpu, card in rack.cards.items()
        if kind == "gpu"
    ]


def _predevices(director: Director, query: dict[str, str]) -> list[Entity]:
    gpus, machines = director.catalogue.gpus, director.catalogue.machines
    every = [predevice(machine.cpu, machine) for machine in machines.values()]
    every += [predevice(gpus[gpu], machines[at] if at else None) for gpu, at in director.shown().items()]
    if "grp_id" in query and director.settings.group_lists_free_only:
        query = {"mach_id": "n/a"} | query
    return _matching(every, query, "dev_type", "grp_id", "mach_id")
