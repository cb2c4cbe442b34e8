"""The bundled comparisons show what the manual says that they do."""

import re
from pathlib import Path

import pytest

from tests.evidence.editing import members_of

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def rehearsed(tenure, tmp_path):
    def packet(scenario, name):
        result = tenure("rehearse", EXAMPLES / scenario, "--out", tmp_path / name, "--strict")
        assert result.exit_code == 0, result.output
        return tmp_path / name

    return packet


def test_reserved_hours_explain_a_bill_that_held_hours_do_not(tenure, rehearsed):
    shown = tenure("compare", *(rehearsed(f"providers/{name}.yaml", name) for name in ("spot", "reserved")))
    assert re.search(r"GPU-hours reserved +0.00 +1,344\b", shown.stdout)  # 56 GPUs for a day.


def test_provider_with_the_lowest_rate_is_not_the_cheapest_per_result(rehearsed, compared):
    names = ("spot", "reserved", "by-result")
    packets = compared(*(rehearsed(f"providers/{name}.yaml", name) for name in names))["packets"]
    assert [each["places"]["rate"] for each in packets.values()] == [1, 2, 3]
    assert [each["places"]["cost_per_accepted"] for each in packets.values()] == [2, 3, 1]
    assert {each["scorecard"]["accepted"] for each in packets.values()} == {15}


@pytest.mark.parametrize(
    ("workload", "cheaper", "obstacles"), [("shifting", "pooled", []), ("steady", None, ["overlap"])]
)
def test_pooling_wins_only_where_demand_shifts(rehearsed, compared, workload, cheaper, obstacles):
    packets = (rehearsed(f"pooling/{workload}-{pool}.yaml", pool) for pool in ("pooled", "fixed"))
    (pair,) = compared(*packets, costs=(EXAMPLES / "pooling/costs.yaml").read_text())["pairs"]
    assert len(pair["accepted"]["both"]) == 16
    assert pair["cheaper"] == cheaper
    assert [each["obstacle"] for each in pair["to_settle"]] == obstacles


def test_tenant_of_a_rehearsed_provider_learns_no_name_of_the_jobs_that_displaced_it(
    tenure, rehearsed, tmp_path
):
    whole, part = rehearsed("providers/by-result.yaml", "whole"), tmp_path / "part.zip"
    assert tenure("export", whole, "--tenant", "research", "--out", part).exit_code == 0
    assert tenure("verify", part).exit_code == 0
    assert b'"claimant":"eval-' in members_of(whole / "evidence.zip")["events.jsonl"]
    assert not re.search(rb"eval-|product|urgent", b"".join(members_of(part).values()))
