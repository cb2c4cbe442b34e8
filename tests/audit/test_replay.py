import json

import pytest

from tenure.formats.scenario import load_scenario
from tenure.model.time import SECOND
from tests.audit.histories import CONTRACT, EPOCH, row

ROWS = [
    row(1, "PREEMPTED", 0, 10, 110, eligible=5),
    row(1, "COMPLETED", 115, 300, 400),
    row(2, "FAILED", 50, 110, 150, account="a", qos="reserved", gpus=16, nodes="n[1-2]"),
    row(3, "PENDING", 60, None, None),
]


def test_a_history_becomes_a_scenario_that_holds_the_same_work(tenure, files, tmp_path):
    result = tenure("import", "slurm", *files(ROWS), "--out", tmp_path / "out", "--json")
    scenario = load_scenario(tmp_path / "out")
    assert [
        (
            each.job.name,
            each.at // SECOND - EPOCH,
            each.job.workers,
            each.application.runtime // SECOND,
            each.application.result,
        )
        for each in scenario.jobs
    ] == [("1", 5, (8,), 200, "accepted"), ("2", 50, (8, 8), 40, "failed")]
    assert {name: terms.notice for name, terms in scenario.contract.classes.items()} == {
        "burst": 120 * SECOND,
        "reserved": None,
    }
    assumed = {each["about"] for each in json.loads(result.stdout)["assumptions"]}
    assert {"left out", "checkpoints", "class burst", "class reserved", "reservations"} <= assumed


def test_a_given_contract_is_kept(tenure, files, tmp_path):
    result = tenure("import", "slurm", *files(ROWS, contract=CONTRACT), "--out", tmp_path / "out")
    assert "class burst" not in result.stdout
    assert load_scenario(tmp_path / "out").contract.classes["burst"].notice == 20 * SECOND


# Over 1,000 s on three hosts, `a` keeps 1.5 busy and `b` 0.1.
BUSY = [
    row(1, "COMPLETED", 0, 0, 1000, account="a"),
    row(2, "COMPLETED", 0, 0, 500, account="a", nodes="n2"),
    row(3, "COMPLETED", 0, 0, 100, nodes="n3"),
]


def test_an_account_is_offered_its_mean_demand_in_whole_hosts(tenure, files, tmp_path):
    tenure("import", "slurm", *files(BUSY), "--reserve", "--out", tmp_path / "out")
    scenario = load_scenario(tmp_path / "out")
    assert [(each.tenant, each.blocks, each.gpus) for each in scenario.contract.reservations] == [("a", 1, 8)]
    assert [each.job.service_class for each in scenario.jobs] == ["reserved", "reserved", "burst"]


def test_what_lending_earns_is_shown_over_one_period(tenure, files, tmp_path):
    tenure("import", "slurm", *files(BUSY), "--reserve", "--out", tmp_path / "out")
    policies = json.loads(tenure("rehearse", tmp_path / "out", "--policy", "all", "--json").stdout)[
        "policies"
    ]
    # 8 GPUs: 1,000 s reserved at 2.00 and 100 s of b at 1.20; then a's overflow, 500 s at 1.20.
    assert (policies["static"]["billed"], policies["contract"]["billed"]) == ("4.71", "6.05")


def test_no_more_is_offered_than_there_are_hosts_of_one_kind(tenure, files, tmp_path):
    rows = [
        row(1, "COMPLETED", 0, 0, 1000, account="a"),
        *(row(n, "COMPLETED", 0, 0, 1000, account="a", nodes=f"n{n}", gpus=4 - n % 2) for n in (2, 3, 4)),
    ]
    tenure("import", "slurm", *files(rows), "--reserve", "--out", tmp_path / "out")
    assert tenure("check", tmp_path / "out").exit_code == 0


@pytest.mark.parametrize(
    ("given", "cause"),
    [({}, "no account kept a whole host"), ({"contract": CONTRACT}, "both give the terms")],
)
def test_an_offer_that_cannot_be_made_says_why(tenure, files, tmp_path, given, cause):
    result = tenure("import", "slurm", *files(ROWS, **given), "--reserve", "--out", tmp_path / "out")
    assert (result.exit_code, cause in result.stderr, (tmp_path / "out").exists()) == (2, True, False)
