from decimal import Decimal
from pathlib import Path

from tenure.evidence.keys import public_pem, signing_key
from tests.client.relay import relayed, reply
from tests.report.cases import packet_of, reclaim

JOB = "submit --class burst --gpus 1 --name j --wait sleep 0.1"


def test_a_closed_period_changes_only_by_a_line_in_the_open_one(run, said, document):
    said("b", JOB)
    assert "still open" in said("b", "invoice")
    assert "Closed period 1" in said("admin", "invoice --close")
    closed = document("b", "invoice --period 1 --json")
    assert Decimal(closed["total"]) > 0
    assert "now -12.50 USD" in said("admin", "invoice b --period 1 --correct -12.50 --reason '[red]outage'")
    assert document("b", "invoice --period 1 --json") == closed
    assert "Correction to period 1: Adjustment ([red]outage) -12.50" in said("b", "invoice")
    assert "open -12.50 USD" in said("b", "invoice --list")
    run("b", "invoice --format focus --issuer Example --out bill.csv")
    assert "Adjustment,Correction" in Path("bill.csv").read_text()


def test_options_that_do_not_go_together_change_nothing(said, document):
    for line in (
        "b --close",
        "--close --period 1",
        "b --correct 1",
        "b --period 1 --reason x",
        "--list --close",
    ):
        assert "Give --" in said("admin", f"invoice {line}", 2)
    assert "Name a TENANT" in said("admin", "invoice", 2)
    assert "not an amount" in said("admin", "invoice b --period 1 --correct 1,5 --reason x", 2)
    assert len(document("b", "invoice --list --json")["invoices"]) == 1


def test_a_named_file_is_always_read_and_a_doubt_is_not_guessed_at(said, document, served):
    packet_of(reclaim(), Path())
    assert document("a", "invoice a . --json")["provenance"] == "simulated"
    assert document("a", f"invoice a --url {served.url} --json")["provenance"] == "emulated"
    assert document("a", "invoice --json")["provenance"] == "emulated"
    for line in ("invoice a", "why owner"):
        assert "Add `.` to read it, or --url" in said("a", line, 2)
    assert "with options for a server" in said("a", "invoice a . --period 1", 2)


def test_a_fetched_packet_verifies_and_extends_an_earlier_head(run, said, served):
    Path("key.pub").write_text(served.service.public_key)
    Path("old.head").write_text(run("b", "export --head --key key.pub").stdout)
    said("b", JOB)
    assert "Wrote evidence-b.zip: tenant b, 1 job" in said("b", "export")
    assert "Tenant b alone" in said("b", "verify evidence-b.zip --key key.pub --since old.head")
    assert "Wrote pool-evidence.zip: the whole pool" in said("admin", "export --key key.pub")


def test_what_another_key_signed_is_not_handed_over(said):
    Path("mine.pub").write_text(public_pem(signing_key().public_key()))
    for line in ("export --key mine.pub", "export --head --key mine.pub"):
        assert "does not verify" in said("b", line, 1)
    assert [path.name for path in Path().iterdir()] == ["mine.pub"]


def test_another_packet_than_the_one_asked_for_is_not_written(run, said, served):
    run("a", "export --out a.zip")
    swapped = reply(200, body=Path("a.zip").read_bytes())
    with relayed(served.port, lambda head: swapped if "/packet" in head else None) as relay:
        assert "not the packet that was asked for" in said("b", f"export --url {relay.url}", 1)
    assert [path.name for path in Path().iterdir()] == ["a.zip"]
