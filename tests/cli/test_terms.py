import json
from pathlib import Path
from textwrap import indent

import pytest

CONTRACT = """\
classes:
  reserved:
    start: {within: 5m, late_credit: 6}
    topology: {within: host}
    preemption: never
    billing: {price: 2}
    sharing: {overflow: burst, lend_credit: 0.125}
    disposition: notice
  burst:
    start: best-effort
    topology: any
    preemption: {notice: 2m, min_run: 4m, checkpoint: operator}
    billing: {price: 1.20, restart: credited}
    sharing: {borrow: true}
  draft: {start: unstated, topology: unstated, preemption: unstated, billing: {price: unstated}}
tenants:
  alpha:
    classes: [reserved]
    max_lent: 4
    reservations: [{class: reserved, blocks: 2, gpus: 8, until: 4h}]
  beta: {max_gpus: 32, weight: 3}
"""


@pytest.fixture
def contract(tmp_path):
    (tmp_path / "contract.yaml").write_text(CONTRACT)
    return tmp_path / "contract.yaml"


def sheet(tenure, *args):
    return json.loads(tenure("terms", *args, "--json").stdout)


def test_each_clause_is_put_in_words(tenure, contract):
    reserved, burst, _ = sheet(tenure, contract)["classes"].values()
    assert reserved["reservation_window"] == "2026-01-01 00:00:00 to 2026-01-01 04:00:00"
    assert reserved["start"] == "within 5m of falling due; lateness earns 6.00 USD per GPU-hour"
    assert reserved["lending"] == "idle GPUs may be lent, for a credit of 0.125 USD per GPU-hour"
    assert reserved["lease_disposition"].endswith("the run is warned, then stopped")
    assert burst["notice"] == "2m before a preemption; never in a run's first 4m"
    assert burst["checkpoint_duty"].startswith("operator")
    assert (reserved["restart_billing"], burst["restart_billing"]) == ("billed", "credited")


def test_the_terminal_has_dispositions_caps_and_the_rule_on_falling_due(tenure, contract):
    text = " ".join(tenure("terms", contract).stdout.split())
    assert "Lease disposition notice:" in text
    assert "alpha reserved no cap no cap 4 1" in text
    assert "beta reserved, burst, draft 32 no cap no cap 3" in text
    assert "may fall due up to one start.within later" in text
    assert "4 clauses are unstated" in text


def test_a_draft_shows_unstated_and_invents_nothing(tenure, contract):
    draft = sheet(tenure, contract)["classes"]["draft"]
    clauses = ("start", "topology", "notice", "checkpoint_duty", "price", "restart_billing")
    assert {draft[clause] for clause in clauses} == {"unstated"}


@pytest.mark.parametrize(("handover", "limited"), [("1m", False), ("61s", True)])
def test_the_pools_handover_decides_whether_a_class_can_borrow(tenure, tmp_path, handover, limited):
    pool = f"pool: {{handover: {handover}, hosts: [{{name: h1, gpus: 8, model: H100}}]}}\n"
    (tmp_path / "scenario.yaml").write_text(f"{pool}contract:\n{indent(CONTRACT, '  ')}")
    assert (
        "only where the job's limit" in sheet(tenure, tmp_path)["classes"]["burst"]["borrowing"]
    ) == limited


def test_a_tenants_page_has_its_classes_and_overflow_and_no_other_tenant(tenure, contract, tmp_path):
    page = tmp_path / "terms.html"
    assert list(sheet(tenure, contract, "--tenant", "alpha", "--out", page)["classes"]) == [
        "reserved",
        "burst",
    ]
    assert "For alpha: name, signature, date" in page.read_text()
    assert "beta" not in page.read_text()


def test_a_misspelt_tenant_gets_a_suggestion(tenure, contract):
    result = tenure("terms", contract, "--tenant", "alpah")
    assert result.exit_code == 2
    assert "alpha" in result.stderr


def test_a_folder_of_drafts_gives_its_contract(tenure, tmp_path):
    (tmp_path / "contract.yaml").write_text(CONTRACT)
    assert "alpha-1" in tenure("terms", tmp_path).stdout


def test_a_packet_gives_the_terms_of_the_scenario_that_made_it(tenure, tmp_path):
    scenario = Path(__file__).parents[2] / "examples/contested-gpu.yaml"
    assert tenure("rehearse", scenario, "--out", tmp_path).exit_code == 0
    assert sheet(tenure, tmp_path) == sheet(tenure, tmp_path / "evidence.zip") == sheet(tenure, scenario)


def test_a_folder_with_no_terms_says_what_it_lacks(tenure, tmp_path):
    assert "has no scenario.yaml, contract.yaml or evidence.zip" in tenure("terms", tmp_path).stderr


def test_a_page_never_replaces_the_contract(tenure, contract):
    assert tenure("terms", contract, "--out", contract).exit_code == 2
    assert contract.read_text() == CONTRACT
