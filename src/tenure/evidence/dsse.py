"""Dead Simple Signing Envelopes, version 1."""

from base64 import b64decode, b64encode

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from tenure.evidence.keys import fingerprint, is_signature


class Signature(Struct, frozen=True, kw_only=True):
    keyid: str = ""
    """A hint, which the signature does not cover."""
    sig: str


class Envelope(Struct, frozen=True, kw_only=True, rename="camel"):
    payload_type: str
    payload: str
    signatures: tuple[Signature, ...]

    def unchecked_payload(self) -> bytes:
        return _from_base64(self.payload)

    def is_signed_by(self, key: Ed25519PublicKey) -> bool:
        message = _pre_authentication_encoding(self.payload_type, self.unchecked_payload())
        return any(is_signature(key, _from_base64(each.sig), message) for each in self.signatures)


def sign(payload_type: str, payload: bytes, key: Ed25519PrivateKey) -> Envelope:
    signed = key.sign(_pre_authentication_encoding(payload_type, payload))
    signature = Signature(keyid=fingerprint(key.public_key()), sig=b64encode(signed).decode())
    return Envelope(payload_type=payload_type, payload=b64encode(payload).decode(), signatures=(signature,))


def _pre_authentication_encoding(payload_type: str, payload: bytes) -> bytes:
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _from_base64(text: str) -> bytes:
    """The protocol has verifiers accept both alphabets."""
    return b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
