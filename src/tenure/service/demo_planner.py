"""The AI model of `serve --demo`. It is only a script, held to real rails."""

from contextlib import suppress
from decimal import Decimal
from secrets import token_hex
from typing import Final

from tenure.client import wire
from tenure.service.calls import Caller, RejectedError
from tenure.service.rails import desk
from tenure.service.service import Service

NAME: Final = "model:planner"
TENANT: Final = "interns"
RAILS: Final = wire.Rails(
    actions=["read_jobs", "quote", "submit"],
    tenants=[TENANT],
    classes=["burst"],
    gpus=8,
    spend=Decimal(50),
)


class Planner:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._who: Caller | None = None

    async def propose(self) -> None:
        """Unless its last proposal still waits for a person."""
        who = self._who = self._who or await self._enlist()
        if (
            who
            and not (await desk.page(self._service, who, TENANT, ["pending"], None, 1, commands=False)).items
        ):
            await desk.propose(self._service, who, TENANT, _evaluation(gpus=4))

    async def _enlist(self) -> Caller | None:
        """Gives its newest token its rails, and asks for too much, so that there is a refusal to see."""
        tokens = [
            each for each in await self._service.aside(self._service.ledger.tokens) if each.principal == NAME
        ]
        if not tokens:
            return None
        token = max(tokens, key=lambda each: each.created)
        operator, who = Caller("demo", sees_all=True), Caller(NAME, token=token.id)
        await desk.set_rails(self._service, operator, NAME, RAILS, token=token.id, expires=token.expires)
        with suppress(RejectedError):
            await desk.propose(self._service, who, TENANT, _evaluation(gpus=8, workers=2))
        return who


def _evaluation(**size: int) -> wire.ProposalRequest:
    command = ["sh", "-c", "echo evaluating; sleep 20; echo accuracy 0.91"]
    # It preempts and moves nothing, so its prediction still holds whenever a person gets to it.
    needs = {"class": "burst", "model": "H100", "limit": "10m", **size}
    job = wire.Submission.model_validate({"name": f"evaluate-{token_hex(2)}", "command": command, **needs})
    return wire.ProposalRequest(
        reason="The sweep has a new best checkpoint, which is not evaluated.", submit=job
    )
