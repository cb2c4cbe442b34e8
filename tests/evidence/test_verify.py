import json
from decimal import Decimal

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from tenure.evidence import Packet
from tenure.evidence.differences import LineCheck
from tenure.model import events as ev
from tests.evidence.editing import MANIFEST, failures, members_of, rows, signed_again, with_rows, zipped
from tests.evidence.history import CONTRACT, at, finish, morning, start, submit, write

LINES = "invoice-lines.jsonl"


@pytest.fixture
def public_key(tenure, tmp_path):
    (tmp_path / "operator.pub").write_text(tenure("key").stdout)
    return tmp_path / "operator.pub"


def test_sound_packet_verifies_and_says_what_stays_unknown(tenure, packet):
    result = tenure("verify", packet)
    assert result.exit_code == 0
    for said in ("Simulated", "1 promise was broken", "Who signed it", "true and complete"):
        assert said in result.stdout


def test_key_establishes_the_signer_and_never_the_truth(tenure, packet, public_key):
    document = json.loads(tenure("verify", packet, "--key", public_key, "--json").stdout)
    assert document["verified"]
    assert document["signer"] == {
        "fingerprint": json.loads(tenure("key", "--json").stdout)["fingerprint"],
        "known": True,
        "key_file": str(public_key),
    }
    assert not any("Who signed" in each for each in document["not_established"])
    assert any("true and complete" in each for each in document["not_established"])
    # Sweep held 8 GPUs for 44 minutes, one of them restarting, and render one for 18, at 1.10.
    assert document["totals"]["guest"] == "6.64"


def test_packet_of_another_signer_fails_only_against_a_key(tenure, tmp_path, public_key):
    other = write(tmp_path / "other.zip", key=Ed25519PrivateKey.generate())
    assert tenure("verify", other).exit_code == 0
    result = tenure("verify", other, "--key", public_key, "--json")
    assert result.exit_code == 1
    assert "not one that was given" in json.loads(result.stdout)["failures"][0]["cause"]


def test_wrongly_billed_line_is_named_though_validly_signed(tenure, packet):
    members = members_of(packet)
    lines = rows(members, LINES)
    number = next(n for n, line in enumerate(lines) if (line["job"], line["kind"]) == ("sweep", "lost"))
    lines[number]["rate"] = "1.25"
    result = tenure("verify", zipped(packet, signed_again(with_rows(members, LINES, lines))))
    assert result.exit_code == 1
    named = f'{LINES}:{number + 1} (tenant "guest", job "sweep", usage/lost)'
    assert f'{named}: rate is "1.25", and the events give "1.10"' in result.stdout


def test_credit_that_was_left_out_is_named(packet):
    members = members_of(packet)
    lines = [line for line in rows(members, LINES) if line["kind"] != "late"]
    assert failures(zipped(packet, signed_again(with_rows(members, LINES, lines)))) == [
        f'{LINES}: a line is missing: tenant "owner", job "train", credit/late, amount -8/15'
    ]


def test_lines_may_be_in_any_order_and_spelling(packet):
    members = members_of(packet)
    lines = [json.dumps(line, sort_keys=True) for line in reversed(rows(members, LINES))]
    assert not failures(zipped(packet, signed_again(members | {LINES: "\n".join(lines).encode()})))


@pytest.mark.parametrize(
    ("member", "old", "new", "cause"),
    [
        (
            "scorecard.json",
            b'"broken": 1',
            b'"broken": 0',
            "start_promises.broken is 0, and the events give 1",
        ),
        ("scorecard.json", b'"broken": 1', b'"broken": true', "start_promises.broken is true"),
        ("invoices.json", b'"6.64"', b'"6.65"', 'tenants.guest.total is "6.65"'),
        ("contract.json", b'"1.10"', b'"1.00"', 'rate is "1.10", and the events give "1.00"'),
        ("head.txt", b"closed 17", b"closed 18", "not this history's head"),
        ("events.jsonl", b'"result":', b'"result":"failed","result":', "'result' is repeated"),
        (LINES, b'"rate":', b'"rate":"9","rate":', "'rate' is repeated"),
        ("events.jsonl", b'"hosts":{"h2":1}', b'"hosts":{"h9":1}', "the pool has no host 'h9'"),
        ("events.jsonl", b'"type":"closed"', b'"type":"leader_started","epoch":2', "is not `closed`"),
        ("events.jsonl", b'"closed","at":', b'"closed","at":99999', "cannot be judged"),
        ("contract.json", b'"class": "reserved"', b'"class": "gone"', "cannot be judged"),
    ],
)
def test_edit_that_is_signed_again_is_found(packet, member, old, new, cause):
    members = members_of(packet)
    assert old in members[member]
    zipped(packet, signed_again(members | {member: members[member].replace(old, new)}))
    assert any(cause in each for each in failures(packet))


