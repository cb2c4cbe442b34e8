"""Changes to a packet, as a careless or dishonest signer could make them."""

import json
import zipfile
from base64 import b64decode
from hashlib import sha256

import msgspec

from tenure.evidence import dsse
from tenure.evidence.keys import signing_key
from tenure.evidence.verify import VerificationError, open_to_verify, verify

MANIFEST = "manifest.dsse.json"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def signed_again(members, edit=lambda statement: None):
    """With fresh hashes under the operator's own key. `edit` may change the in-toto statement too."""
    envelope = json.loads(members[MANIFEST])
    statement = json.loads(b64decode(envelope["payload"]))
    for subject in statement["subject"]:
        subject["digest"]["sha256"] = sha256(members[subject["name"]]).hexdigest()
    edit(statement)
    envelope = dsse.sign(envelope["payloadType"], json.dumps(statement).encode(), signing_key())
    return members | {MANIFEST: msgspec.json.encode(envelope)}


def rows(members, name):
    return [json.loads(line) for line in members[name].splitlines()]


def with_rows(members, name, changed):
    return members | {name: msgspec.json.Encoder().encode_lines(changed)}


def failures(path, *, keys=(), since=None):
    """Each as one sentence; none if the packet verifies."""
    try:
        with open_to_verify(path) as packet:
            verify(packet, keys=keys, since=since)
    except VerificationError as error:
        return [f"{each.subject}: {each.cause}" for each in error.failures]
    return []
