import json
from base64 import b64decode
from fractions import Fraction

import pytest
from msgspec.structs import replace

from tenure.evidence import Packet
from tenure.model import events as ev
from tenure.model.pool import Host
from tests.evidence.editing import failures, members_of, rows, signed_again, with_rows, zipped
from tests.evidence.history import CONTRACT, POOL, at, finish, morning, start, submit, write
from tests.rehearsal import scenes

LINES = "invoice-lines.jsonl"


@pytest.fixture
def export(tenure):
    def part(packet, tenant):
        out = packet.with_name(f"{packet.stem}-{tenant}.zip")
        result = tenure("export", packet, "--tenant", tenant, "--out", out)
        assert result.exit_code == 0, result.output
        return out

    return part


def statement_of(path):
    with Packet(path) as packet:
        return packet.statement()


@pytest.mark.parametrize("tenant", CONTRACT.tenants)
def test_part_verifies_alone_with_the_same_total_and_score(export, packet, tenant):
    part, whole = export(packet, tenant), statement_of(packet)
    assert not failures(part)
    assert statement_of(part).scorecard.tenants == {tenant: whole.scorecard.tenants[tenant]}


@pytest.mark.parametrize(
    ("tenant", "secrets"),
    [
        ("guest", ["rival", "owner", "train", "reserved", "0.77", "0.987", "21 GPUs"]),
        ("owner", ["rival", "guest", "sweep", "render", "burst", "h2", "0.77", "0.987"]),
    ],
)
def test_part_names_nothing_of_the_others(export, packet, tenant, secrets):
    def told(path):
        members = members_of(path)
        # Two letters can turn up by chance in a signature.
        members["manifest.dsse.json"] = b64decode(json.loads(members["manifest.dsse.json"])["payload"])
        members["head.txt"] = b""
        return [secret for secret in secrets if secret.encode() in b"".join(members.values())]

    assert told(packet) == secrets
    assert told(export(packet, tenant)) == []


def test_part_is_the_same_whatever_the_others_did_and_however_large_the_pool(export, packet, tmp_path):
    """So no number, gap or count in it tells of them."""
    larger = replace(POOL, hosts=(*POOL.hosts, Host(name="h9", gpus=8, model="H100")))
    busier = write(tmp_path / "busier.zip", morning(rival_jobs=4), pool=larger)
    assert export(busier, "guest").read_bytes() == export(packet, "guest").read_bytes()


def test_part_shows_no_contention_in_a_pool_that_it_does_not_hold(export, packet):
    assert json.loads(members_of(export(packet, "guest"))["scorecard.json"])["contention"] is None


def test_part_says_that_it_cannot_support_the_lending_credit(tenure, export, packet):
    lent = next(line for line in rows(members_of(packet), LINES) if line["kind"] == "lent")
    document = json.loads(tenure("verify", export(packet, "owner"), "--json").stdout)
    assert document["unsupported_lines"] == [
        {"kind": "lent", "reservation": "owner-1", "amount": lent["amount"]}
    ]
    assert any("lending credit" in each for each in document["not_established"])
    assert json.loads(tenure("verify", packet, "--json").stdout)["unsupported_lines"] == []


def test_lending_credit_does_not_say_when_others_borrowed(export, packet):
    lent = next(line for line in rows(members_of(export(packet, "owner")), LINES) if line["kind"] == "lent")
    assert (lent["start"], lent["end"], lent["events"]) == (at(0), at(120), [])


@pytest.mark.parametrize(
    "change",
    [
        {"rate": "0.01"},
        {"amount": "0"},
        {"gpu_ms": "1"},
        {"gpu_ms": "-1"},
        {"reservation": "x"},
        {"job": "x"},
    ],
)
def test_stated_lending_credit_must_still_add_up(export, packet, change):
    part = export(packet, "owner")
    members = members_of(part)
    lines = [line | change if line["kind"] == "lent" else line for line in rows(members, LINES)]
    assert failures(zipped(part, signed_again(with_rows(members, LINES, lines))))


