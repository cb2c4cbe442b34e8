"""What the service asks of a composable fabric. Another vendor is one more module that implements this.

Devices and machines go by the fabric's own names. The service journals each call and keeps every rule about
unknown outcomes, so a driver only sends, once, and says what it heard.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, Protocol

from tenure.model.events import FabricCall, Reply


class Semantics(NamedTuple):
    repeatable: bool
    """Whether it may be sent while an earlier one has no known outcome."""
    why: str


class Answer(NamedTuple):
    reply: Reply
    detail: str = ""
    """For people. It holds no secret."""


class Inventory(NamedTuple):
    attached: dict[str, str | None]
    """Each GPU's machine, or None if it is free. It may show changes that are only staged."""
    serials: dict[str, str]
    """Of the GPUs that have one."""
    versions: dict[str, str]
    emulated: bool


class UnreadableError(Exception):
    """The fabric did not give a usable answer. Nothing was written."""


class FabricDriver(Protocol):
    kind: str
    """As a pool's `driver` names it."""
    sender: str
    """What the fabric knows this instance by, so that an operator can revoke it."""
    calls: Mapping[FabricCall, Semantics]
    """Those that it has. Without `OPEN`, an attach or a detach takes effect by itself."""

    def follow(self, machines: Collection[str]) -> None:
        """Says which machines are the pool's, where a fabric has others too."""

    def inventory(self) -> Inventory: ...

    def prepare(self, call: FabricCall, machine: str, device: str | None) -> Callable[[], Answer]:
        """Does all the reading and logging in that a write needs, or raises `UnreadableError`.

        The result sends that one write, once, and never raises. Only a clear refusal is `refused`.
        """

    def close(self) -> None: ...
