"""The right to write, for one epoch."""

from collections.abc import Collection
from hashlib import sha256
from threading import Lock
from typing import Final

from sqlalchemy import Connection, Table, delete, insert, select

from tenure.ledger.database import Claim, Database, Fence, Rows
from tenure.ledger.rows import Batch, DeposedError, JobChange, JobRow, ReplyRow, Snapshot
from tenure.ledger.schema import EVENTS, JOBS, LEADER, LINES, REPLIES, SNAPSHOTS, storable
from tenure.model.time import Instant

_SNAPSHOTS_KEPT: Final = 2
_FORGOTTEN_AT_ONCE: Final = 2000


class Lease:
    """After a commit fails, only the ledger knows what it holds: release, lead again, and read it."""

    def __init__(self, database: Database, claim: Claim, nonce: int) -> None:
        self._seat, self.epoch, self.horizon = claim
        self._database, self._nonce, self._beat = database, nonce, 0
        self._turn, self._released = Lock(), False
        self.failed = False
        """Whether its last commit did."""

    def commit(self, batch: Batch) -> None:
        """Durable on return. An empty batch is the heartbeat."""
        jobs, changes = _folded(batch.jobs, batch.changes)
        replies = [(_digest(key), fingerprint, at, body) for key, fingerprint, at, body in batch.replies]
        added: dict[Table, Rows] = {EVENTS: batch.events, JOBS: jobs, LINES: batch.lines, REPLIES: replies}
        with self._turn:
            self._refuse_if_released()
            # Each attempt has its own beat, so one that was given up for lost cannot land after a later one.
            self._beat += 1
            fence = Fence(self.epoch, self._nonce, self._beat, batch.horizon)
            try:
                if not self._seat.write(
                    fence, {table: rows for table, rows in added.items() if rows}, changes
                ):
                    raise self._deposed()
            except BaseException:
                self.failed = True
                raise
            self.failed = False

    def known(self, names: Collection[str], keys: Collection[str]) -> tuple[set[str], dict[str, ReplyRow]]:
        """Which job names are taken, and which idempotency keys were answered."""
        self._refuse_if_released()
        if not names and not keys:
            return set(), {}
        asked = {_digest(key): key for key in keys}
        taken, replies = self._seat.find(list(filter(storable, names)), list(asked))
        return taken, {asked[digest]: ReplyRow(asked[digest], *rest) for digest, *rest in replies}

    def save_snapshot(self, snapshot: Snapshot) -> None:
        """It replaces one of the same number. Any thread may call this."""
        number = SNAPSHOTS.c.number
        newest = select(number).order_by(number.desc()).limit(_SNAPSHOTS_KEPT)
        with self._database.transaction() as connection:
            self._fence(connection)
            connection.execute(delete(SNAPSHOTS).where(number == snapshot.number))
            connection.execute(insert(SNAPSHOTS), snapshot._asdict())
            connection.execute(delete(SNAPSHOTS).where(number.not_in(newest)))

    def forget_replies(self, before: Instant) -> None:
        """In short transactions, between which commits go on. Any thread may call this."""
        old = select(REPLIES.c.digest).where(REPLIES.c.at < before).limit(_FORGOTTEN_AT_ONCE)
        forgotten = _FORGOTTEN_AT_ONCE
        while forgotten == _FORGOTTEN_AT_ONCE:
            with self._database.transaction() as connection:
                self._fence(connection)
                forgotten = connection.execute(delete(REPLIES).where(REPLIES.c.digest.in_(old))).rowcount

    def release(self) -> None:
        """Lets a standby lead at once. It never fails, and may be called again."""
        with self._turn:
            if not self._released:
                self._released = True
                self._seat.leave()

    def _fence(self, connection: Connection) -> None:
        """No new epoch can open until this transaction ends."""
        self._refuse_if_released()
        ours = select(LEADER.c.id).where(LEADER.c.epoch == self.epoch, LEADER.c.nonce == self._nonce)
        if connection.scalar(ours.with_for_update(read=True, key_share=True)) is None:
            raise self._deposed()

    def _refuse_if_released(self) -> None:
        if self._released:
            raise DeposedError(f"epoch {self.epoch} was released")

    def _deposed(self) -> DeposedError:
        return DeposedError(f"epoch {self.epoch} is over: another leader has taken the ledger")


def _digest(key: str) -> bytes:
    return sha256(key.encode(errors="surrogatepass")).digest()


def _folded(jobs: list[JobRow], changes: list[JobChange]) -> tuple[list[JobRow], list[JobChange]]:
    """The same outcome with each job written once, which is all that one statement can do."""
    last = {change.name: change for change in changes}
    made = [
        job._replace(state=change.state, summary=change.summary, record=change.record)
        if (change := last.pop(job.name, None))
        else job
        for job in jobs
    ]
    return made, list(last.values())
