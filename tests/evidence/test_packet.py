import json
import zipfile

import pytest

from tenure.accounting import account
from tenure.evidence import Packet, PacketWriter
from tenure.model.errors import InputError
from tests.evidence.editing import members_of, signed_again, zipped
from tests.evidence.history import CONTRACT, POOL, at, finish, morning, start, submit, write


def test_what_was_written_is_read_back_from_the_zip_or_its_folder(packet):
    for path in (packet, packet.parent):
        with Packet(path) as read:
            assert (read.pool, read.contract) == (POOL, CONTRACT)
            assert list(read.events()) == morning()
            assert read.statement() == account(POOL, CONTRACT, morning())
            assert read.manifest.provenance == "simulated"


def test_same_events_give_the_same_bytes_at_any_time(packet, tmp_path):
    assert write(tmp_path / "again.zip").read_bytes() == packet.read_bytes()
    assert {member.date_time for member in zipfile.ZipFile(packet).infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize("count", [2047, 2048, 2049, 6000])
def test_streams_of_any_length_survive_batching(tmp_path, count):
    opened, *_, closed = morning()
    jobs = [submit(0, f"j{number}", "guest", "burst")[0] for number in range(count - 2)]
    with Packet(write(tmp_path, [opened, *jobs, closed])) as read:
        assert list(read.events()) == [opened, *jobs, closed]


def test_names_with_line_breaks_stay_on_their_line(tmp_path):
    name = "a\nb\r\u2028\N{SNOWMAN}"
    events = [morning()[0], *submit(0, name, "guest", "burst"), *start(0, name, 1, "burst", "h1")]
    events += [*finish(5, name), morning()[-1]]
    with Packet(write(tmp_path, events)) as read:
        assert read.statement().jobs[0].spec.name == name


def test_unfinished_packet_leaves_the_old_one_and_no_draft(packet):
    before = packet.read_bytes()

    def interrupted():
        yield from morning()[:5]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(packet, interrupted())
    assert packet.read_bytes() == before
    assert list(packet.parent.iterdir()) == [packet]


def test_statement_of_other_events_is_not_signed(tmp_path):
    with PacketWriter(tmp_path, POOL, CONTRACT) as writer, pytest.raises(ValueError, match="own events"):
        writer.finish(account(POOL, CONTRACT, morning()))
    assert not list(tmp_path.iterdir())


def test_stream_that_has_not_closed_is_not_signed(tmp_path):
    with pytest.raises(ValueError, match="closed"):
        write(tmp_path, morning()[:-1])


def test_reader_refuses_an_altered_packet(packet):
    members = members_of(packet)
    members["events.jsonl"] = members["events.jsonl"].replace(b"%d" % at(55), b"%d" % at(54))
    with pytest.raises(InputError, match=r"events\.jsonl: changed since it was signed"):
        Packet(zipped(packet, members))


def test_reader_gives_no_statement_but_the_signed_one(packet):
    members = members_of(packet)
    invoices = json.loads(members["invoices.json"])
    invoices["tenants"]["guest"]["total"] = "1.00"
    zipped(packet, signed_again(members | {"invoices.json": json.dumps(invoices).encode()}))
    with Packet(packet) as read, pytest.raises(InputError, match="do not follow from its events"):
        read.statement()
