import pytest

from tenure.client import wire
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus
from tenure.engine.messages import Placed
from tenure.service.calls import Caller, RejectedError
from tests.servers.process import wait_for
from tests.service.harness import OPERATOR, TERMS, Desk, serving


def code_of(call, *arguments, **keys):
    with pytest.raises(RejectedError) as raised:
        call(*arguments, **keys)
    return raised.value.code


def test_a_name_is_used_once_in_a_tenant_and_says_nothing_of_another(desk):
    desk.run("a", "train", "burst", ["true"])
    desk.until("a", "train", "accepted")
    assert code_of(desk.run, "a", "train", "burst") == "name_taken"
    assert desk.run("b", "train", "burst").state == "waiting"


def test_a_key_gives_its_first_answer_again_even_after_a_restart(tmp_path):
    who = Caller("ada", key="k", fingerprint="one")
    with serving(tmp_path, tidy=False) as service:
        first = Desk(service).run("a", None, "burst", ["true"], who)
    with serving(tmp_path) as service:
        desk = Desk(service)
        assert desk.run("a", None, "burst", ["true"], who) == first
        assert (
            code_of(desk.run, "a", None, "burst", ["false"], who._replace(fingerprint="two")) == "key_reused"
        )
        assert len(desk.jobs(None, (), None, 10).items) == 1


def test_a_failed_job_says_its_exit_code(desk):
    desk.run("a", "bad", "burst", ["sh", "-c", "exit 3"])
    assert desk.until("a", "bad", "failed").runs[0].exit_code == 3
    assert any("exit code was 3" in each.text for each in desk.why(OPERATOR, "a", "bad").story)


def test_a_tenant_is_told_what_no_host_offers_but_no_hosts_name(desk):
    refusal = desk.run("b", "huge", "burst", gpus=9).refusal
    assert (refusal.reason, refusal.found) == ("no_eligible_host", "that each fails one: cannot hold 9 GPUs")


def test_why_estimates_by_limits_and_hides_other_tenants_from_a_tenant(desk):
    for name in ("one", "two"):
        desk.run("a", name, "burst", limit="1h")
        running = desk.until("a", name, "running")
    desk.run("b", "late", "burst", workers=2)
    own, all_ = desk.why(Caller("bo"), "b", "late"), desk.why(OPERATOR, "b", "late")
    assert (own.estimate - running.started).total_seconds() == 3600
    assert own.waits_for.found == "(withheld)" != all_.waits_for.found
    assert "a/" not in own.model_dump_json()


def test_a_quote_promises_the_owner_a_start_and_changes_nothing(desk):
    for name in ("one", "two"):
        desk.run("b", name, "burst")
        desk.until("b", name, "running")
    before = desk.status().events
    quote = desk.quote_job(
        Caller("ada"), "a", wire.JobQuoteRequest.model_validate({"class": "reserved", "gpus": 8})
    )
    assert (quote.start.kind, quote.reservation) == ("promise", "a-1")
    assert (quote.start.promised - quote.start.estimate).total_seconds() == 40
    assert desk.status().events == before


def test_only_the_approver_judges_and_only_a_result(desk):
    yes, reviewer = wire.Acceptance(result="accepted"), Caller("reviewer")
    desk.run("a", "long", "reviewed")
    desk.run("a", "short", "reviewed", ["true"])
    desk.until("a", "short", "finished")
    assert code_of(desk.accept, reviewer, "a", "long", yes) == "not_finished"
    assert code_of(desk.accept, OPERATOR, "a", "short", yes) == "not_the_approver"
    assert desk.accept(reviewer, "a", "short", yes).state == "accepted"
    assert code_of(desk.accept, reviewer, "a", "short", yes) == "job_is_over"


def test_a_job_that_exits_0_and_fails_its_check_is_rejected(tmp_path):
    with serving(tmp_path, TERMS.replace("approver: reviewer", "check: [test, -s, result]")) as service:
        desk = Desk(service)
        desk.run("a", "good", "reviewed", ["sh", "-c", "echo 42 > result"])
        desk.run("a", "empty", "reviewed", ["true"])
        assert desk.until("a", "good", "accepted").judged_by == "check"
        assert desk.until("a", "empty", "rejected").judged_by == "check"


def test_pages_hold_every_job_once(desk):
    names = {desk.run("b", None, "burst", gpus=9).name for _ in range(7)}
    seen, after = [], None
    while (page := desk.jobs("b", (), after, 3)).next:
        seen, after = seen + page.items, page.next
    assert sorted(each.name for each in seen + page.items) == sorted(names)
    assert code_of(desk.jobs, "b", (), "nonsense", 3) == "invalid_request"


def test_a_log_is_never_cut_inside_a_character(desk):
    desk.run("a", "greek", "burst", ["printf", "αβγ"])
    desk.until("a", "greek", "accepted")
    first = desk.logs("a", "greek", None, 0, 0, 3)
    assert (first.text, desk.logs("a", "greek", None, 0, first.offset, 99).text) == ("α", "βγ")  # noqa: RUF001


def test_an_exit_while_the_server_is_away_is_billed_to_its_own_time(tmp_path):
    go = tmp_path / "go"
    with serving(tmp_path, tidy=False) as service:
        desk = Desk(service)
        desk.run("b", "brief", "burst", ["sh", "-c", f"until [ -e {go} ]; do sleep 0.02; done"])
        desk.until("b", "brief", "running")
    go.touch()
    assert wait_for(lambda: b"exited" in (tmp_path / "state/runs/grants/1/record").read_bytes())
    with serving(tmp_path) as service:
        types = [each.event["type"] for each in Desk(service).events(None, 0, 100)]
    assert types[-3:] == ["run_ended", "job_judged", "leader_started"]


def test_a_model_cannot_be_spelt_as_a_slice(desk):
    assert code_of(desk.run, "a", "odd", "burst", model="nvidia/a100", slice="1g.10gb") == "invalid_request"


class Reticent(LocalDriver):
    """It starts each run, and does not say so."""

    def poll(self):
        return [each for each in super().poll() if not isinstance(each.observation, Placed)]


def test_a_process_that_has_started_unseen_becomes_a_run_before_anything_could_void_its_grant(tmp_path):
    driver, starts = Reticent(tmp_path / "runs", EmulatedGpus()), ["sh", "-c", "echo up; sleep 600"]
    with serving(tmp_path, TERMS.replace("notice: 20s", "notice: 1h"), driver=driver) as service:
        desk = Desk(service)
        desk.run("b", "slow", "burst", starts)
        assert wait_for(lambda: driver.logs(1, 0, 0, 9).data)
        booking = wire.ReservationRequest.model_validate({"class": "reserved", "gpus": 8})
        assert code_of(desk.reserve, OPERATOR, "b", booking) == "not_offered"
        desk.run("a", "own", "reserved", starts)
        assert wait_for(lambda: driver.logs(2, 0, 0, 9).data)
        for host in ("h1", "h2"):
            desk.cordon(OPERATOR, host, wire.Cordon(reason="repairs"))
        assert [desk.job(*job).state for job in (("b", "slow"), ("a", "own"))] == ["running", "running"]
