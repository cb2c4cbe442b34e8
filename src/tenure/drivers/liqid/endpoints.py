"""Every write that the driver can make to the fabric."""

from typing import Final, NamedTuple

from tenure.drivers.fabric import Semantics
from tenure.model.events import FabricCall


class Endpoint(NamedTuple):
    method: str
    path: str
    relates: bool
    """Its body names a device and a group, as well as the machine."""
    repeat: Semantics


_STAGES: Final = Semantics(False, "a late copy could join a later edit, and be committed with it")

WRITES: Final = {
    FabricCall.OPEN: Endpoint(
        "POST", "fabric/edit", False, Semantics(True, "a repeat can at most open an empty edit")
    ),
    FabricCall.ATTACH: Endpoint("POST", "relate/gpu", True, _STAGES),
    FabricCall.DETACH: Endpoint("DELETE", "relate/gpu", True, _STAGES),
    FabricCall.COMMIT: Endpoint(
        "POST", "fabric/reprogram", False, Semantics(False, "it commits whichever edit is open, anyone's")
    ),
    FabricCall.CANCEL: Endpoint(
        "POST", "fabric/edit/cancel", False, Semantics(False, "it drops whichever edit is open, anyone's")
    ),
}
