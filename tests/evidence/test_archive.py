"""What cannot be read exits 2, quickly and with its cause."""

import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tenure.evidence.archive import MIB
from tests.evidence.editing import MANIFEST, failures, members_of, signed_again, zipped


@pytest.fixture
def refusal(tenure):
    def of(path):
        result = tenure("verify", path)
        assert (result.exit_code, result.stdout) == (2, "")
        assert str(path) in result.stderr
        return result.stderr

    return of


def test_missing_packet(refusal, tmp_path):
    assert "no packet here" in refusal(tmp_path)
    assert "no packet here" in refusal(tmp_path / "absent.zip")


@pytest.mark.parametrize("kept", [slice(0), slice(900), slice(-10), slice(900, None)])
def test_download_that_was_cut_short(refusal, packet, kept):
    packet.write_bytes(packet.read_bytes()[kept])
    assert refusal(packet)


def test_zip_of_something_else(refusal, tmp_path):
    assert "not a packet" in refusal(zipped(tmp_path / "photos.zip", {"cat.jpg": b"..."}))


@pytest.mark.parametrize(
    ("folder", "litter"),
    [
        ("evidence/", ["evidence/"]),
        ("evidence\\", []),
        ("", ["__MACOSX/", "__MACOSX/._head.txt"]),
        ("evidence/", ["evidence/", "evidence/.DS_Store", "__MACOSX/evidence/._head.txt"]),
    ],
    ids=["explorer", "powershell", "finder, the files", "finder, the folder"],
)
def test_packet_that_was_zipped_again_verifies_and_hides_no_member(packet, folder, litter):
    members = {folder + name: content for name, content in members_of(packet).items()}
    members |= dict.fromkeys(litter, b"")
    assert failures(zipped(packet, members)) == []
    extra = members | {f"{folder}bill.pdf": b""}
    assert failures(zipped(packet, extra)) == ["'bill.pdf': this member was not signed"]


def test_packet_that_was_unzipped_is_checked_like_the_zip(packet, tmp_path):
    folder = tmp_path / "unzipped"
    with zipfile.ZipFile(packet) as archive:
        archive.extractall(folder)
    (folder / ".DS_Store").touch()
    assert failures(folder) == []
    (folder / "invoices.json").write_text("{}")
    assert failures(folder) == ["invoices.json: changed since it was signed"]
    (folder / "invoices.json").unlink()
    assert failures(folder) == ["invoices.json: this member was signed, and is missing"]


def test_zip_that_holds_a_packet_says_so(refusal, packet, tmp_path):
    outer = zipped(tmp_path / "mail.zip", {"evidence.zip": packet.read_bytes(), "key.pub": b""})
    assert "it holds 'evidence.zip'. Unzip it first" in refusal(outer)


def test_archive_that_expands_too_far(refusal, packet):
    zipped(packet, members_of(packet) | {"events.jsonl": bytes(64 * MIB)})
    assert "expands to 64 MiB" in refusal(packet)


@pytest.mark.parametrize(("count", "cause"), [(100, "the limit is 64"), (25_000, "directory is too long")])
def test_too_many_members(refusal, packet, count, cause):
    assert cause in refusal(zipped(packet, {f"member-{number}": b"" for number in range(count)}))


def test_endless_line(refusal, packet):
    zipped(packet, signed_again(members_of(packet) | {"events.jsonl": b" " * (17 * MIB)}))
    assert "a line of events.jsonl is over the limit" in refusal(packet)


def test_two_members_of_one_name(refusal, packet):
    with zipfile.ZipFile(packet, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("invoices.json", b"{}")
    assert "two members have one name" in refusal(packet)


def test_other_compression(refusal, packet):
    with zipfile.ZipFile(packet, "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("more", b"")
    assert "other than deflate" in refusal(packet)


@pytest.mark.parametrize("content", [b"", b"[]", b"[" * 100_000, b"\xff", b'{"payload": "", "payload": ""}'])
def test_manifest_that_is_none(refusal, packet, content):
    assert "cannot be read" in refusal(zipped(packet, members_of(packet) | {MANIFEST: content}))


def test_later_format_is_named(refusal, packet):
    later = signed_again(
        members_of(packet), lambda signed: signed.update(predicateType="urn:tenure:packet:v2")
    )
    assert "a later release may read it" in refusal(zipped(packet, later))


@pytest.mark.parametrize("price", [b"NaN", b"1e999999999", b"-2"])
def test_price_that_is_no_amount(refusal, packet, price):
    members = members_of(packet)
    members["contract.json"] = members["contract.json"].replace(b"2.00", price)
    assert "no amount" in refusal(zipped(packet, signed_again(members)))


def test_member_with_a_path_is_reported_and_never_written(tenure, packet, tmp_path, monkeypatch):
    (tmp_path / "inside").mkdir()
    monkeypatch.chdir(tmp_path / "inside")
    result = tenure("verify", zipped(packet, members_of(packet) | {"../extra": b"x"}))
    assert result.exit_code == 1
    assert "'../extra': this member was not signed" in result.stdout
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["evidence.zip", "inside"]


@settings(max_examples=200, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_damaged_byte_never_passes_for_other_content(tenure, packet, data):
    content = bytearray(packet.read_bytes())
    directory = st.integers(len(content) - 600, len(content) - 1)
    content[data.draw(st.integers(0, len(content) - 1) | directory)] ^= data.draw(st.integers(1, 255))
    damaged = packet.with_name("damaged.zip")
    damaged.write_bytes(content)
    if tenure("verify", damaged).exit_code not in (1, 2):
        assert members_of(damaged) == members_of(packet)
