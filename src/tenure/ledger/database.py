"""What the ledger needs of a database: SQLAlchemy for most things, the bare driver for the hot path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Final, NamedTuple, Protocol, TypeAlias

from sqlalchemy import Connection, QueuePool, Table, create_engine
from sqlalchemy.exc import SQLAlchemyError, StatementError

from tenure.ledger.rows import JobChange, LedgerUnavailableError
from tenure.model.time import Instant

PATIENCE_SECONDS: Final = 4
"""The longest that a call waits for a connection, a lock or an answer."""

Rows: TypeAlias = Sequence[tuple[Any, ...]]


class Fence(NamedTuple):
    """A write counts only if the leader's row has this epoch and nonce, and an earlier beat."""

    epoch: int
    nonce: int
    beat: int
    horizon: Instant


class Seat(Protocol):
    """One leader's hold on a database. A method that fails leaves it able to try again."""

    def write(self, fence: Fence, added: dict[Table, Rows], changes: Sequence[JobChange]) -> bool:
        """One durable transaction, or False if it is fenced off. No job is named twice."""

    def find(self, names: list[str], digests: list[bytes]) -> tuple[set[str], Rows]:
        """The job names that are taken, and the rows of `replies`."""

    def leave(self) -> None: ...


class Claim(NamedTuple):
    seat: Seat
    epoch: int
    horizon: Instant


class Database(ABC):
    def __init__(
        self,
        description: str,
        dialect: str,
        connect: Callable[[], Any],
        errors: type[Exception],
        **options: Any,
    ) -> None:
        """`connect` gives a connection in autocommit: a read is one round trip, and holds nothing after."""
        self.description, self._errors = description, (errors, SQLAlchemyError)
        self._engine = create_engine(
            f"{dialect}://",
            creator=connect,
            isolation_level="AUTOCOMMIT",
            poolclass=QueuePool,
            pool_timeout=PATIENCE_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
            **options,
        )

    @contextmanager
    def guarded(self, *also: type[Exception]) -> Iterator[None]:
        """Whatever goes wrong with the database in this block is a LedgerUnavailableError."""
        errors = self._errors + also
        try:
            yield
        except errors as error:
            cause = error.orig if isinstance(error, StatementError) else error
            # Later lines may quote a row, and with it a job's environment.
            said = str(cause).strip().partition("\n")[0]
            raise LedgerUnavailableError(f"{self.description}: {said}") from None

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with self.guarded(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def transaction(
        self, *, writes: bool = True, alone: bool = False, long: bool = False
    ) -> Iterator[Connection]:
        """One that does not write sees a single moment. Those that are `alone` take turns, in all processes.

        One that is `long` may dawdle, and if it writes it waits for the database as long as that takes.
        """
        with self.connection() as connection, self._begun(connection, writes, alone, long):
            yield connection
            connection.exec_driver_sql("COMMIT")

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _begun(
        self, connection: Connection, writes: bool, alone: bool, long: bool
    ) -> AbstractContextManager[None]:
        """Begins a transaction, and leaves none open when the block ends."""

    @abstractmethod
    def insert(self, connection: Connection, table: Table, rows: Rows) -> None:
        """In bulk, within the connection's transaction."""

    @abstractmethod
    def bodies(self, stream: str, start: int, stop: int) -> list[bytes]:
        """Of these events, in order."""

    @abstractmethod
    def claim(self, address: str, nonce: int, revision: str) -> Claim | None:
        """Opens the next epoch, unless there is a leader or the schema is no longer at `revision`."""
