"""What a server that only observes says of itself."""

from pydantic import Field

from tenure.client.wire.common import Answer


class LeftOut(Answer):
    reason: str
    pods: int
    example: str = Field(description="One of them, as NAMESPACE/NAME.")


class Observing(Answer):
    scheduler: str = Field(description="Who decides.")
    behind_s: float = Field(description="How long the cluster has gone unheard. The ledger waits for it.")
    left_out: list[LeftOut] = Field(description="Tenants' GPU pods that are not being billed at present.")
