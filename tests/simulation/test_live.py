"""The guarantee and the bills, while terms change and periods close. A failing test's name gives its seed."""

import os
from collections import Counter
from contextlib import closing

import pytest

from tenure.evidence import Packet
from tenure.evidence.export import export_tenant
from tenure.evidence.verify import verify
from tenure.ledger import Ledger
from tenure.service import bills
from tenure.service.evidence import Evidence, extent
from tests.simulation.live import KEY, LiveWorld
from tests.simulation.scenarios import sound_scenario

# 403 leaves a run's reservation no eligible host. In 543 and 752 a claimant ends before its notice is due.
SEEDS = sorted({*range(int(os.environ.get("TENURE_LIVE_SEEDS", "40"))), 403, 543, 752})


@pytest.mark.parametrize("seed", SEEDS)
def test_what_apply_lets_through_breaks_no_promise_and_the_periods_add_up(seed, tmp_path, monkeypatch):
    with closing(Ledger.open(tmp_path / "ledger.db")) as ledger:
        world = LiveWorld(sound_scenario(seed, fabric=False), ledger, seed, monkeypatch, restarts=seed % 2)
        world.run()
        records, evidence = world.leader.records, Evidence(ledger, KEY)
        evidence.export(extent(world.leader, None), tmp_path / "whole.zip")
        with Packet(tmp_path / "whole.zip") as whole:
            verify(whole, keys=[KEY.public_key()])
            statement = whole.statement()
            assert world.restarts or statement.broken == ()
            for invoice in statement.invoices:
                periods = range(1, len(records.closed) + 2)
                billed = [bills.complete(ledger, bills.draft(records, invoice.tenant, n)) for n in periods]
                assert by_kind(line for each in billed for line in each.lines) == by_kind(invoice.lines)
                assert all(abs(float(each.total) - (each.charges - each.credits)) < 0.0051 for each in billed)
                assert_alike(whole, invoice, evidence, world, tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_a_clusters_nodes_do_no_run_is_misplaced_and_the_packet_verifies(
    seed, tmp_path, monkeypatch
):
    with closing(Ledger.open(tmp_path / "ledger.db")) as ledger:
        scenario = sound_scenario(seed, fabric=False)
        world = LiveWorld(scenario, ledger, seed, monkeypatch, restarts=seed % 2, in_a_cluster=True)
        world.run()
        Evidence(ledger, KEY).export(extent(world.leader, None), tmp_path / "whole.zip")
        with Packet(tmp_path / "whole.zip") as whole:
            statement = verify(whole, keys=[KEY.public_key()]).statement
        assert [each for each in statement.broken if each.promise == "topology"] == []


def by_kind(lines):
    totals = Counter()
    for line in lines:
        totals[line.job, line.category, line.kind, line.reservation, "time"] += line.gpu_ms
        totals[line.job, line.category, line.kind, line.reservation, "money"] += line.amount
    return {key: total for key, total in totals.items() if total}


def assert_alike(whole, invoice, evidence, world, folder):
    """The server's packet for a tenant is the one that can be cut from the whole, and tells of no other."""
    evidence.export(extent(world.leader, invoice.tenant), folder / "served.zip")
    export_tenant(whole, invoice.tenant, folder / "cut.zip")
    with Packet(folder / "served.zip") as served, Packet(folder / "cut.zip") as cut:
        assert verify(served, keys=[KEY.public_key()]).statement.invoices[0].total == invoice.total
        assert served.manifest.root == cut.manifest.root
        told = b"".join(served.lines("events.jsonl")).decode()
        for other in whole.contract.tenants.keys() - {invoice.tenant}:
            assert f'"{other}"' not in told
            assert f'"{other}/' not in told


def test_the_amendments_are_not_all_refused(tmp_path, monkeypatch):
    applied = 0
    for seed in range(4):
        with closing(Ledger.open(tmp_path / f"{seed}.db")) as ledger:
            world = LiveWorld(sound_scenario(seed, fabric=False), ledger, seed, monkeypatch, restarts=False)
            world.run()
            applied += world.amendments
    assert applied >= 8
