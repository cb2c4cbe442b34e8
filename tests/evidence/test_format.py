"""The stored format, as the manual describes it."""

import json
import zipfile
from base64 import b64decode, b64encode
from collections import Counter
from fractions import Fraction
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tests.released.fixtures import FORMAT_1


def merkle_root(leaves):
    if len(leaves) == 1:
        return sha256(b"\x00" + leaves[0]).digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\x01" + merkle_root(leaves[:split]) + merkle_root(leaves[split:])).digest()


@pytest.fixture(params=["fresh", "packet.zip", "tenant-packet.zip", "fabric-packet.zip"])
def members(request, packet):
    with zipfile.ZipFile(packet if request.param == "fresh" else FORMAT_1 / request.param) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def signed(members):
    """The in-toto statement and its signer, once the envelope is checked."""
    envelope = json.loads(members.pop("manifest.dsse.json"))
    payload = b64decode(envelope["payload"])
    statement = json.loads(payload)
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(statement["predicate"]["key"]))
    message = b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)
    key.verify(b64decode(envelope["signatures"][0]["sig"]), message)
    return statement, key


def test_manifest_names_every_member_and_the_events_root(members, signed):
    statement, _ = signed
    subjects = {each["name"]: each["digest"]["sha256"] for each in statement["subject"]}
    assert subjects == {name: sha256(content).hexdigest() for name, content in members.items()}
    events, predicate = members["events.jsonl"].splitlines(), statement["predicate"]
    assert (predicate["events"], predicate["root"]) == (len(events), merkle_root(events).hex())
    assert predicate["provenance"] == json.loads(events[0])["provenance"]


def test_head_is_a_c2sp_checkpoint_short_of_the_close(members, signed):
    _, key = signed
    events = members["events.jsonl"].splitlines()
    origin, closed = f"tenure/{sha256(events[0]).hexdigest()[:16]}", json.loads(events.pop())["at"]
    while json.loads(events[-1])["type"] == "job_waiting":
        events.pop()
    pool, contract = (sha256(members[name]).hexdigest() for name in ("pool.json", "contract.json"))
    root = b64encode(merkle_root(events)).decode()
    text = f"{origin}\n{len(events)}\n{root}\nclosed {closed}\npool {pool}\ncontract {contract}\n"
    before, _, encoded = members["head.txt"].decode().rpartition(" ")
    assert before == f"{text}\n\N{EM DASH} {origin}"
    signature = b64decode(encoded)
    assert signature[:4] == sha256(origin.encode() + b"\n\x01" + key.public_bytes_raw()).digest()[:4]
    key.verify(signature[4:], text.encode())


def test_lines_add_up_to_the_totals(members):
    sums = Counter()
    for line in map(json.loads, members["invoice-lines.jsonl"].splitlines()):
        sign = -1 if line["category"] == "credit" else 1
        assert (
            Fraction(line["amount"]) == sign * Fraction(line["gpu_ms"]) * Fraction(line["rate"]) / 3_600_000
        )
        sums[line["tenant"]] += Fraction(line["amount"])
    totals = json.loads(members["invoices.json"])["tenants"]
    assert {name: round(sums[name], 2) for name in sums} == {
        name: Fraction(totals[name]["total"]) for name in totals
    }
