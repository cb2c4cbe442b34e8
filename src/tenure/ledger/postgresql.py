"""A ledger in PostgreSQL, which several replicas share.

The leader's row alone says who may write. An advisory lock and a heartbeat only tell a standby when to take
that row: at once if the lock has gone with its session, and otherwise when the heartbeat has stopped.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from time import monotonic
from typing import Any, Final

import psycopg
from sqlalchemy import Connection, Table

from tenure.ledger.database import Claim, Database, Fence, Rows
from tenure.ledger.line import Line
from tenure.ledger.postgresql_session import Session, connect, describe, parse
from tenure.ledger.rows import JobChange
from tenure.ledger.schema import JOBS, given

SILENCE_SECONDS = 6.0

_ALONE: Final = "SELECT pg_advisory_xact_lock(1952804469, 1)"  # "tenu". Two numbers never meet a nonce.
_UNHURRIED: Final = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '2min'"
_LOOK: Final = "SELECT epoch, beat, epoch = 0 OR pg_try_advisory_xact_lock(nonce) FROM leader WHERE id = 1"
# Shared, so that a leader which connects again is not kept out by its own lost session.
_SIT: Final = "SELECT pg_advisory_lock_shared(%s::bigint)"
_CLAIM: Final = """
    UPDATE leader SET epoch = epoch + 1, nonce = %s, address = %s, beat = 0
    WHERE id = (SELECT id FROM leader WHERE epoch = %s AND beat = %s FOR UPDATE SKIP LOCKED)
        AND (SELECT version_num FROM ledger_version) = %s
    RETURNING epoch, horizon"""
# No timeout of the server's ends a session whose client stopped half way through sending a statement.
_EVICT: Final = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Client'
        AND state_change < clock_timestamp() - interval '3 seconds'
        AND pid IN (
            SELECT pid FROM pg_locks WHERE relation = 'leader'::regclass AND mode <> 'AccessShareLock')"""
_FENCE: Final = """
    UPDATE leader SET beat = new.beat, horizon = new.horizon
    FROM (VALUES (%b::bigint, %b::bigint, %b::bigint, %b::bigint)) AS new (epoch, nonce, beat, horizon)
    WHERE id = 1 AND leader.epoch = new.epoch AND leader.nonce = new.nonce AND leader.beat < new.beat
    RETURNING 1"""
_FIND: Final = """
    SELECT name, NULL, NULL, NULL, NULL FROM jobs WHERE name = ANY(%b::text[])
    UNION ALL SELECT NULL, digest, fingerprint, at, body FROM replies WHERE digest = ANY(%b::bytea[])"""
_BODIES: Final = "SELECT body FROM events WHERE stream = %s AND number >= %s AND number < %s ORDER BY number"
_TYPES: Final = {str: "text", int: "bigint", bytes: "bytea"}


