"""A whole ledger into one file, and out of it."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, Final, TypeAlias

from sqlalchemy import Connection, Table, select, update

from tenure.formats.output import staged
from tenure.ledger import backup_file
from tenure.ledger.backup_file import Chunk, Events, Jobs, Lines, Replies, Settings, Start, Tokens
from tenure.ledger.ledger import SIZES
from tenure.ledger.location import open_database
from tenure.ledger.migrations import migrate, require_current
from tenure.ledger.rows import KEY, RUNS, WHOLE
from tenure.ledger.schema import EVENTS, JOBS, LEADER, LINES, REPLIES, SETTINGS, TOKENS, given
from tenure.model.errors import InputError, Problem
from tenure.model.time import Instant

TABLES: Final[dict[type[Chunk], Table]] = {
    Settings: SETTINGS,
    Tokens: TOKENS,
    Replies: REPLIES,
    Jobs: JOBS,
    Lines: LINES,
    Events: EVENTS,
}
_ROWS_A_CHUNK: Final = 1000

Progress: TypeAlias = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Given the amount of work, it yields a function to call with each amount done."""


def _unwatched(total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


@dataclass(slots=True)
class Contents:
    ledger: str
    until: Instant | None
    """The ledger's horizon, if it was ever written to."""
    events: int = 0
    jobs: int = 0

    def count(self, chunk: Chunk) -> None:
        if isinstance(chunk, Events):
            self.events += sum(row[0] == WHOLE for row in chunk.rows)
        elif isinstance(chunk, Jobs):
            self.jobs += len(chunk.rows)


def back_up(location: str | Path, path: Path, progress: Progress = _unwatched) -> Contents:
    """One moment of a ledger that may be in use. It is neither made nor migrated for this."""
    with closing(open_database(location, create=False)) as database:
        require_current(database)
        with database.transaction(writes=False) as connection:
            origin = _origin(connection)
        _check_replaceable(path, origin)
        with _private(path) as file, database.transaction(writes=False, long=True) as connection:
            epoch, horizon = connection.execute(select(LEADER.c.epoch, LEADER.c.horizon)).one()
            start = Start(epoch, horizon, origin)
            contents = Contents(database.description, start.horizon or None)
            writer = backup_file.Writer(file, start)
            with progress(sum(size for _, size in connection.execute(SIZES))) as advance:
                for chunk in _chunks(connection):
                    writer.add(chunk)
                    contents.count(chunk)
                    advance(len(chunk.rows) if isinstance(chunk, Events) else 0)
            writer.end()
    return contents


def _origin(connection: Connection) -> bytes:
    """Ledgers may share a key, or the second in which they opened, but hardly both."""
    key = connection.scalar(select(SETTINGS.c.value).where(SETTINGS.c.key == KEY)) or ""
    first = connection.scalar(select(EVENTS.c.body).where(EVENTS.c.stream == WHOLE, EVENTS.c.number == 0))
    return sha256(key.encode() + (first or b"")).digest()


def _check_replaceable(path: Path, origin: bytes) -> None:
    if path.is_file() and path.stat().st_size and (found := backup_file.origin_of(path)) != origin:
        what = "not a backup" if found is None else "a backup of another ledger"
        raise InputError(Problem(f"already exists, and is {what}", "Choose another name.", str(path)))


def _chunks(connection: Connection) -> Iterator[Chunk]:
    for kind, table in TABLES.items():
        query = select(*(table.c[name] for name in given(table))).order_by(*table.primary_key)
        with connection.execute(query.execution_options(yield_per=_ROWS_A_CHUNK)) as result:
            for rows in result.partitions():
                plain: list[Any] = list(map(tuple, rows))
                yield kind(plain)


@contextmanager
def _private(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner could ever open, and that is on the disk when the block ends."""
    with staged(path) as draft:
        if not draft.is_file():  # A pipe.
            with draft.open("wb") as file:
                yield file
            return
        draft.unlink()
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def restore(
    location: str | Path, path: Path, progress: Progress = _unwatched, *, new_key: bool = False
) -> Contents:
    """Into an empty ledger, in one transaction."""
    # The runs are one machine's, and would keep the restored ledger from being led on another.
    dropped = (RUNS, KEY) if new_key else (RUNS,)
    with path.open("rb") as file:
        reader = backup_file.Reader(file, str(path))
        with closing(open_database(location)) as database:
            migrate(database)
            contents = Contents(database.description, reader.start.horizon or None)
            with (
                database.transaction(alone=True, long=True) as connection,
                progress(path.stat().st_size) as advance,
            ):
                if not _take_if_empty(connection, reader.start):
                    remedy = "Restore into a new state folder or an empty database, before any server starts."
                    raise InputError(Problem("this ledger is not empty", remedy, database.description))
                done = 0
                for chunk in reader.chunks():
                    if isinstance(chunk, Settings):
                        chunk.rows = [row for row in chunk.rows if row[0] not in dropped]
                    database.insert(connection, TABLES[type(chunk)], chunk.rows)
                    contents.count(chunk)
                    advance(reader.position - done)
                    done = reader.position
    return contents


def _take_if_empty(connection: Connection, start: Start) -> bool:
    """Holding the leader's row keeps any server from leading until the restore ends."""
    never_led = update(LEADER).where(LEADER.c.epoch == 0).values(epoch=start.epoch, horizon=start.horizon)
    return bool(connection.execute(never_led).rowcount) and not any(
        connection.execute(select(table).limit(1)).first() for table in TABLES.values()
    )
