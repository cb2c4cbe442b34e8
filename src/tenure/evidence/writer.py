"""Writes a packet while its events happen."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Final, Self

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tenure.evidence import claims
from tenure.evidence.archive import ArchiveWriter
from tenure.evidence.head import History, sign_head
from tenure.evidence.keys import signing_key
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
    packet_path,
    sign_manifest,
)
from tenure.evidence.stored import encode_document
from tenure.model.contract import Contract
from tenure.model.events import Event, TermsApplied
from tenure.model.pool import Pool
from tenure.model.statement import Statement
from tenure.terms.amendment import amended

_BATCH: Final = 2048


class PacketWriter:
    """Use it in a `with` block: `record` each event, then `finish`. Without `finish` nothing is left behind.

    `path` is the zip, or a folder that exists. The same key, terms and events give the same bytes.
    """

    def __init__(
        self,
        path: Path | str,
        pool: Pool,
        contract: Contract,
        *,
        key: Ed25519PrivateKey | None = None,
        tenant: str | None = None,
    ) -> None:
        self.path = packet_path(path)
        self._pool, self._contract = pool, contract
        self._key = key or signing_key()
        self._tenant = tenant
        self._history = History()
        self._encoder = msgspec.json.Encoder()
        self._batch: list[bytes] = []

    def __enter__(self) -> Self:
        self._archive = ArchiveWriter(self.path)
        self._events = self._archive.begin(EVENTS)
        return self

    def __exit__(self, *_: object) -> None:
        self._archive.discard()

    def record(self, event: Event, stored: bytes | None = None) -> None:
        """`stored` are the bytes that a ledger holds it as."""
        stored = stored or self._encoder.encode(event)
        if type(event) is TermsApplied:
            self._pool, self._contract = amended(self._pool, self._contract, event)
        self._history.append(event, stored)
        self._batch.append(stored)
        if len(self._batch) == _BATCH:
            self._flush()

    def finish(self, statement: Statement) -> None:
        """`statement` is that of the recorded events, with all of its jobs."""
        tree = self._history.tree
        if statement.events != tree.size or len(statement.jobs) != statement.scorecard.jobs:
            raise ValueError("a packet needs the statement of its own events, with every job kept")
        if not statement.closed:
            raise ValueError("a packet needs a stream that has closed")
        self._flush()
        digests = {EVENTS: self._events.close(), LINES: self._add_lines(claims.all_lines(statement))}
        documents = {
            POOL: self._pool,
            CONTRACT: self._contract,
            INVOICES: claims.invoices_claim(statement),
            SCORECARD: claims.scorecard_claim(statement, whole_pool=self._tenant is None),
        }
        for name, document in documents.items():
            digests[name] = self._archive.add(name, encode_document(document))
        head = self._history.head(digests)
        digests[HEAD] = self._archive.add(HEAD, sign_head(head, self._key).encode())
        manifest = Manifest(
            provenance=statement.provenance,
            scheduler=statement.scheduler,
            tenant=self._tenant,
            events=tree.size,
            root=tree.root().hex(),
            key=self._key.public_key().public_bytes_raw().hex(),
        )
        self._archive.add(MANIFEST, sign_manifest(manifest, digests, self._key))
        self._archive.commit()

    def _flush(self) -> None:
        self._events.write(b"\n".join([*self._batch, b""]))
        self._batch.clear()

    def _add_lines(self, lines: Iterable[claims.Claim]) -> str:
        member, rest = self._archive.begin(LINES), iter(lines)
        while batch := list(islice(rest, _BATCH)):
            member.write(self._encoder.encode_lines(batch))
        return member.close()
