import re
from datetime import datetime, timedelta
from pathlib import Path

RESERVED = "--class reserved --gpus 2"


def test_a_quote_comes_from_the_server_when_no_scenario_is_named(said, document):
    quote = said("a", f"quote job {RESERVED} --limit 1h")
    assert "Offered, under reservation a-1" in quote
    assert "Emulated" in quote
    assert "Simulated" not in quote
    assert document("b", "quote job --class burst --gpus 1 --runtime 1s --json")["cost"]["best"] == "1.00"
    assert "Not offered: too few GPUs" in said("b", f"quote reservation {RESERVED} --blocks 2", 1)
    assert "--at needs a SCENARIO" in said("a", f"quote job {RESERVED} --at 1h", 2)


def test_a_reservation_is_quoted_made_and_listed(said, document):
    assert "No reservations." in said("b", "reserve")
    made = said("b", f"reserve {RESERVED} --name night --from 2h --until 6h")
    assert "Cost at best 16.00 USD" in made
    assert "Reserved night" in made
    (held,) = document("b", "reserve --json")["reservations"]
    assert datetime.fromisoformat(held["until"]) - datetime.fromisoformat(held["from"]) == timedelta(hours=4)
    assert re.search("a/a-1 .* b/night ", said("admin", "reserve"))
    assert "earliest window" in said("b", f"reserve {RESERVED} --from 3h --until 4h", 1)
    assert "in the past" in said("b", f"reserve {RESERVED} --from 2020-01-01", 2)
    assert "both --class and --gpus" in said("b", "reserve --until 1h", 2)


def test_a_reservation_that_is_repeated_under_its_key_is_made_once(said, document):
    line = f"reserve {RESERVED} --from 2100-01-01 --until 2100-01-02 --idempotency-key"
    assert document("b", f"{line} k --json") == document("b", f"{line} k --json")
    assert "Not reserved" in said("b", f"{line} other", 1)
    assert len(document("b", "reserve --json")["reservations"]) == 1


def test_the_terms_shown_can_be_edited_and_applied(run, said, document):
    shown = run("admin", "apply --show").stdout
    Path("terms.yaml").write_text(shown)
    assert "Nothing differs" in said("admin", "apply terms.yaml")
    revision = document("admin", "apply --show --json")["revision"]
    Path("terms.yaml").write_text(shown.replace("price: 3600", "price: 5"))
    assert "{price: 3600} -> {price: 5}" in said("admin", "apply terms.yaml --dry-run")
    assert run("admin", "apply --show").stdout == shown
    assert "Applied 1 change." in said("admin", f"apply terms.yaml --revision {revision}")
    assert "price: 5" in run("b", "apply --show").stdout
    Path("terms.yaml").write_text(shown)
    assert "revision" in said("admin", f"apply terms.yaml --revision {revision}", 1)


def test_ending_a_reservation_needs_its_tenants_agreement(run, said):
    shown = run("admin", "apply --show").stdout
    Path("terms.yaml").write_text(shown.partition("  tenants:")[0] + "  tenants: {a: {}, b: {}}\n")
    assert "stay sold: a-1" in said("admin", "apply terms.yaml")
    Path("other.yaml").write_text(shown.replace("price: 2}", "price: 9}"))
    assert "Reservation a-1 was sold under it" in said("admin", "apply other.yaml", 1)
    assert "Applied" in said("admin", "apply terms.yaml --agreed a-1")


def test_a_mistake_in_the_file_is_given_with_its_line(said):
    Path("pool.yaml").write_text("hosts:\n  - {name: h1, gpus: many}\n")
    assert said("admin", "apply pool.yaml", 2).startswith("pool.yaml:2:")
