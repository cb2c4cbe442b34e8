import re

import pytest

from tests.client.relay import LOSE_REPLY, dead_url, first, relayed

BURST = "--class burst --gpus 1"


def test_following_prints_the_jobs_output_alone(run):
    result = run(
        "b", f"submit {BURST} --env X='a=b c' --directory / -f -- sh -c 'echo \"$X\" $PWD $0' --json"
    )
    assert result.stdout == "a=b c / --json\n"
    assert "is accepted" in result.stderr
    assert "Emulated" in result.stderr


def test_a_job_that_fails_or_is_refused_exits_1(said, document):
    assert document("b", f"submit {BURST} --wait --json false", 1)["state"] == "failed"
    assert "it could never fit" in said("b", "submit --class burst --gpus 2 --workers 9 true", 1)


def test_every_option_reaches_the_server(document):
    options = "--workers 2 --cpus 0.5 --memory 1Gi --priority 3 --limit 90m --model H100 --notice-signal usr1"
    job = document("b", f"submit {BURST} {options} --service --name web --json -- true")
    assert (job["name"], job["kind"], job["workers"], job["provenance"]) == (
        "web",
        "service",
        [1, 1],
        "emulated",
    )


def test_a_jobs_output_cannot_steer_the_terminal(run, document):
    run("b", f"submit {BURST} --name j --wait -- printf 'a\\tb\\033]0;x\\007\\n'")
    assert run("b", "logs j").stdout == "a\tb\\x1b]0;x\\x07\n"
    assert run("b", "logs j --raw").stdout == "a\tb\x1b]0;x\x07\n"
    assert document("b", "logs j --json")["runs"] == [{"run": 1, "text": "a\tb\x1b]0;x\x07\n"}]


def test_a_waiting_job_is_listed_explained_and_cancelled(said, document):
    said("b", f"submit {BURST} --data hot --name j true")
    assert "a prerequisite does not hold" in said("b", "jobs --state waiting")
    assert "b/j" in said("admin", "jobs")
    assert "Why it waits" in said("admin", "why b/j")
    assert said("b", "logs j") == "Job j has not started."
    assert "Job j is cancelled." in said("b", "cancel j --wait")
    assert document("admin", "jobs j --tenant b --json")["state"] == "cancelled"


def test_a_finished_jobs_story_has_its_runs_and_its_bill(said):
    said("b", f"submit {BURST} --name j --wait true")
    story = said("b", "why j")
    assert all(part in story for part in ("Its runs", "topology kept", "Its story", "Its invoice lines"))


def test_a_list_says_when_it_is_cut_short(said, document):
    for _ in range(2):
        said("b", "submit --class burst --gpus 64 true", 1)
    assert "the newest 1" in said("b", "jobs --last 1")
    assert document("b", "jobs --last 2 --json")["more"] is False


@pytest.mark.parametrize(("flag", "state"), [("", "accepted"), ("--reject", "rejected")])
def test_the_approver_judges(said, flag, state):
    assert "awaits acceptance" in said("b", "submit --class judged --gpus 1 --name j --wait true")
    assert "lacks the action" in said("b", "accept j", 2)
    assert f"its result is {state}." in said("judy", f"accept j {flag}")


def test_an_unknown_outcome_says_how_to_settle_it(said, document, served, monkeypatch):
    monkeypatch.setattr("tenure.client.connection.Connection._pause", lambda *_: None)
    with relayed(served.port, first(1, LOSE_REPLY)) as relay:
        error = said("b", f"submit {BURST} --url {relay.url} true", 2)
    assert "unknown whether" in error
    said("b", f"submit {BURST} {re.search('--idempotency-key .*', error)[0]} true")
    assert len(document("b", "jobs --json")["jobs"]) == 1


def test_mistakes_are_named_and_submit_nothing(said):
    with dead_url() as dead:
        for who, line, cause in [
            ("b", f"submit {BURST} --name 'a b' true", "'--name': 'a b' is not"),
            ("b", f"submit {BURST} --env X true", "give NAME=VALUE"),
            ("b", f"submit {BURST} --env 1=2 true", "'--env': '1' is not"),
            ("b", f"submit {BURST} --directory here true", "not an absolute path"),
            ("b", f"submit {BURST} --limit 4 true", "has no unit"),
            ("b", f"submit {BURST} echo \udcff", "UTF-8"),
            ("b", f"submit {BURST} --tenant '' true", "it is empty"),
            ("b", "submit --class burst --gpus 2000 true", "'--gpus': should be less than or equal to 1024"),
            ("b", "submit --class bust --gpus 1 true", "burst"),
            ("admin", f"submit {BURST} true", "--tenant"),
            ("b", "jobs --state runing", "Did you mean 'running'?"),
            ("admin", "jobs a/j --tenant b", "different tenants"),
            ("", "jobs", "Set TENURE_TOKEN"),
            ("b", f"jobs --url {dead}", f"No answer from {dead}"),
        ]:
            assert cause in said(who, line, 2)
    assert said("admin", "jobs").startswith("No jobs.")
