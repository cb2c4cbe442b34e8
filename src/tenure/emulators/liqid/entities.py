"""The Director's entities on the wire, oddities included, and the check that a body echoes them."""

from typing import Any, Final, NamedTuple, TypeAlias

from tenure.emulators.liqid.envelope import RefusedError
from tenure.model.pool import Fabric

Entity: TypeAlias = dict[str, Any]

FABRIC_ID: Final = 10
GROUP: Final[Entity] = {"grp_id": 3, "fabr_id": FABRIC_ID, "pod_id": -1, "group_name": "tenure"}
PLACE: Final[Entity] = {"rack": 0, "shelf": 0, "node": 9}
# Not from 1, and past 9 at once, so that a client which takes an index for an id, or hex for decimal, fails.
_FIRST_MACHINE: Final = 17
_CREATED: Final = 1_700_000_000


class Device(NamedTuple):
    name: str
    place: int
    gpu: bool

    @property
    def gid(self) -> int:
        return (0x13600 if self.gpu else 0x800000) + 0x100 * self.place

    def ports(self) -> Entity:
        port = f"0x{0x100 * (self.place + 1):06x}"
        return {"fabr_gid": f"0x{self.gid:06x}", "swit_gid": "0x000001", "port_gid": port}

    def _common(self) -> Entity:
        return {
            "name": self.name,
            "index": self.place,
            "dev_id": f"0x{self.gid:x}",
            "device_type": "gpu" if self.gpu else "compute",
            "device_state": "active | online",
            "flags": "0x0802000540",
            "fabric_type": "gen4",
            "conn_type": "gen4",
            "sled_id": "enclosure",
            "pod_id": -1,
            "location": PLACE,
            "owner": PLACE,
            "unique": f"{'10de_20b7' if self.gpu else '1000_c010'}_9_{self.place + 1}",
        }

    def status(self) -> Entity:
        own: Entity = (
            {"type": "GpuDeviceStatus", "vid": "0x10de", "did": "0x20b7"}
            if self.gpu
            else {"type": "ComputeDeviceStatus", "vid": "0x1000", "did": "0xc010", "hconn": "0x01"}
        )
        return own | self._common() | self.ports() | {"flags2": None, "lanes": 0, "fabr_id": FABRIC_ID}

    def info(self, model: str, serial: str) -> Entity:
        unstated = "family part_num fw_rev udesc dram_size dram_type core_cnt core_speed cache_size"
        return {
            **self._common(),
            **dict.fromkeys(unstated.split(), "n/a"),
            "vendor": "NVIDIA Corporation" if self.gpu else "n/a",
            "model": model,
            "serial_num": serial,
            "pci_vendor": self.status()["vid"],
            "pci_device": self.status()["did"],
            "class": "0x030200" if self.gpu else "0x060400",
            "busgen": "Gen4",
            "buswidth": "x16",
            "fabr_gid": f"0x{self.gid:08x}",
        }


class Machine(NamedTuple):
    name: str
    id: int
    cpu: Device

    def entity(self, history: list[Entity]) -> Entity:
        return self.cpu.ports() | {
            "mach_id": self.id,
            "grp_id": GROUP["grp_id"],
            "fabr_id": FABRIC_ID,
            "index": self.cpu.place,
            "mtime": _CREATED,
            "mach_name": self.name,
            "comp_name": self.cpu.name,
            "p2p": "off",
            "connection_history": history,
        }

    def details(self, gpus: int) -> Entity:
        known = {"mach_id": self.id, "mach_name": self.name, "gpu-count": gpus, "os_name": "linux"}
        return known | {"ip_address": None, "ipmi_address": "n/a", "created": _CREATED, "modified": _CREATED}

    def node(self) -> Entity:
        texts = {"run": "up", "os_type": "linux", "uptime": "n/a", "currtime": "n/a", "flags": "0x00"}
        counts = {"cfg_vers": 1, "sw_vers": 1, "comps": 1, "links": 0, "targs": 0}
        return {**texts, **counts, "location": PLACE, "fabr_id": FABRIC_ID, "cid": self.cpu.place}


def predevice(device: Device, machine: Machine | None) -> Entity:
    return device.ports() | {
        "name": device.name,
        "dev_type": "gpu" if device.gpu else "comp",
        "grp_id": GROUP["grp_id"],
        "gname": GROUP["group_name"],
        "fabr_id": FABRIC_ID,
        "lanes": 0,
        "pod_id": -1,
        "mach_id": str(machine.id) if machine else "n/a",
        "mname": machine.name if machine else "n/a",
        "index": str(device.place),
        "flags": "0x0802000540",
        "owner_id": machine.cpu.ports()["fabr_gid"] if machine else "n/a",
    }


def history_item(device: Device, machine: Machine, now: int) -> Entity:
    gids = {"fabr_gid": device.ports()["fabr_gid"], "owner_gid": machine.cpu.ports()["fabr_gid"]}
    times = {"atime": now, "dtime": 0, "free": False}
    return {**gids, **times, "name": device.name, "dev_type": "gpu", "udesc": "n/a"}


def version(component: str, number: str) -> Entity:
    unstated = dict.fromkeys(("branch", "changeset", "changeset_short", "date", "date_short"), "n/a")
    return {"component": component, "version": number} | unstated


class Catalogue:
    """What the Director calls the pool's hosts and GPUs. Behind the wire, all goes by the pool's names."""

    def __init__(self, fabric: Fabric) -> None:
        self.gpus = {
            gpu.name: Device(gpu.device or gpu.name, index, True) for index, gpu in enumerate(fabric.gpus)
        }
        self.machines = {
            host: Machine(fabric.machine(host), _FIRST_MACHINE + n, Device(f"pcpu{n}", n, False))
            for n, host in enumerate(fabric.slots)
        }

    def echoed_machine(self, body: object) -> str:
        wanted = _member(body, "mach_id", "Machine")
        host = next((host for host, machine in self.machines.items() if machine.id == wanted), None)
        if host is None:
            raise RefusedError("there is no machine with that mach_id", 404)
        # The history grows, so an honest echo may hold an older one.
        history = _member(body, "connection_history", "Machine")
        _check(body, self.machines[host].entity(history if isinstance(history, list) else []), "Machine")
        return host

    def echoed_relator(self, body: object) -> tuple[str, str]:
        """Its host and its GPU."""
        host = self.echoed_machine(_member(body, "machine", "Relator"))
        inner = _member(body, "groupDeviceRelator", "Relator")
        _check(_member(inner, "group", "GroupRelator"), GROUP, "Group")
        status = _member(inner, "deviceStatus", "GroupRelator")
        wanted = _member(status, "name", "DeviceStatus")
        gpu = next((gpu for gpu, device in self.gpus.items() if device.name == wanted), None)
        if gpu is None:
            raise RefusedError("there is no GPU with that name", 404)
        _check(status, self.gpus[gpu].status(), "DeviceStatus")
        return host, gpu


def _member(body: object, key: str, kind: str) -> object:
    if not isinstance(body, dict) or key not in body:
        raise RefusedError(f"the {kind} lacks {key}")
    return body[key]


def _check(body: object, entity: Entity, kind: str) -> None:
    for key, value in entity.items():
        found = _member(body, key, kind)
        if found != value or type(found) is not type(value):
            raise RefusedError(f"{key} of the {kind} is not as it was read")