def test_later_part_extends_an_earlier_one(tenure, export, packet, tmp_path):
    earlier = export(write(tmp_path / "earlier.zip", morning(until=35)), "guest")
    assert tenure("verify", export(packet, "guest"), "--since", earlier).exit_code == 0
    assert tenure("verify", earlier, "--since", export(packet, "guest")).exit_code == 1


def test_block_keeps_its_size_from_a_lean_host_that_the_tenant_never_saw(export, tmp_path):
    """The job needs more CPUs than a block has on that host, so it was not covered and is not late."""
    h1, h2, _ = POOL.hosts
    hosts = (replace(h1, millicpus=64_000), replace(h2, name="rival-lean", millicpus=8_000))
    events = [*submit(0, "big", "owner", "reserved", millicpus=32_000), *start(30, "big", 1, "burst", "h1")]
    events = [morning()[0], *events, *finish(40, "big"), ev.Closed(at(40))]
    part = export(write(tmp_path, events, pool=replace(POOL, hosts=hosts, fabrics=())), "owner")
    assert statement_of(part).scorecard.start_promises.made == 0
    assert b"rival" not in members_of(part)["pool.json"]


def test_slice_keeps_its_weight_from_a_host_that_the_tenant_never_saw(export, tmp_path):
    a30 = Host(name="rival-a30", gpus=1, model="A30", mig=(("1g.6gb",),))
    events = [morning()[0], *submit(0, "small", "rival", "rival-rate", 1, slice="1g.6gb"), ev.Closed(at(65))]
    part = export(write(tmp_path, events, pool=replace(POOL, hosts=(*POOL.hosts, a30))), "rival")
    assert statement_of(part).invoices[0].credits == Fraction("0.77") / 4


def test_packet_that_does_not_verify_is_not_exported(tenure, packet, tmp_path):
    members = members_of(packet)
    zipped(packet, signed_again(with_rows(members, LINES, rows(members, LINES)[1:])))
    assert tenure("export", packet, "--tenant", "guest", "--out", tmp_path / "part").exit_code == 1
    assert list(tmp_path.iterdir()) == [packet]


def test_unknown_tenant_gets_a_suggestion(tenure, packet):
    result = tenure("export", packet, "--tenant", "gest")
    assert result.exit_code == 2
    assert "Did you mean 'guest'?" in result.stderr


def test_whole_packet_is_never_replaced_by_a_part(tenure, packet):
    before = packet.read_bytes()
    assert tenure("export", packet, "--tenant", "guest", "--out", packet.parent).exit_code == 2
    assert packet.read_bytes() == before


def test_default_file_is_in_this_folder_whatever_the_tenants_name(tenure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tenants = CONTRACT.tenants | {"../up": replace(CONTRACT.tenants["guest"], name="../up")}
    write(tmp_path, contract=replace(CONTRACT, tenants=tenants))
    written = json.loads(tenure("export", ".", "--tenant", "../up", "--json").stdout)["packet"]
    assert written == "evidence-..%2Fup.zip"
    assert not failures(tmp_path / written)


def test_waiting_job_learns_neither_who_is_in_its_way_nor_for_how_long(tenure, export, tmp_path):
    jobs = """
        secret-1 b burst limit: 3h, runtime: 3h
        secret-2 b burst limit: 3h, runtime: 3h
        mine a burst at: 10m
    """
    (tmp_path / "busy.yaml").write_text(scenes.text(jobs, top="end: 30m"))
    told = json.loads(tenure("rehearse", tmp_path / "busy.yaml", "--out", tmp_path, "--json").stdout)
    mine = told["jobs"][-1]
    assert "secret-1" in mine["refusal"]["found"]
    assert mine["estimated_start"] == "2026-01-01T03:00:00Z"

    part = export(tmp_path / "evidence.zip", "a")
    assert [word for word in (b"secret", b"estimate") if word in b"".join(members_of(part).values())] == []
    story = tenure("why", "mine", part).stdout
    assert ("Because" in story, "(withheld)" in story) == (True, False)
