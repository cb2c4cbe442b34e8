"""A ledger in one SQLite file. Whoever holds the lock on the file beside it leads."""

import fcntl
import os
import sqlite3
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import accumulate, chain, pairwise
from pathlib import Path
from threading import Lock
from typing import Any, Final

from sqlalchemy import Connection, Table

from tenure.ledger.database import PATIENCE_SECONDS, Claim, Database, Fence, Rows
from tenure.ledger.line import Line
from tenure.ledger.rows import JobChange
from tenure.ledger.schema import given
from tenure.model.errors import InputError, Problem

_OLDEST: Final = (3, 35)  # For RETURNING.
_ROWS_A_STATEMENT: Final = 512
_LONG_SECONDS: Final = 600

_CLAIM: Final = """
    UPDATE leader SET epoch = epoch + 1, nonce = ?, address = ?, beat = 0
    WHERE (SELECT version_num FROM ledger_version) = ? RETURNING epoch, horizon"""
_FENCE: Final = "UPDATE leader SET beat = ?3, horizon = ?4 WHERE epoch = ?1 AND nonce = ?2"
_CHANGE: Final = """
    UPDATE jobs SET state = new.column2, summary = new.column3, record = new.column4
    FROM (VALUES {}) AS new WHERE name = new.column1"""
# As one row: the driver gives up the GIL for each value, and a busy thread then keeps it for 5 ms.
_BODIES: Final = """
    SELECT coalesce(CAST(group_concat(body, '') AS BLOB), x''), group_concat(length(body))
    FROM (SELECT body FROM events WHERE stream = ? AND number >= ? AND number < ? ORDER BY number)"""


class SQLite(Database):
    def __init__(self, path: Path, *, create: bool) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            cause = f"this Python has SQLite {sqlite3.sqlite_version}, and the ledger needs 3.35 or later"
            raise InputError(Problem(cause, "Use a newer Python, or PostgreSQL."))
        self._path = path.resolve()
        # SQLite makes a writer poll for its turn, which would starve all others while the leader is busy.
        self._turn = Lock()
        super().__init__(str(path), "sqlite", self.connect, sqlite3.Error)
        if not create and not path.exists():
            raise InputError(Problem("there is no ledger here", "Give --state or --database.", str(path)))
        with self.guarded(OSError):
            self._prepare()
            self._file = self._path.stat()

    def _prepare(self) -> None:
        try:
            if not self._path.exists():
                _create(self._path)
            if not self._path.is_file():
                raise InputError(Problem("not a ledger: it is no plain file", file=self.description))
            self.connect().close()
            # SQLite gives its other files the mode of this one.
            if self._path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                self._path.chmod(0o600)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            problem = Problem(f"no ledger can be kept here: {error.strerror}", file=self.description)
            raise InputError(problem) from None
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise InputError(
                    Problem("not a ledger: it is no SQLite file", file=self.description)
                ) from None
            raise

    def connect(self) -> sqlite3.Connection:
        # With mode=rw, a ledger that has been removed is an error, and not a new and empty one.
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            uri=True,
            timeout=PATIENCE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        with ExitStack() as failing:
            failing.callback(connection.close)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA journal_size_limit = 67108864; PRAGMA temp_store = MEMORY"
            )
            failing.pop_all()
        return connection

    @contextmanager
    def writing(self, connection: Any, seconds: float = PATIENCE_SECONDS) -> Iterator[None]:
        """Begins a transaction, which is rolled back unless the block commits it."""
        self._refuse_if_gone()
        if not self._turn.acquire(timeout=seconds):
            raise sqlite3.OperationalError("database is locked")
        try:
            connection.execute("BEGIN IMMEDIATE")
            yield
        finally:
            try:
                connection.rollback()
            finally:
                self._turn.release()

    def _refuse_if_gone(self) -> None:
        """SQLite would go on committing to a file that nobody can open again."""
        with suppress(OSError):
            if os.path.samestat(self._file, self._path.stat()):
                return
        raise sqlite3.OperationalError("the file was removed or replaced while in use")

    @contextmanager
    def _begun(self, connection: Connection, writes: bool, alone: bool, long: bool) -> Iterator[None]:
        bare: Any = connection.connection.driver_connection
        seconds = _LONG_SECONDS if long else PATIENCE_SECONDS
        with ExitStack() as stack:
            if long:
                stack.callback(bare.execute, f"PRAGMA busy_timeout = {PATIENCE_SECONDS * 1000}")
                bare.execute(f"PRAGMA busy_timeout = {seconds * 1000}")
            if long and writes:  # Pages that do not fit the cache are written out again and again.
                stack.callback(bare.execute, "PRAGMA cache_size = -2000")
                bare.execute("PRAGMA cache_size = -262144")
            if writes:
                stack.enter_context(self.writing(bare, seconds))
            else:
                stack.callback(bare.rollback)
                bare.execute("BEGIN")
            yield

    def insert(self, connection: Connection, table: Table, rows: Rows) -> None:
        _insert(connection.connection.driver_connection, table, rows)

    def bodies(self, stream: str, start: int, stop: int) -> list[bytes]:
        with self.connection() as connection:
            joined, lengths = connection.exec_driver_sql(_BODIES, (stream, start, stop)).one()
        if not lengths:
            return []
        ends = accumulate(map(int, lengths.split(",")), initial=0)
        return [joined[first:end] for first, end in pairwise(ends)]

    def claim(self, address: str, nonce: int, revision: str) -> Claim | None:
        with self.guarded(OSError), ExitStack() as held:
            # Not the ledger's own file: closing that would drop the locks that SQLite holds on it.
            lock = os.open(f"{self._path}.lock", os.O_RDWR | os.O_CREAT, 0o600)
            held.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            held.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # A child that was just forked shares it.
            with self.transaction() as connection:
                won = connection.exec_driver_sql(_CLAIM, (nonce, address, revision)).all()
            return Claim(_Seat(self, held.pop_all()), *won[0]) if won else None


