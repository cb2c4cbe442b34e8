"""What is asked of the leader. A change that comes again under its key is answered, not redone."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from tenure.ledger.rows import ReplyRow
from tenure.service.calls import Caller, RejectedError
from tenure.service.leader import Leader


@dataclass(slots=True)
class Ask:
    work: Callable[[Leader], Any]
    """It raises `RejectedError` only before it has changed anything."""
    who: Caller | None = None
    answer_type: type[BaseModel] | None = None
    """Given for a change, so that its answer can be given again under its idempotency key."""
    new_job: str | None = None
    answer: Future[Any] = field(default_factory=Future)


class Answers:
    """To the asks of one turn, with one read of the ledger for all of them."""

    def __init__(self, leader: Leader, asks: list[Ask]) -> None:
        self._leader = leader
        names = [each.new_job for each in asks if each.new_job]
        keys = [each.who.key for each in asks if each.who and each.who.key]
        self._taken, self._replies = leader.journal.lease.known(names, keys) if names or keys else (set(), {})

    def to(self, ask: Ask) -> Any:
        """The answer, or the `RejectedError`."""
        try:
            return self._answer(ask)
        except RejectedError as error:
            return error

    def _answer(self, ask: Ask) -> Any:
        who, leader = ask.who, self._leader
        if who and who.key in self._replies and ask.answer_type:
            if (reply := self._replies[who.key]).fingerprint != who.fingerprint:
                raise RejectedError("invalid", "key_reused", "this idempotency key came with another request")
            return ask.answer_type.model_validate_json(reply.body)
        if ask.new_job in self._taken:
            raise RejectedError("conflict", "name_taken", "the tenant already has a job of that name")
        answer = ask.work(leader)
        if ask.new_job:
            self._taken.add(ask.new_job)
        if who and who.key:
            reply = ReplyRow(who.key, who.fingerprint, leader.state.now, answer.model_dump_json().encode())
            self._replies[who.key] = reply
            leader.journal.batch.replies.append(reply)
        return answer
