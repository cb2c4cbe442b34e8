import json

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
