"""A signed head: a few lines that commit their signer to a history, as a C2SP checkpoint."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from hashlib import sha256
from typing import Final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from tenure.evidence.keys import is_signature
from tenure.evidence.manifest import CONTRACT, POOL
from tenure.evidence.merkle import Tree
from tenure.model.events import Closed, Event, JobWaiting
from tenure.model.time import Instant

_ORIGIN: Final = "tenure/"
_ED25519: Final = b"\x01"
_DASH: Final = "\N{EM DASH}"


class Head(Struct, frozen=True, kw_only=True):
    origin: str
    """Names the history, after the hash of its first event."""
    size: int
    root: bytes
    closed: Instant
    """The end of the period. Nothing may be added before it."""
    pool: str
    """The SHA-256 of the pool that the history was judged by. Likewise the contract."""
    contract: str

    @property
    def text(self) -> str:
        root = b64encode(self.root).decode()
        extensions = f"closed {self.closed}\npool {self.pool}\ncontract {self.contract}\n"
        return f"{self.origin}\n{self.size}\n{root}\n{extensions}"


class SignedHead(Struct, frozen=True):
    head: Head
    signatures: tuple[bytes, ...]
    """Each begins with four bytes that name its key."""

    def is_signed_by(self, key: Ed25519PublicKey) -> bool:
        own, text = _key_id(self.head.origin, key), self.head.text.encode()
        return any(each[:4] == own and is_signature(key, each[4:], text) for each in self.signatures)


def sign_head(head: Head, key: Ed25519PrivateKey) -> str:
    signature = _key_id(head.origin, key.public_key()) + key.sign(head.text.encode())
    return f"{head.text}\n{_DASH} {head.origin} {b64encode(signature).decode()}\n"


def parse_head(note: str) -> SignedHead:
    """Raises `ValueError` if it is none. Mail changes blank lines and line ends, so they are ignored."""
    lines = (line.strip() for line in note.splitlines() if line.strip())
    origin, size, root, closed, pool, contract, *signed = lines
    head = Head(
        origin=origin,
        size=int(size),
        root=b64decode(root, validate=True),
        closed=int(closed.removeprefix("closed ")),
        pool=pool.removeprefix("pool "),
        contract=contract.removeprefix("contract "),
    )
    if not origin.startswith(_ORIGIN) or head.size < 1 or not signed:
        raise ValueError("not a signed head")
    return SignedHead(head, tuple(b64decode(line.split()[-1], validate=True) for line in signed))


def _key_id(name: str, key: Ed25519PublicKey) -> bytes:
    return sha256(name.encode() + b"\n" + _ED25519 + key.public_bytes_raw()).digest()[:4]


class History:
    """The tree over a stream's events, and over the part of them that a longer period must repeat.

    A period ends with a note of each job that still waits, then `Closed`. A later packet has other events
    in their place, so a head stops short of them.
    """

    def __init__(self) -> None:
        self.tree = Tree()
        self._origin = ""
        self._closed: Instant = 0
        self._before_close: Tree | None = None

    def append(self, event: Event, stored: bytes) -> None:
        if not self._origin:
            self._origin = _ORIGIN + sha256(stored).hexdigest()[:16]
        if type(event) is not JobWaiting and type(event) is not Closed:
            self._before_close = None
        else:
            self._before_close = self._before_close or self.tree.copy()
            self._closed = event.at
        self.tree.append(stored)

    def head(self, digests: Mapping[str, str]) -> Head:
        """Of a stream that has closed. `digests` are those of the packet's members."""
        lasting = self._before_close or self.tree
        return Head(
            origin=self._origin,
            size=lasting.size,
            root=lasting.root(),
            closed=self._closed,
            pool=digests[POOL],
            contract=digests[CONTRACT],
        )
