"""Whether a packet's history only adds to an older one."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tenure.evidence.differences import Failure
from tenure.evidence.head import Head, History, SignedHead, parse_head
from tenure.evidence.keys import read_text
from tenure.evidence.merkle import Tree
from tenure.evidence.packet import Packet
from tenure.model.errors import InputError, Problem
from tenure.model.events import Event, JobWaiting


def read_older(path: Path) -> SignedHead:
    """The signed head that a file is, or that a packet holds."""
    if path.is_dir() or zipfile.is_zipfile(path):
        with Packet(path) as packet:
            history = History()
            for event, stored in packet.stored_events():
                history.append(event, stored)
            if packet.head.head != history.head(packet.digests):
                raise InputError(Problem("its signed head is not that of its events", file=str(packet.path)))
            return packet.head
    try:
        return parse_head(read_text(path))
    except ValueError:
        remedy = "Give an older packet, or what `tenure export --head` printed."
        raise InputError(Problem("neither a packet nor a signed head", remedy, str(path))) from None


class Extension:
    """Watches the newer packet's tree grow past the older head."""

    def __init__(self, older: SignedHead) -> None:
        self._signed = older
        self._older = older.head
        self._root_then: bytes | None = None
        self._backdated: int | None = None

    def appended(self, event: Event, tree: Tree) -> None:
        older = self._older
        if tree.size == older.size:
            self._root_then = tree.root()
        elif tree.size > older.size and event.at < older.closed and type(event) is not JobWaiting:
            self._backdated = self._backdated or tree.size - 1

    def failures(self, newer: Head, signer: Ed25519PublicKey) -> Iterator[Failure]:
        older = self._older
        if not self._signed.is_signed_by(signer):
            cause = "the older head was changed, or is not signed by this packet's key"
        elif older.origin != newer.origin:
            cause = "this is another history: its first event differs"
        elif self._root_then is None:
            cause = f"the older head covers {older.size:,} events, and this packet has fewer"
        elif self._root_then != older.root:
            cause = f"history was rewritten: the first {older.size:,} events are not those signed before"
        elif self._backdated:
            cause = f"event {self._backdated} is new, and is dated within the period that was already closed"
        else:
            return
        yield Failure("--since", cause)
