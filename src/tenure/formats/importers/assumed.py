"""What a history does not record, and every import of one assumes alike."""

from decimal import Decimal
from typing import Final

from tenure.formats.importers.imported import Assumption
from tenure.model.contract import Billing, Preemption, ServiceClass, Sharing, Start, Topology
from tenure.model.scenario import Checkpointing
from tenure.model.time import MINUTE, SECOND

RESERVED: Final = "reserved"
BURST: Final = "burst"


def checkpoints(*, saves: bool) -> tuple[Checkpointing, Assumption]:
    if not saves:
        return Checkpointing(), Assumption(
            "checkpoints", "none: a preempted job starts over; no start-up time"
        )
    words = "30s to save on notice and 30s to restore (--no-checkpoint); no start-up time"
    return Checkpointing(takes=30 * SECOND, restore=30 * SECOND, on_notice=True), Assumption(
        "checkpoints", words
    )


def reserved_and_burst(*, racked: bool = False) -> tuple[dict[str, ServiceClass], list[Assumption]]:
    reserved = ServiceClass(
        name=RESERVED,
        start=Start(within=5 * MINUTE),
        topology=Topology(within="rack" if racked else "any"),
        preemption=Preemption(notice=None),
        billing=Billing(price=Decimal("2.00")),
        sharing=Sharing(overflow=BURST),
    )
    burst = ServiceClass(
        name=BURST,
        start=Start(within=None),
        topology=Topology(),
        preemption=Preemption(notice=2 * MINUTE),
        billing=Billing(price=Decimal("1.20")),
        sharing=Sharing(borrow=True),
    )
    where = "in one rack" if racked else "on any hosts"
    return {RESERVED: reserved, BURST: burst}, [
        Assumption(
            "class reserved",
            f"starts within 5m, {where}, never preempted; lends idle GPUs; overflows to burst",
        ),
        Assumption(
            "class burst", "best-effort, on any hosts, 2m notice; borrows; pays for checkpoints and restarts"
        ),
        Assumption("prices", "USD 2.00 a GPU-hour reserved and 1.20 burst. These are placeholders"),
    ]
