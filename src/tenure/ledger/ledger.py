"""Opening a ledger, reading it, and the few writes that need no leader."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import Any, Final, Self

from sqlalchemy import Executable, bindparam, delete, func, insert, select, text, tuple_, union_all, update

from tenure.ledger.database import Database
from tenure.ledger.lease import Lease
from tenure.ledger.location import open_database
from tenure.ledger.migrations import REVISIONS, VERSION, migrate
from tenure.ledger.rows import EventRow, JobRow, Leadership, LedgerUnavailableError, Snapshot, TokenRow
from tenure.ledger.schema import EVENTS, JOBS, LEADER, LINES, SETTINGS, SNAPSHOTS, TOKENS, storable
from tenure.model.time import Instant

_CHUNK: Final = 2000
_MOST: Final = 1 << 62

# Hops from each stream to the next along the primary key. GROUP BY would read every event.
SIZES: Final = text("""
    WITH RECURSIVE streams (name) AS (
        SELECT min(stream) FROM events
        UNION ALL
        SELECT (SELECT min(stream) FROM events WHERE stream > name) FROM streams WHERE name IS NOT NULL
    )
    SELECT name, (SELECT max(number) + 1 FROM events WHERE stream = name)
    FROM streams WHERE name IS NOT NULL""")
_IN_STREAM: Final = EVENTS.c.stream == bindparam("stream")
_SIZE: Final = select(func.coalesce(func.max(EVENTS.c.number) + 1, 0)).where(_IN_STREAM)
# Given only the job, SQLite walks the whole stream rather than use an index that lacks the body.
_NUMBERS: Final = select(EVENTS.c.number).where(_IN_STREAM, EVENTS.c.job == bindparam("job")).correlate(None)
_OF_JOB: Final = select(EVENTS).where(_IN_STREAM, EVENTS.c.number.in_(_NUMBERS))
_JOB: Final = select(JOBS).where(JOBS.c.name == bindparam("name"))
_LINES: Final = (
    select(LINES.c.id, LINES.c.body)
    .where(LINES.c.tenant == bindparam("tenant"), LINES.c.period == bindparam("period"))
    .where(LINES.c.id > bindparam("after"))
    .order_by(LINES.c.id)
    .limit(_CHUNK)
)
_SETTING: Final = select(SETTINGS.c.value).where(SETTINGS.c.key == bindparam("key"))
_TOKEN: Final = select(TOKENS).where(TOKENS.c.id == bindparam("id"))


class Ledger:
    """Thread-safe. Any trouble with the database is a LedgerUnavailableError, and a later call reconnects."""

    def __init__(self, database: Database) -> None:
        self._database, self.description = database, database.description
        self._lease: Lease | None = None
        self._claiming = Lock()

    @classmethod
    def open(cls, database: str | Path) -> Self:
        """Makes or migrates it. What no waiting will mend, such as a bad URL, is an InputError."""
        opened = open_database(database)
        try:
            migrate(opened)
        except BaseException:
            opened.close()
            raise
        return cls(opened)

    def close(self) -> None:
        with self._claiming:
            if self._lease:
                self._lease.release()
        self._database.close()

    def leadership(self) -> Leadership:
        (row,) = self._read(select(LEADER.c.epoch, LEADER.c.address, LEADER.c.horizon))
        return Leadership(*row)

    def try_to_lead(self, address: str) -> Lease | None:
        """None while there is a leader. Call it often: that is how a standby listens for the heartbeat."""
        with self._claiming:
            if self._lease and self._lease.failed:
                self._lease.release()
            if (found := self._read(select(VERSION))[0][0]) != REVISIONS[-1]:
                cause = f"a later release has migrated the ledger to schema {found!r}: upgrade this replica"
                raise LedgerUnavailableError(f"{self.description}: {cause}")
            nonce = secrets.randbits(62) | 1 << 62
            if (claim := self._database.claim(address, nonce, found)) is None:
                return None
            if self._lease:
                self._lease.release()
            self._lease = Lease(self._database, claim, nonce)
            return self._lease

    def snapshots(self) -> Iterator[Snapshot]:
        """Newest first. Each is read only when it is asked for."""
        for (number,) in self._read(select(SNAPSHOTS.c.number).order_by(SNAPSHOTS.c.number.desc())):
            for row in self._read(select(SNAPSHOTS).where(SNAPSHOTS.c.number == number)):
                yield Snapshot(*row)

    def sizes(self) -> dict[str, int]:
        """How many events each stream holds, all at one moment."""
        return dict(self._read(SIZES))

    def events(self, stream: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Bodies, in order, up to `stop` or to where the stream ended when the first was asked for."""
        size = sum(size for (size,) in self._read(_SIZE, stream=stream))
        stop = size if stop is None else min(stop, size)
        for first in range(max(start, 0), stop, _CHUNK):
            end = min(first + _CHUNK, stop)
            bodies = self._database.bodies(stream, first, end)
            if len(bodies) != end - first:
                cause = (
                    f"some of events {first} to {end - 1} of stream {stream!r} are missing: restore a backup"
                )
                raise LedgerUnavailableError(f"{self.description}: {cause}")
            yield from bodies

    def job_events(self, stream: str, job: str) -> list[EventRow]:
        return sorted(EventRow(*row) for row in self._read(_OF_JOB, stream=stream, job=job))

    def job(self, name: str) -> JobRow | None:
        return next((JobRow(*row) for row in self._read(_JOB, name=name)), None)

    def launches(self, names: Collection[str]) -> dict[str, bytes]:
        wanted, query = list(filter(storable, names)), select(JOBS.c.name, JOBS.c.launch)
        return {
            name: launch
            for first in range(0, len(wanted), _CHUNK)
            for name, launch in self._read(query.where(JOBS.c.name.in_(wanted[first : first + _CHUNK])))
        }

    def jobs(
        self, tenant: str | None, states: Collection[str], after: tuple[Instant, str] | None, limit: int
    ) -> list[JobRow]:
        """Newest first, without their launch and record. No states means all."""
        wanted = sorted(set(filter(storable, states)))
        if not all(map(storable, (tenant, *(after or ())))) or (states and not wanted) or limit <= 0:
            return []
        job = JOBS.c
        page = select(job.submitted, job.name, job.tenant, job.state, job.summary)
        page = page.order_by(job.submitted.desc(), job.name.desc()).limit(min(limit, _MOST))
        if tenant is not None:
            page = page.where(job.tenant == tenant)
        if after is not None:
            page = page.where(tuple_(job.submitted, job.name) < after)
        # A page for each state, straight from an index, however few of the jobs are in it.
        pages = [select(page.where(job.state == state).subquery()) for state in wanted]
        rows = sorted(map(tuple, self._read(union_all(*pages) if pages else page)), reverse=True)[:limit]
        return [
            JobRow(name, owner, at, b"", state, summary, None) for at, name, owner, state, summary in rows
        ]

    def lines(self, tenant: str, period: int) -> Iterator[bytes]:
        """In the order stored."""
        after = 0
        while True:
            rows = self._read(_LINES, tenant=tenant, period=period, after=after)
            yield from (body for _, body in rows)
            if len(rows) < _CHUNK:
                return
            after = rows[-1][0]

    def setting(self, key: str) -> str | None:
        return next((value for (value,) in self._read(_SETTING, key=key)), None)

    def settle(self, key: str, value: str) -> str:
        """Stores the value unless there is one, and returns the one that stands."""
        if (found := self.setting(key)) is not None:
            return found
        with self._database.transaction(alone=True) as connection:
            if (found := connection.scalar(_SETTING, {"key": key})) is None:
                connection.execute(insert(SETTINGS), _checked(key=key, value=value))
        return value if found is None else found

    def forget_settings(self, first: str, before: str) -> None:
        """Those whose keys sort from `first` up to `before`."""
        with self._database.transaction(alone=True) as connection:
            connection.execute(delete(SETTINGS).where(SETTINGS.c.key >= first, SETTINGS.c.key < before))

    def add_token(self, token: TokenRow) -> None:
        with self._database.transaction(alone=True) as connection:
            connection.execute(insert(TOKENS), _checked(**token._asdict()))

    def add_first_token(self, token: TokenRow) -> bool:
        """Only if there never was one. Tokens are revoked, and never removed."""
        anyone = select(TOKENS.c.id).limit(1)
        if self._read(anyone):
            return False
        with self._database.transaction(alone=True) as connection:
            if first := connection.scalar(anyone) is None:
                connection.execute(insert(TOKENS), _checked(**token._asdict()))
        return first

    def token(self, id: str) -> TokenRow | None:
        return next((TokenRow(*row) for row in self._read(_TOKEN, id=id)), None)

    def tokens(self) -> list[TokenRow]:
        """Oldest first."""
        return [TokenRow(*row) for row in self._read(select(TOKENS).order_by(TOKENS.c.created, TOKENS.c.id))]

    def revoke_token(self, id: str, at: Instant) -> bool:
        """Whether there is such a token. One that was revoked before keeps its date."""
        if not storable(id):
            return False
        revoke = update(TOKENS).where(TOKENS.c.id == id).values(revoked=func.coalesce(TOKENS.c.revoked, at))
        with self._database.transaction() as connection:
            return bool(connection.execute(revoke).rowcount)

    def _read(self, query: Executable, **values: object) -> Sequence[Any]:
        if not all(map(storable, values.values())):
            return []
        with self._database.connection() as connection:
            return connection.execute(query, values).all()


def _checked(**values: object) -> dict[str, object]:
    if unfit := [name for name, value in values.items() if not storable(value)]:
        raise ValueError(f"a ledger cannot hold this {unfit[0]}: a NUL, a lone surrogate or over 64 bits")
    return values
