import json

import pytest

from tests.rehearsal.scenes import many, owns, text

RECLAIM = "b1 b burst \n a1 a reserved at: 10m"
NOTICE = "contract.classes.burst.preemption.notice"


@pytest.fixture
def rehearse(tenure, tmp_path):
    def rehearse(*options, jobs=RECLAIM, **site):
        (tmp_path / "s.yaml").write_text(text(jobs, **{"a": owns("until: 2h")} | site))
        return tenure("rehearse", tmp_path / "s.yaml", *options)

    return rehearse


def test_json_is_one_document_with_the_fixed_keys(rehearse):
    document = json.loads(rehearse("--json").stdout)
    score = {"jobs": 2, "accepted": 2, "refused": 0, "preemptions": 1, "mean_wait_s": 60}
    score |= {"mean_completion_s": 5820, "billed": "43.52", "cost_per_accepted": "21.76"}
    assert document["scorecard"].items() >= score.items()
    run = {"class": "reserved", "reservation": "a-1", "hosts": {"h1": 8}, "notice": None, "ended": "finished"}
    run |= {"due": "2026-01-01T00:10:00Z", "start": "2026-01-01T00:12:00Z", "end": "2026-01-01T01:12:00Z"}
    assert document["jobs"][1]["runs"][0].items() >= run.items()
    assert [each["total"] for each in document["invoices"]] == ["32.00", "11.52", "0.00"]


def test_a_scenario_with_no_jobs_bills_its_reservations(rehearse):
    score = json.loads(rehearse("--json", jobs="").stdout)["scorecard"]
    assert (score["billed"], score["cost_per_accepted"], score["mean_wait_s"]) == ("32.00", None, None)


def test_out_writes_a_report_and_a_packet_that_why_can_read(rehearse, tenure, tmp_path):
    result = rehearse("--out", tmp_path / "out")
    assert (result.exit_code, "simulated" in result.stdout.lower()) == (0, True)
    assert {each.name for each in (tmp_path / "out").iterdir()} == {"evidence.zip", "report.html"}
    assert "b1" in tenure("why", "a1", tmp_path / "out").output


def test_an_oversold_contract_is_rehearsed_with_a_warning_and_only_strict_fails_it(rehearse):
    site = {"jobs": "b1 b reserved \n a1 a reserved at: 10m", "b": owns()}
    lenient, strict = rehearse("--json", **site), rehearse("--json", "--strict", **site)
    assert (lenient.exit_code, strict.exit_code, "is short of" in lenient.stderr) == (0, 1, True)
    assert json.loads(strict.stdout)["scorecard"]["start_promises"]["broken"] == 1
    assert rehearse("--strict").exit_code == 0


def test_all_policies_stand_side_by_side_and_strict_judges_the_contract(rehearse):
    result = rehearse("--policy", "all", "--strict", "--json", burst="preemption: {notice: 20m}")
    late = {
        name: each["start_promises"]["broken"] for name, each in json.loads(result.stdout)["policies"].items()
    }
    assert (result.exit_code, late) == (0, {"contract": 0, "static": 0, "quota": 1})


def test_order_goes_to_the_static_policy_among_all(rehearse):
    assert rehearse("--policy", "all", "--order", "sjf").exit_code == 0


def test_a_seed_states_its_rate_and_repeats_itself(rehearse):
    options = ("--json", "--host-fails-every", "1h", "--repair", "5m", "--seed")
    one, again, other = (
        rehearse(*options, seed, jobs=many(4, "j# b burst runtime: 5h")) for seed in (0, 0, 1)
    )
    assert (one.stdout == again.stdout, one.stdout == other.stdout) == (True, False)
    assert "each host fails every 1h" in one.stderr


def test_vary_rehearses_each_value_and_plots_them(rehearse, tmp_path):
    result = rehearse("--vary", f"{NOTICE}=1m,4m", "--seeds", 2, "--json", "--out", tmp_path / "out")
    rows = json.loads(result.stdout)["values"]
    waits = {row["value"]: [each["mean_wait_s"] for each in row["scorecards"]] for row in rows}
    assert (waits, (tmp_path / "out" / "sweep.html").is_file()) == ({"1m": [30, 30], "4m": [120, 120]}, True)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--policy best", "--policy"),
        ("--order sjf", "static"),
        ("--seeds 3", "--vary"),
        ("--seed 1 --host-fails-every 0s", "minute"),
        ("--seed 1 --repair soon", "--repair"),
        ("--host-fails-every 1h", "--seed"),
        ("--vary notice", "--vary"),
        (f"--vary {NOTICE}=1m,1m", "--vary"),
        (f"--vary {NOTICE}=1m,soon", "soon"),
        (f"--vary {NOTICE}e=1m,2m", "notice"),
        (f"--vary {NOTICE}=1m,2m --policy all", "--policy"),
        (f"--vary {NOTICE}=1m,2m --order sjf", "static"),
    ],
)
def test_a_bad_option_exits_2_and_writes_nothing(rehearse, tmp_path, options, says):
    result = rehearse(*options.split(), "--out", tmp_path / "out")
    assert (result.exit_code, result.stdout, (tmp_path / "out").exists()) == (2, "", False)
    assert says in result.stderr


def test_a_folder_that_cannot_be_made_exits_2(rehearse, tmp_path):
    assert rehearse("--out", tmp_path / "s.yaml" / "out").exit_code == 2
