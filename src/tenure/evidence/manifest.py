"""The manifest: an in-toto statement, in a DSSE envelope, that names every other member by its hash."""

from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta, Struct

from tenure.evidence import dsse
from tenure.evidence.errors import AlteredError
from tenure.evidence.stored import decode_document, encode_document
from tenure.model.events import Provenance

PACKET: Final = "evidence.zip"

MANIFEST: Final = "manifest.dsse.json"
POOL: Final = "pool.json"
CONTRACT: Final = "contract.json"
EVENTS: Final = "events.jsonl"
LINES: Final = "invoice-lines.jsonl"
INVOICES: Final = "invoices.json"
SCORECARD: Final = "scorecard.json"
HEAD: Final = "head.txt"
MEMBERS: Final = (POOL, CONTRACT, EVENTS, LINES, INVOICES, SCORECARD, HEAD)

PAYLOAD_TYPE: Final = "application/vnd.in-toto+json"
FORMAT: Final = "urn:tenure:packet:v1"

_Hex32 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


def packet_path(path: Path | str) -> Path:
    """A folder stands for the packet in it."""
    return Path(path, PACKET) if Path(path).is_dir() else Path(path)


class Manifest(Struct, frozen=True, kw_only=True):
    """The statement's predicate."""

    provenance: Provenance
    scheduler: str
    tenant: str | None
    """Set in a packet that holds one tenant's part."""
    events: Annotated[int, Meta(ge=1)]
    root: _Hex32
    key: _Hex32
    """The signer's public key. It shows that the packet is whole, and nothing of who signed it."""

    @property
    def signer(self) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.key))


class _Digest(Struct, frozen=True):
    sha256: _Hex32


class _Subject(Struct, frozen=True):
    name: str
    digest: _Digest


class _Statement(Struct, frozen=True, kw_only=True, rename={"kind": "_type", "format": "predicateType"}):
    kind: Literal["https://in-toto.io/Statement/v1"]
    subject: tuple[_Subject, ...]
    format: str
    predicate: dict[str, object]


def sign_manifest(manifest: Manifest, digests: dict[str, str], key: Ed25519PrivateKey) -> bytes:
    statement = _Statement(
        kind="https://in-toto.io/Statement/v1",
        subject=tuple(_Subject(name, _Digest(digest)) for name, digest in digests.items()),
        format=FORMAT,
        predicate=msgspec.to_builtins(manifest),
    )
    return encode_document(dsse.sign(PAYLOAD_TYPE, msgspec.json.encode(statement), key))


def open_manifest(stored: bytes, file: str) -> tuple[Manifest, dict[str, str]]:
    """The manifest and each member's SHA-256. Raises `ValueError` for what is no manifest of this format."""
    envelope = decode_document(stored, dsse.Envelope)
    if envelope.payload_type != PAYLOAD_TYPE:
        raise ValueError("it holds no in-toto statement")
    statement = decode_document(envelope.unchecked_payload(), _Statement)
    if statement.format != FORMAT:
        raise ValueError(f"its format is {statement.format!r}, not {FORMAT}; a later release may read it")
    manifest = msgspec.convert(statement.predicate, Manifest)
    if not envelope.is_signed_by(manifest.signer):
        raise AlteredError(MANIFEST, "its signature does not match it", file)
    if sorted(each.name for each in statement.subject) != sorted(MEMBERS):
        raise ValueError(f"it must name each of {', '.join(MEMBERS)} once")
    return manifest, {each.name: each.digest.sha256 for each in statement.subject}
