"""How a fabric's threads reach the leader that started them, and no later one."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from tenure.service.calls import RejectedError, UnavailableError

if TYPE_CHECKING:
    from tenure.service.leader import Leader

T = TypeVar("T")

_log = logging.getLogger(__name__)


class TermOverError(Exception):
    """Whatever was under way is the next leader's to judge."""


class Term:
    def __init__(self, enqueue: Callable[[Callable[["Leader"], Any]], Future[Any]]) -> None:
        self._enqueue, self.over = enqueue, threading.Event()

    def ask(self, work: Callable[["Leader"], T]) -> T:
        """Returns once all that it recorded is committed, so a deposed leader never gets past this."""

        def within_the_term(leader: "Leader") -> T:
            if self.over.is_set():
                raise RejectedError("conflict", "term_over")
            return work(leader)

        while not self.over.is_set():
            try:
                asked = self._enqueue(within_the_term)
            except UnavailableError:
                self.over.wait(0.02)  # The term's first commands go out just before it takes questions.
                continue
            try:
                answer: T = asked.result()
            except UnavailableError:
                break
            except RejectedError:
                if not self.over.is_set():
                    raise
            else:
                return answer
        raise TermOverError

    def pause(self, seconds: float) -> None:
        if self.over.wait(seconds):
            raise TermOverError

    def start(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except TermOverError:
                pass
            except Exception:
                _log.exception("%s failed", name)

        threading.Thread(target=run, name=name, daemon=True).start()
