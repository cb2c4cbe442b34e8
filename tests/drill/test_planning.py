"""Standard drills, shorter ones, the mapping file and the journal."""

from fractions import Fraction

import pytest

import tenure
from tenure.cli.drill import STANDARD
from tenure.drill import journal as j
from tenure.drill.mapping import SlurmMapping, load_mapping
from tenure.drill.plan import make_plan
from tenure.drill.standard import standard
from tenure.formats.scenario import parse_scenario
from tenure.model.statement import Kind
from tests.drill.beds import EXAMPLES
from tests.drill.conftest import guest, terms

TERMS = tenure.load(EXAMPLES)
LARGER = tenure.load(EXAMPLES.parent / "shared-pool.yaml")


@pytest.mark.parametrize("name", STANDARD)
@pytest.mark.parametrize("text", [terms("15s", "5s"), terms("10m", "2m")])
def test_every_standard_drill_can_be_passed(name, text):
    score = tenure.rehearse(standard(name, parse_scenario(text))).scorecard
    assert score.start_promises.kept == score.start_promises.made > 0
    assert score.notices.kept == score.notices.made
    assert (score.preemptions > 0, score.accepted) == (
        (True, score.jobs) if name != "failure" else (False, 1)
    )


def test_the_standard_drills_differ_in_what_they_press():
    scores = {name: tenure.rehearse(standard(name, TERMS, fault=True)).scorecard for name in STANDARD}
    assert scores["borrow"].gpu_ms[Kind.LOST] == 0 < scores["notice"].gpu_ms[Kind.LOST]
    assert (scores["topology"].preemptions, scores["failure"].faults) == (1, 1)
    assert list(scores["one-account"].tenants) == ["owner"]


def test_a_standard_drill_fills_whatever_pool_it_is_given():
    jobs = standard("borrow", LARGER).jobs
    assert sum(each.job.gpus for each in jobs[:-1]) == LARGER.pool.gpus


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("borrow", terms().replace("    guest: {}\n", ""), "--standard one-account"),
        ("borrow", terms("5s", "1m"), "cannot borrow"),
        ("topology", terms().replace("{within: leaf}", "any"), "promise no topology"),
        ("failure", terms(reservations=0), "needs a reservation"),
    ],
)
def test_terms_that_a_standard_drill_cannot_press_are_refused(name, text, said):
    with pytest.raises(tenure.InputError, match=said):
        standard(name, parse_scenario(text))


def test_scaling_shortens_jobs_and_windows_and_leaves_the_promises():
    text = terms().replace("gpus: 8}", "gpus: 8, until: 2h}") + f"jobs: [{guest('g', '1h', more='at: 10m')}]"
    whole = parse_scenario(text + "\nfaults: [{kind: host_down, host: n1}, {kind: ledger_down, for: 1s}]")
    plan = make_plan(whole, SlurmMapping(), scale=Fraction(1, 60))
    short, (job,) = plan.scenario, plan.scenario.jobs
    assert (job.at - short.start, job.application.runtime) == (10_000, 60_000)
    assert short.contract.reservations[0].closes - short.start == 120_000
    assert (short.contract.classes, short.faults) == (whole.contract.classes, ())
    assert ["host_down" in plan.untested[0], "ledger_down" in plan.untested[1]] == [True, True]


def test_the_example_mapping_serves_every_target():
    slurm, kubernetes, served = (
        load_mapping(EXAMPLES / "map.yaml", target, TERMS.contract)
        for target in ("slurm", "kubernetes", "tenure")
    )
    assert (slurm.classes["reserved"].qos, kubernetes.classes["burst"].grace) == ("high", 5000)
    assert served.tenants["owner"].token_file == str(EXAMPLES / "research.token")


def test_every_mistake_in_a_mapping_is_reported_with_its_line(tmp_path):
    (path := tmp_path / "map.yaml").write_text(
        """slurm:
  tenants:
    ownr: {acount: x}
  classes:
    burst: {options: [--array=1-9, -N 2]}
kubernetes:
  host_down: [x]
  tenants: {guest: {namespace: Guests}}
tenure: {host_down: [x]}
"""
    )
    with pytest.raises(tenure.InputError) as caught:
        load_mapping(path, "slurm", TERMS.contract)
    assert [str(each).removeprefix(f"{path}:").split(". ")[0] for each in caught.value.problems] == [
        "3: a tenant has no key 'acount'",
        "3: there is no tenant named 'ownr'",
        "5: options: the drill decides --array itself",
        "5: options: '-N 2' is not one long option of sbatch",
        "8: 'Guests' cannot be a namespace",
        "9: host_down and host_up go together",
    ]


def test_a_mapping_for_another_target_is_not_taken_for_none(tmp_path):
    (path := tmp_path / "map.yaml").write_text("slurm: {leave: exit}")
    with pytest.raises(tenure.InputError, match="has no section for tenure"):
        load_mapping(path, "tenure", TERMS.contract)


def test_a_journal_whose_last_line_was_cut_still_names_its_jobs(tmp_path):
    plan = make_plan(standard("borrow", TERMS), SlurmMapping())
    with j.new_journal(tmp_path, j.Began(0, j.VERSION, plan, "here", "slurm", 1000, False)) as journal:
        journal.write(j.Trial(0))
        journal.write(j.Intended(1, key := plan.all_orders()[0].key))
    with (tmp_path / j.JOURNAL).open("ab") as file:
        file.write(b'{"type":"answ')
    with j.old_journal(tmp_path) as journal:
        assert (list(journal.course.trails), journal.course.plan) == ([key], plan)
        journal.write(j.Cleaned(2))
    j.refuse_unclean(tmp_path)


@pytest.mark.parametrize(("content", "said"), [(None, "no drill here"), ("{}\n", "cannot be read")])
def test_clean_says_so_where_there_is_no_journal_to_go_by(tmp_path, tenure, content, said):
    if content:
        (tmp_path / j.JOURNAL).write_text(content)
    result = tenure("drill", "clean", tmp_path)
    assert (result.exit_code, said in result.stderr) == (2, True)
