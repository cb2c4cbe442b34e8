from base64 import urlsafe_b64encode

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace
from securesystemslib.dsse import Envelope as TheirEnvelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, SSlibKey

from tenure.evidence.dsse import Envelope, sign
from tenure.evidence.keys import fingerprint

KEY = Ed25519PrivateKey.generate()
THEIR_KEY = SSlibKey.from_crypto(KEY.public_key(), keyid=fingerprint(KEY.public_key()))
TYPE = "application/vnd.in-toto+json"
PAYLOAD = "caf\N{LATIN SMALL LETTER E WITH ACUTE} ???>>>".encode()


def test_securesystemslib_accepts_our_envelope():
    theirs = TheirEnvelope.from_dict(msgspec.json.decode(msgspec.json.encode(sign(TYPE, PAYLOAD, KEY))))
    assert theirs.verify([THEIR_KEY], 1)
    assert theirs.payload == PAYLOAD
    theirs.payload += b" "
    with pytest.raises(VerificationError):
        theirs.verify([THEIR_KEY], 1)


def test_we_accept_an_envelope_from_securesystemslib():
    theirs = TheirEnvelope(PAYLOAD, TYPE, {})
    theirs.sign(CryptoSigner(KEY, THEIR_KEY))
    ours = msgspec.convert(theirs.to_dict(), Envelope)
    assert ours.is_signed_by(KEY.public_key())
    assert ours == sign(TYPE, PAYLOAD, KEY)


def test_signature_covers_payload_and_type_and_one_key():
    envelope = sign(TYPE, PAYLOAD, KEY)
    assert not replace(envelope, payload="AAAA").is_signed_by(KEY.public_key())
    assert not replace(envelope, payload_type="text/plain").is_signed_by(KEY.public_key())
    assert not replace(envelope, signatures=()).is_signed_by(KEY.public_key())
    assert not envelope.is_signed_by(Ed25519PrivateKey.generate().public_key())


def test_url_safe_base64_is_accepted():
    envelope = sign(TYPE, PAYLOAD, KEY)
    url_safe = replace(envelope, payload=urlsafe_b64encode(PAYLOAD).decode())
    assert url_safe != envelope
    assert url_safe.is_signed_by(KEY.public_key())
