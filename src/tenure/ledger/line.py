"""A connection that one leader keeps to itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Generic, Protocol, TypeVar

from tenure.ledger.database import Database
from tenure.ledger.rows import LedgerUnavailableError


class _Closes(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Closes)


class Line(Generic[C]):
    """Threads take turns with it. After any failure it is dropped, and its next use connects again."""

    def __init__(self, database: Database, connect: Callable[[], C], first: C | None = None) -> None:
        self._database, self._connect, self._connection = database, connect, first
        self._turn, self._closed = Lock(), False

    @contextmanager
    def use(self) -> Iterator[C]:
        with self._turn, self._database.guarded():
            if self._closed:
                raise LedgerUnavailableError(f"{self._database.description}: this lease was released")
            if self._connection is None:
                self._connection = self._connect()
            try:
                yield self._connection
            except BaseException:
                self._drop()
                raise

    def close(self, parting: Callable[[C], object] = lambda _: None) -> None:
        """`parting` is the last use of the connection, if there is one."""
        with self._turn:
            self._closed = True
            try:
                if self._connection is not None:
                    parting(self._connection)
            finally:
                self._drop()

    def _drop(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()
