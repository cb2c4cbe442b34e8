"""Every write to a fabric: its intent is committed, it is sent once, and what was heard is committed."""

import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from tenure.drivers.fabric import Answer, FabricDriver, UnreadableError
from tenure.engine.messages import Replied
from tenure.model.events import CallAnswered, CallIntended, EffectIntended, FabricCall
from tenure.service.fabrics.agents import Agents
from tenure.service.fabrics.facts import Facts
from tenure.service.fabrics.term import Term

if TYPE_CHECKING:
    from tenure.service.leader import Leader

_SEND_WITHIN_S: Final = 5
"""A leader that was held up for longer may have been deposed. This narrows that gap, and cannot close it."""
_TRIES_TO_CANCEL: Final = 3

_log = logging.getLogger(__name__)


class _UnsentError(Exception):
    pass


class Writer:
    """One thread at a time may use it."""

    def __init__(self, driver: FabricDriver, term: Term, agents: Agents) -> None:
        self._driver, self._term, self._agents = driver, term, agents
        self.has_edits = FabricCall.OPEN in driver.calls

    def carry_out(self, facts: Facts, effect: EffectIntended, once_staged: Callable[[], None]) -> Replied:
        """`refused` means that nothing was changed, and that no call of this effect can still land."""
        change, opened = FabricCall(effect.kind), False
        try:
            self._await_release(facts, effect)
            for call in (FabricCall.OPEN, change, FabricCall.COMMIT) if self.has_edits else (change,):
                if call is FabricCall.COMMIT:
                    once_staged()
                    self._await_release(facts, effect)
                answer = self._call(facts, call, effect.host, effect)
                if answer.reply != "done":
                    break
                opened = True
        except _UnsentError as error:
            answer = Answer("refused", str(error))
        if answer.reply == "refused" and opened:
            self._cancel(facts, effect.host, effect)
        return Replied(effect.effect, answer.reply, answer.detail)

    def _await_release(self, facts: Facts, effect: EffectIntended) -> None:
        """The host checks that the card is idle as it lets go of it."""
        if effect.kind != "detach":
            return
        uuid, seconds = facts.uuids.get(effect.gpu), (effect.deadline - effect.at) / 2000
        report = self._agents.fresh([effect.host], seconds).get(effect.host)
        if not report or uuid not in report.released:
            why = report.unreleased.get(uuid or "", "it gave no reason") if report else "its agent is silent"
            raise _UnsentError(f"{effect.host} did not release {effect.gpu}: {why}")

    def _cancel(self, facts: Facts, host: str, effect: EffectIntended | None = None) -> bool:
        """Only for an edit that we have just opened. It is tried again only if it was never sent."""
        for _ in range(_TRIES_TO_CANCEL):
            try:
                return self._call(facts, FabricCall.CANCEL, host, effect).reply == "done"
            except _UnsentError:
                self._term.pause(0.5)
        return False

    def probe(self, facts: Facts) -> bool:
        """Whether a fresh, empty edit was accepted and then cancelled, which proves that no other is open."""
        edits = facts.known.edits
        if (
            edits.edit == "unclear"
            and not self._driver.calls[FabricCall.OPEN].repeatable
            and not facts.known.resolving
        ):
            return False
        host = edits.host if edits.host in facts.fabric.slots else next(iter(facts.fabric.slots))
        try:
            return self._call(facts, FabricCall.OPEN, host, None).reply == "done" and self._cancel(
                facts, host
            )
        except _UnsentError:
            return False

    def _call(self, facts: Facts, call: FabricCall, host: str, effect: EffectIntended | None) -> Answer:
        name, changes = facts.fabric.name, call in (FabricCall.ATTACH, FabricCall.DETACH)
        try:
            send = self._driver.prepare(
                call, facts.fabric.machine(host), facts.device(effect.gpu) if effect and changes else None
            )
        except UnreadableError as error:
            raise _UnsentError(f"the fabric could not be read: {error}") from None

        def intend(leader: "Leader") -> float | None:
            current = leader.state.fabrics[name].effect
            if effect and call is not FabricCall.CANCEL and (not current or current.unknown):
                return None
            leader.note(
                CallIntended(
                    leader.state.now, name, call, host, effect.effect if effect else None, self._driver.sender
                )
            )
            return time.monotonic()

        if (intended := self._term.ask(intend)) is None:
            raise _UnsentError("its deadline passed before it could be committed")
        late = time.monotonic() - intended > _SEND_WITHIN_S or self._term.over.is_set()
        answer = Answer("refused", "it was not sent, since the leader had been held up") if late else send()
        _log.info("fabric call", extra={"fabric": name, "call": call, "host": host, **answer._asdict()})
        self._term.ask(lambda leader: leader.note(CallAnswered(leader.state.now, name, *answer)))
        return answer
