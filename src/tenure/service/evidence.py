"""Heads and packets of a stream as it stands. They are made from the stored bytes."""

import threading
from collections import defaultdict
from copy import deepcopy
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tenure.accounting import Accountant
from tenure.evidence.head import History, sign_head
from tenure.evidence.manifest import CONTRACT, POOL
from tenure.evidence.stored import encode_document
from tenure.evidence.writer import PacketWriter
from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE
from tenure.model.events import Closed, TermsApplied
from tenure.model.time import Instant
from tenure.service import stored
from tenure.service.leader import Leader
from tenure.service.periods import lent_by
from tenure.terms.amendment import NO_CONTRACT, NO_POOL, amended


class Extent(NamedTuple):
    stream: str
    size: int
    until: Instant
    lent: dict[str, int]


def extent(leader: Leader, tenant: str | None) -> Extent:
    records, now = leader.records, leader.state.now
    size = records.size if tenant is None else records.account(tenant).size
    # It is signed as complete until now, so the ledger must bind any later leader to that.
    leader.must_commit = True
    if tenant is None:
        return Extent(WHOLE, size, now, {})
    records.whole.advance(now)
    return Extent(tenant, size, now, lent_by(records, tenant, records.whole.lent(ever=True)))


class _Hashed:
    def __init__(self) -> None:
        self.lock, self.history, self.terms = threading.Lock(), History(), (NO_POOL, NO_CONTRACT)
        self.until: Instant = 0


class Evidence:
    def __init__(self, ledger: Ledger, key: Ed25519PrivateKey) -> None:
        self._ledger, self._key = ledger, key
        self._hashed: defaultdict[str, _Hashed] = defaultdict(_Hashed)

    def head(self, part: Extent) -> str:
        """Only what is new since the stream's last head is read."""
        hashed = self._hashed[part.stream]
        with hashed.lock:
            for body in self._ledger.events(part.stream, hashed.history.tree.size, part.size):
                hashed.history.append(event := stored.decode_event(body), body)
                if type(event) is TermsApplied:
                    hashed.terms = amended(*hashed.terms, event)
            # Another request may have read further meanwhile.
            closed = Closed(until := max(hashed.until, part.until))
            hashed.until, history, terms = until, deepcopy(hashed.history), hashed.terms
        history.append(closed, stored.encode(closed))
        digests = [sha256(encode_document(each)).hexdigest() for each in terms]
        return sign_head(history.head(dict(zip((POOL, CONTRACT), digests, strict=True))), self._key)

    def export(self, part: Extent, path: Path) -> None:
        accountant = Accountant(lending=part.stream == WHOLE)
        with PacketWriter(path, NO_POOL, NO_CONTRACT, key=self._key, tenant=part.stream or None) as writer:
            for body in chain(
                self._ledger.events(part.stream, 0, part.size), [stored.encode(Closed(part.until))]
            ):
                accountant.record(event := stored.decode_event(body))
                writer.record(event, body)
            writer.finish(accountant.statement(lent=part.lent))
