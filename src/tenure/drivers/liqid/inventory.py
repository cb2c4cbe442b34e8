"""Where each GPU of our group is.

Asked about a group, `predevice` may list all of it or only its free pool. So each machine is asked about too,
and the answers must agree.
"""

from collections import Counter
from collections.abc import Collection
from typing import Final

from tenure.drivers.fabric import Inventory, UnreadableError
from tenure.drivers.liqid.reading import Reading, by_name, machine_id, number, stated, text

_EMULATOR: Final = "tenure-emulator"
_LOOKS: Final = 3


class _ContradictionError(UnreadableError):
    def __init__(self, how: str) -> None:
        super().__init__(f"the Director's answers contradict each other: {how}")


def read_inventory(reading: Reading, ours: Collection[str]) -> Inventory:
    """A GPU in another group, or in the system's pool, is left out."""
    attached = _steady(reading, ours)
    components = sorted(
        {(text(each, "component"), stated(each, "version") or "unknown") for each in reading.rows("version")}
    )
    if not components:
        raise UnreadableError("the Director lists no version")
    return Inventory(
        attached=attached,
        serials={gpu: serial for gpu, serial in _serials(reading).items() if gpu in attached},
        versions={"director": ", ".join(f"{name} {version}" for name, version in components)},
        emulated=any(name == _EMULATOR for name, _ in components),
    )


def _steady(reading: Reading, ours: Collection[str]) -> dict[str, str | None]:
    # The lists are read one by one, so a move in between looks like a contradiction. A real one lasts.
    for _ in range(_LOOKS - 1):
        try:
            return _attached(reading, ours)
        except _ContradictionError:
            continue
    return _attached(reading, ours)


def _attached(reading: Reading, ours: Collection[str]) -> dict[str, str | None]:
    group, machines = reading.machines(ours)
    names = {number(row, "mach_id"): name for name, row in machines.items()}
    if len(names) != len(machines):
        raise _ContradictionError("two machines have one id")
    in_group = _members(reading, group)
    attached: dict[str, str | None] = {gpu: None for gpu, machine in in_group.items() if machine is None}
    for machine, name in names.items():
        for gpu, said in _members(reading, group, mach_id=machine).items():
            if said != machine or gpu in attached:
                raise _ContradictionError(f"{gpu} is both in {name} and elsewhere")
            attached[gpu] = name
    for gpu, said in in_group.items():
        if said is not None and (said not in names or attached.get(gpu) != names[said]):
            raise _ContradictionError(f"{gpu} is in machine {said}, which does not list it")
    # Otherwise a GPU that came free meanwhile could be in no list, and seem to have left the group.
    if _members(reading, group) != in_group:
        raise _ContradictionError("the group changed while it was being read")
    _account_for(reading, group, attached.keys())
    return dict(sorted(attached.items()))


def _members(reading: Reading, group: int, **machine: int) -> dict[str, int | None]:
    rows = reading.rows("predevice", dev_type="gpu", grp_id=group, **machine)
    gpus = by_name([each for each in rows if text(each, "dev_type") == "gpu"], "name")
    for gpu, row in gpus.items():
        if number(row, "grp_id") != group:
            raise _ContradictionError(f"{gpu} is both in group {group} and in another")
    return {gpu: machine_id(row) for gpu, row in gpus.items()}


def _account_for(reading: Reading, group: int, members: Collection[str]) -> None:
    known, ungrouped = reading.gpus(), reading.gpus(ungrouped=True)
    for gpu in members:
        if gpu not in known:
            raise _ContradictionError(f"{gpu} is in group {group}, and is not among the devices")
        if gpu in ungrouped:
            raise _ContradictionError(f"{gpu} is both in group {group} and in the system's pool")
    others = sorted(known.keys() - ungrouped.keys() - set(members))
    if others and all(number(each, "grp_id") == group for each in reading.rows("group")):
        raise _ContradictionError(f"{others[0]} is neither in a group nor in the system's pool")


def _serials(reading: Reading) -> dict[str, str]:
    described = by_name(reading.rows("device/info/gpu"), "name")
    serials = {gpu: serial for gpu, row in described.items() if (serial := stated(row, "serial_num"))}
    # One that several cards share, or that is all zeros, is a placeholder and identifies nothing.
    uses = Counter(serials.values())
    return {gpu: serial for gpu, serial in serials.items() if uses[serial] == 1 and serial.strip("0")}
