"""The fabric's protocol, in the Director's terms."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import msgspec

from tenure.drivers.fabric import Answer, Inventory, Semantics, UnreadableError
from tenure.drivers.liqid.director import Director
from tenure.drivers.liqid.endpoints import WRITES
from tenure.drivers.liqid.inventory import read_inventory
from tenure.drivers.liqid.reading import Reading, Row, number
from tenure.drivers.liqid.replies import one_line
from tenure.model.errors import InputError, Problem
from tenure.model.events import FabricCall


class Liqid:
    """A `FabricDriver` for one group of a Liqid Director. Threads may share it.

    `machines` are the Director's names for the pool's hosts, and say which group is ours. Without them, all
    the Director's machines must be in one group. `timeout` is the seconds for a whole inventory, preparation
    or write. Nothing is sent until it is first used.
    """

    kind = "liqid"

    def __init__(
        self,
        url: str,
        *,
        user: str | None = None,
        password: str | None = None,
        ca: Path | None = None,
        timeout: float = 60,
        machines: Collection[str] = (),
    ) -> None:
        if not 0 < timeout < math.inf:
            raise InputError(Problem("the Director's timeout must be a positive length of time"))
        self._director = Director(url, user, password, ca)
        self._timeout, self._machines = timeout, tuple(machines)
        self.sender = self._director.label
        self.calls: Mapping[FabricCall, Semantics] = {call: each.repeat for call, each in WRITES.items()}

    def follow(self, machines: Collection[str]) -> None:
        self._machines = tuple(machines)

    def inventory(self) -> Inventory:
        """A GPU in another group, or in the system's pool, is not in `attached` at all."""
        with self._reading() as reading:
            return read_inventory(reading, self._machines)

    def prepare(self, call: FabricCall, machine: str, device: str | None) -> Callable[[], Answer]:
        endpoint = WRITES[call]
        with self._reading() as reading:
            group, machines = reading.machines(self._machines)
            if (body := machines.get(machine)) is None:
                raise UnreadableError(f"group {group} has no machine named {machine}")
            if endpoint.relates:
                body = {"groupDeviceRelator": _in_group(reading, group, device), "machine": body}
            credential = self._director.credential(reading.deadline)
        encoded, unsent = msgspec.json.encode(body), Lock()

        def send() -> Answer:
            if not unsent.acquire(blocking=False):
                return Answer("lost", "it had been sent already, and was not sent again")
            return self._director.write(endpoint, encoded, credential, time.monotonic() + self._timeout)

        return send

    def close(self) -> None:
        """Logs out, if the Director can be reached."""
        self._director.close(self._timeout)

    @contextmanager
    def _reading(self) -> Iterator[Reading]:
        try:
            yield Reading(self._director, time.monotonic() + self._timeout)
        except UnreadableError as error:
            # It may hold names that the Director chose.
            raise UnreadableError(one_line(str(error))) from None


def _in_group(reading: Reading, group: int, device: str | None) -> Row:
    if (status := reading.gpus().get(device or "")) is None:
        raise UnreadableError(f"the Director lists no GPU named {device}")
    found = [each for each in reading.rows("group") if number(each, "grp_id") == group]
    if len(found) != 1:
        raise UnreadableError(f"the Director lists group {group} {len(found)} times")
    return {"deviceStatus": status, "group": found[0]}