class _Seat:
    def __init__(self, database: SQLite, held: ExitStack) -> None:
        self._database, self._held = database, held
        self._writer, self._reader = Line(database, database.connect), Line(database, database.connect)

    def write(self, fence: Fence, added: dict[Table, Rows], changes: Sequence[JobChange]) -> bool:
        with self._writer.use() as connection, self._database.writing(connection):
            if not connection.execute(_FENCE, fence).rowcount:
                return False
            for table, rows in added.items():
                _insert(connection, table, rows)
            _for_all(connection, _CHANGE, changes)
            connection.commit()
        return True

    def find(self, names: list[str], digests: list[bytes]) -> tuple[set[str], Rows]:
        with self._reader.use() as connection:
            taken = _for_all(connection, "SELECT name FROM jobs WHERE name IN ({})", list(zip(names)))
            replies = _for_all(connection, "SELECT * FROM replies WHERE digest IN ({})", list(zip(digests)))
        return {name for (name,) in taken}, replies

    def leave(self) -> None:
        self._writer.close()
        self._reader.close()
        self._held.close()


def _create(path: Path) -> None:
    """It appears whole: processes that switch one file to WAL at once fail, and do not wait."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with closing(sqlite3.connect(draft)) as connection:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
        with suppress(FileExistsError):
            os.link(draft, path)


def _insert(connection: Any, table: Table, rows: Rows) -> None:
    _for_all(connection, f"INSERT INTO {table.name} ({', '.join(given(table))}) VALUES {{}}", rows)


def _for_all(connection: sqlite3.Connection, statement: str, rows: Rows) -> Rows:
    """Many rows a statement: `executemany` would give up the GIL for each."""
    found = []
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        found += connection.execute(statement.format(places), list(chain.from_iterable(some))).fetchall()
    return found
