"""Checks a packet, offline and in one pass over its events.

1. The manifest's signature, and every member's hash.
2. The signer, against the keys that the reader trusts.
3. The events: they make a history, whose Merkle root and head are the signed ones.
4. Every invoice line, total and scorecard figure, worked out again from them.
5. Given an older head, that this history only adds to it.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Final

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from msgspec import Struct

from tenure.accounting import Accountant, MalformedStreamError
from tenure.evidence import claims
from tenure.evidence.differences import Failure, LineCheck, differences
from tenure.evidence.errors import AlteredError
from tenure.evidence.head import Head, History, SignedHead
from tenure.evidence.keys import fingerprint
from tenure.evidence.manifest import (
    CONTRACT,
    EVENTS,
    HEAD,
    INVOICES,
    LINES,
    MANIFEST,
    POOL,
    SCORECARD,
    Manifest,
)
from tenure.evidence.packet import NONSENSE, Packet
from tenure.evidence.since import Extension
from tenure.evidence.stored import decode_document
from tenure.model.contract import Contract
from tenure.model.events import Event
from tenure.model.statement import JobRecord, Statement
from tenure.model.time import format_instant

MOST_FAILURES: Final = 100


class Verified(Struct, frozen=True, kw_only=True):
    path: Path
    manifest: Manifest
    contract: Contract
    statement: Statement
    """Without its jobs, or their lines."""
    lines: int
    head: Head
    signer_known: bool
    older: Head | None
    key_file: str | None = None
    """Where the reader keeps the signer's key."""


class VerificationError(Exception):
    """The packet can be read, and does not hold."""

    def __init__(self, path: Path, failures: Collection[Failure]) -> None:
        super().__init__(path, failures)
        self.path = path
        self.failures = tuple(failures)


def open_to_verify(path: Path | str) -> Packet:
    """Step 1."""
    try:
        return Packet(path)
    except AlteredError as error:
        file = Path(error.problems[0].file or path)
        raise VerificationError(file, [Failure(error.subject, error.cause)]) from None


def verify(
    packet: Packet,
    *,
    keys: Collection[Ed25519PublicKey],
    since: SignedHead | None = None,
    on_event: Callable[[Event], object] | None = None,
    on_job: Callable[[JobRecord], object] | None = None,
) -> Verified:
    """Steps 2 to 5. With no `keys`, who signed stays unknown.

    `on_event` and `on_job` are shown the packet as it is read, before any of it is known to hold.
    """
    signer = packet.manifest.signer
    if keys and signer not in keys:
        given = ", ".join(fingerprint(key)[:16] for key in keys)
        cause = f"signed by key {fingerprint(signer)[:16]}, which is not one that was given ({given})"
        raise VerificationError(packet.path, [Failure(MANIFEST, cause)])
    recount = _Recount(packet, since, on_event, on_job)
    try:
        statement = recount.run()
    except MalformedStreamError as error:
        raise VerificationError(packet.path, [Failure(f"{EVENTS}:{error.event + 1}", str(error))]) from None
    except NONSENSE as error:
        cause = f"they cannot be judged under this pool and contract ({type(error).__name__}: {error})"
        raise VerificationError(packet.path, [Failure(EVENTS, cause)]) from None
    if failures := list(islice(recount.failures(statement), MOST_FAILURES)):
        raise VerificationError(packet.path, failures)
    return Verified(
        path=packet.path,
        manifest=packet.manifest,
        contract=packet.contract,
        statement=statement,
        lines=recount.lines.count,
        head=packet.head.head,
        signer_known=bool(keys),
        older=since.head if since else None,
    )


class _Recount:
    def __init__(
        self,
        packet: Packet,
        since: SignedHead | None,
        on_event: Callable[[Event], object] | None,
        on_job: Callable[[JobRecord], object] | None,
    ) -> None:
        self.lines = LineCheck(packet.lines(LINES))
        self._packet = packet
        self._history = History()
        self._extension = Extension(since) if since else None
        self._on_event = on_event
        self._on_job = on_job

    def run(self) -> Statement:
        accountant = self._accountant = self._packet.accountant(keep=False, sink=self._job_is_over)
        self._read_events(accountant)
        statement = self._packet.settle(accountant)
        if not statement.closed:
            raise MalformedStreamError(statement.events - 1, "it is the last, and is not `closed`")
        for instant in (statement.start, statement.end):
            format_instant(instant)  # Raises for what is no date.
        self.lines.expect(claims.standing_lines(statement))
        return statement

    def failures(self, statement: Statement) -> Iterator[Failure]:
        packet, manifest, tree = self._packet, self._packet.manifest, self._history.tree
        head = self._history.head(packet.digests)
        if self._extension:
            yield from self._extension.failures(head, manifest.signer)
        found = {
            "events": tree.size,
            "root": tree.root().hex(),
            "provenance": statement.provenance,
            "scheduler": statement.scheduler,
        }
        yield from differences(MANIFEST, {key: getattr(manifest, key) for key in found}, found)
        if manifest.tenant is not None and list(packet.contract.tenants) != [manifest.tenant]:
            yield Failure(CONTRACT, f"it is not that of tenant {manifest.tenant!r} alone")
        if packet.head.head != head or not packet.head.is_signed_by(manifest.signer):
            yield Failure(HEAD, "it is not this history's head, signed by this packet's key")
        if self._accountant.pool != packet.pool:
            yield Failure(POOL, "it is not the last that the events state")
        if self._accountant.contract != packet.contract:
            yield Failure(CONTRACT, "it is not the last that the events state")
        yield from (Failure(f"{EVENTS}:{each.event + 1}", str(each)) for each in self._accountant.misbilled)
        yield from self.lines.failures()
        yield from differences(INVOICES, packet.document(INVOICES, dict), claims.invoices_claim(statement))
        scorecard = claims.scorecard_claim(statement, whole_pool=manifest.tenant is None)
        yield from differences(SCORECARD, packet.document(SCORECARD, dict), scorecard)

    def _read_events(self, accountant: Accountant) -> None:
        history, encode = self._history, msgspec.json.Encoder().encode
        for event, stored in self._packet.stored_events():
            if encode(event) != stored:
                _refuse_ambiguity(stored, history.tree.size)
            history.append(event, stored)
            accountant.record(event)
            if self._extension:
                self._extension.appended(event, history.tree)
            if self._on_event:
                self._on_event(event)

    def _job_is_over(self, job: JobRecord) -> None:
        self.lines.expect(claims.job_lines(job))
        if self._on_job:
            self._on_job(job)


def _refuse_ambiguity(stored: bytes, number: int) -> None:
    try:
        decode_document(stored, dict)
    except ValueError as error:
        raise MalformedStreamError(number, str(error)) from None