class PostgreSQL(Database):
    def __init__(self, url: str) -> None:
        parts = parse(url)
        self.connect = partial(connect, parts)
        super().__init__(
            describe(parts), "postgresql+psycopg", self.connect, psycopg.Error, use_native_hstore=False
        )
        self._heard: tuple[int, int] | None = None
        self._heard_at = 0.0

    @contextmanager
    def _begun(self, connection: Connection, writes: bool, alone: bool, long: bool) -> Iterator[None]:
        session: Any = connection.connection.driver_connection
        try:
            connection.exec_driver_sql(
                "BEGIN" if writes else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            if long:
                connection.exec_driver_sql(_UNHURRIED)
                session.patient = writes
            if alone:
                connection.exec_driver_sql(_ALONE)
            yield
        except BaseException:
            connection.invalidate()  # It rolls back without waiting on a server that may be hung.
            raise
        finally:
            session.patient = False

    def insert(self, connection: Connection, table: Table, rows: Rows) -> None:
        session: Any = connection.connection.driver_connection
        if rows:
            session.execute(_insert(table), _arrays(rows))

    def bodies(self, stream: str, start: int, stop: int) -> list[bytes]:
        with self.connection() as connection:
            session: Any = connection.connection.driver_connection
            try:
                return [
                    body
                    for (body,) in session.execute(_BODIES, (stream, start, stop), binary=True).fetchall()
                ]
            except psycopg.Error:
                connection.invalidate()
                raise

    def claim(self, address: str, nonce: int, revision: str) -> Claim | None:
        heard, self._heard = self._heard, None  # Time in which we could not listen is not silence.
        with self.connection() as connection:
            epoch, beat, gone = connection.exec_driver_sql(_LOOK).one()
        self._heard = epoch, beat
        if heard != self._heard:
            self._heard_at = monotonic()
        silent = monotonic() - self._heard_at >= SILENCE_SECONDS
        if not gone and not silent:
            return None
        with self.guarded(), ExitStack() as held:
            session = self.connect()
            held.callback(session.close)
            session.execute(_SIT, [nonce])
            if won := session.execute(_CLAIM, [nonce, address, epoch, beat, revision]).fetchone():
                held.pop_all()
                return Claim(_Seat(self, session, nonce), *won)
            if silent:
                session.execute(_EVICT)
        return None


class _Seat:
    def __init__(self, database: PostgreSQL, session: Session, nonce: int) -> None:
        self._database, self._nonce = database, nonce
        self._writer, self._reader = (
            Line(database, self._sit_again, session),
            Line(database, database.connect),
        )

    def _sit_again(self) -> Session:
        session = self._database.connect()
        with ExitStack() as failing:
            failing.callback(session.close)
            session.execute(_SIT, [self._nonce])
            failing.pop_all()
        return session

    def write(self, fence: Fence, added: dict[Table, Rows], changes: Sequence[JobChange]) -> bool:
        statement = _write(tuple(added), bool(changes))
        values: list[object] = [*fence]
        for rows in (*added.values(), changes):
            values += _arrays(rows)
        with self._writer.use() as session:
            # A join with `jobs` that was planned while it was small would read all of it once it is large.
            return bool(session.execute(statement, values, prepare=not changes).rowcount)

    def find(self, names: list[str], digests: list[bytes]) -> tuple[set[str], Rows]:
        with self._reader.use() as session:
            rows = session.execute(_FIND, [names, digests], prepare=True, binary=True).fetchall()
        return {row[0] for row in rows if row[1] is None}, [row[1:] for row in rows if row[1] is not None]

    def leave(self) -> None:
        self._reader.close()
        # Closing would unlock too, but only some time after we have said that we are gone.
        with suppress(psycopg.Error):
            self._writer.close(lambda session: session.execute("SELECT pg_advisory_unlock_all()"))


@cache
def _write(tables: tuple[Table, ...], changes: bool) -> str:
    """A batch is one statement: one round trip, and no moment at which a paused leader holds a lock."""
    parts = [f"{_insert(table)} WHERE EXISTS (SELECT FROM fence)" for table in tables]
    if changes:
        parts.append(
            "UPDATE jobs SET state = new.state, summary = new.summary, record = new.record "
            f"FROM {_unnest(JOBS, JobChange._fields)} "
            "WHERE jobs.name = new.name AND EXISTS (SELECT FROM fence)"
        )
    rest = "".join(f", part{index} AS ({part})" for index, part in enumerate(parts))
    return f"WITH fence AS ({_FENCE}){rest} SELECT 1 FROM fence"


def _insert(table: Table) -> str:
    return (
        f"INSERT INTO {table.name} ({', '.join(given(table))}) SELECT * FROM {_unnest(table, given(table))}"
    )


def _unnest(table: Table, names: Sequence[str]) -> str:
    arrays = ", ".join(f"%b::{_TYPES[table.c[name].type.python_type]}[]" for name in names)
    return f"unnest({arrays}) AS new ({', '.join(names)})"


def _arrays(rows: Rows) -> list[list[object]]:
    return [list(column) for column in zip(*rows, strict=True)]
