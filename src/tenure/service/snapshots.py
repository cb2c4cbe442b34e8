"""Snapshots spare a restart the whole replay. They are a cache: without one, the ledger says the same.

A snapshot is a pickle, so it is loaded only if this very code made it, under this server's key.
"""

import hmac
import pickle
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Final, TypeVar

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tenure.ledger import Ledger
from tenure.ledger.rows import Snapshot
from tenure.service.records import Records

T = TypeVar("T")

_FOLDED_BY: Final = ("model", "terms", "allocator", "engine", "accounting", "evidence", "service")
_SEAL_BYTES: Final = sha256().digest_size


@cache
def _code() -> bytes:
    digest, root = sha256(f"{sys.version} {msgspec.__version__}".encode()), Path(__file__).parents[1]
    for path in sorted(path for package in _FOLDED_BY for path in (root / package).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class Snapshots:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._secret = hmac.digest(key.private_bytes_raw(), b"tenure snapshot " + _code(), sha256)

    def of(self, records: Records) -> Snapshot:
        body = pickle.dumps(records, pickle.HIGHEST_PROTOCOL)
        return Snapshot(records.size, self._seal(body) + body)

    def newest(self, ledger: Ledger) -> Records:
        for snapshot in ledger.snapshots():
            seal, body = snapshot.body[:_SEAL_BYTES], snapshot.body[_SEAL_BYTES:]
            if hmac.compare_digest(seal, self._seal(body)):
                records: Records = pickle.loads(body)
                return records
        return Records()

    def _seal(self, body: bytes) -> bytes:
        return hmac.digest(self._secret, body, sha256)


def twin(original: T) -> T:
    """Many times quicker than `deepcopy`."""
    copied: T = pickle.loads(pickle.dumps(original, pickle.HIGHEST_PROTOCOL))
    return copied