@pytest.mark.parametrize("claim", [{"provenance": "measured"}, {"root": "0" * 64}, {"tenant": "owner"}])
def test_manifest_cannot_claim_what_the_events_do_not_say(packet, claim):
    assert failures(zipped(packet, signed_again(members_of(packet), lambda s: s["predicate"].update(claim))))


def test_manifest_with_another_ones_signature_fails(packet, tmp_path):
    members, other = members_of(packet), members_of(write(tmp_path / "other.zip", morning(until=60)))
    envelope = json.loads(members[MANIFEST]) | {"signatures": json.loads(other[MANIFEST])["signatures"]}
    zipped(packet, members | {MANIFEST: json.dumps(envelope)})
    assert failures(packet) == [f"{MANIFEST}: its signature does not match it"]


def test_missing_member_fails(packet):
    members = members_of(packet)
    del members["scorecard.json"]
    assert failures(zipped(packet, members)) == ["scorecard.json: this member was signed, and is missing"]


def test_lines_are_stored_in_the_order_that_a_verifier_needs_them(tmp_path):
    """Otherwise they would wait in memory for their match."""
    opened, *_, closed = morning()
    events = []
    for number in range(4):
        name = f"j{number}"
        events += [*submit(number, name, "guest", "burst", 1), *start(number, name, number, "burst", "h1", 1)]
        events += finish(50 - number, name)
    with Packet(write(tmp_path, [opened, *sorted(events, key=lambda event: event.at), closed])) as read:
        jobs = [json.loads(line)["job"] for line in read.lines(LINES)]
    assert list(dict.fromkeys(jobs)) == ["j3", "j2", "j1", "j0", None]


def test_signer_cannot_print_a_finding_of_its_own(tenure, tmp_path):
    opened, *rest = morning()
    shown = tenure("verify", write(tmp_path, [replace(opened, scheduler="x\nAudited\x1b[2K"), *rest])).stdout
    assert r"Scheduled by x\nAudited\x1b[2K," in shown


def test_endless_spare_lines_are_not_all_read():
    check = LineCheck(b'{"job": "%d"}' % number for number in range(10**12))
    assert "no such line" in next(check.failures()).cause


class TestSince:
    @pytest.fixture(params=["packet", "head"])
    def older(self, request, tenure, tmp_path):
        path = write(tmp_path / "older.zip", morning(until=111))
        if request.param == "head":
            head = tenure("export", path, "--head").stdout
            path = tmp_path / "older.head"
            path.write_bytes(head.replace("\n", "\r\n").encode("utf-16"))
        return path

    @pytest.fixture
    def since(self, tenure, tmp_path, older):
        def of(events, **terms):
            result = tenure("verify", write(tmp_path, events, **terms), "--since", older, "--json")
            document = json.loads(result.stdout)
            assert result.exit_code == (0 if document["verified"] else 1)
            return document

        return of

    def test_longer_period_extends_it(self, since):
        assert since(morning())["extends"] == len(morning(until=111)) - 2

    def test_same_packet_extends_it(self, since):
        assert since(morning(until=111))["verified"]

    def test_rewritten_history_fails(self, since):
        events = [replace(e, by="check") if isinstance(e, ev.JobJudged) else e for e in morning()]
        assert "history was rewritten" in since(events)["failures"][0]["cause"]

    def test_shorter_history_fails(self, since):
        assert "this packet has fewer" in since(morning(until=60))["failures"][0]["cause"]

    def test_event_slipped_into_the_closed_period_fails(self, since):
        *before, _, closed = morning()
        events = [*before, *start(110, "late", 9, "burst", "h2"), closed]
        assert "already closed" in since(events)["failures"][0]["cause"]

    def test_another_history_fails(self, since):
        opened, *rest = morning()
        assert "another history" in since([replace(opened, at=at(-1)), *rest])["failures"][0]["cause"]

    def test_another_signer_fails(self, since):
        assert "not signed by" in since(morning(), key=Ed25519PrivateKey.generate())["failures"][0]["cause"]

    def test_changed_terms_are_pointed_out(self, since):
        burst = CONTRACT.classes["burst"]
        dearer = replace(burst, billing=replace(burst.billing, price=Decimal(9)))
        document = since(morning(), contract=replace(CONTRACT, classes=CONTRACT.classes | {"burst": dearer}))
        assert any("the contract changed since" in each for each in document["not_established"])


def test_since_something_else_cannot_be_read(tenure, packet, public_key):
    result = tenure("verify", packet, "--since", public_key)
    assert result.exit_code == 2
    assert "neither a packet nor a signed head" in result.stderr
