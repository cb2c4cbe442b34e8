"""Each cap, under concurrent calls and across a restart."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from tenure import ClientError, wire
from tests.servers.process import wait_for
from tests.service.rails.site import TERMS, approve, beyond, propose, refused, site_in


def all_at_once(work, items):
    def attempt(item):
        try:
            return work(item)
        except ClientError as error:
            return error

    with ThreadPoolExecutor(12) as threads:
        return list(threads.map(attempt, items))


def reserve(model, gpus, opens_in=0, hours=1):
    opens = datetime.now(UTC) + timedelta(hours=opens_in)
    closes = opens + timedelta(hours=hours) if hours else None
    asked = wire.ReservationRequest(service_class="firm", gpus=gpus, opens=opens, closes=closes)
    return model.propose(wire.ProposalRequest(reserve=asked, reason="to test"))


@pytest.mark.parametrize(("rail", "cap"), [("gpus", 3), ("spend", "1800")])
def test_concurrent_proposals_cannot_pass_a_cap(site, rail, cap):
    model = site.model(approval=[], **{rail: cap})
    answers = all_at_once(lambda _: propose(model), range(12))
    assert sum(isinstance(each, wire.Proposal) for each in answers) == len(list(site.ann.jobs())) == 3
    assert all(f"rail `{rail}`" in str(each) for each in answers if isinstance(each, ClientError))
    assert (site.used().gpus, site.used().committed, site.used().refusals) == (3, 1800, 9)


def test_concurrent_approvals_cannot_pass_a_cap(site):
    model = site.model(gpus=2)
    answers = all_at_once(lambda each: approve(site.ann, each), [propose(model) for _ in range(5)])
    assert sorted(each.state for each in answers) == ["stopped"] * 3 + ["underway"] * 2
    assert {each.cause for each in answers} == {None, "the rail `gpus` does not allow it"}


def test_concurrent_calls_cannot_pass_the_rate_and_a_flood_is_recorded_with_its_count(site, monkeypatch):
    model = site.model(calls_a_minute=8)
    monkeypatch.setattr("tenure.service.rails.meter.MINUTE", 3_600_000)
    answers = all_at_once(lambda _: model.rails(), range(100))
    assert [each.status for each in answers if isinstance(each, ClientError)] == [429] * 92
    assert [each["calls"] for each in site.told("calls_counted")] == [2, 4, 6, 8]
    assert (len(site.told("model_refused")), site.used().refusals) == (1, 92)
    monkeypatch.setattr("tenure.service.rails.meter.MINUTE", 1)
    assert wait_for(lambda: [each.get("count", 1) for each in site.told("model_refused")] == [1, 91])
    assert model.rails().used.refusals == 92


def test_what_is_not_spent_comes_back_and_what_is_spent_is_what_is_billed(site):
    model = site.model(approval=[], spend="700")
    propose(model, "short", command=["sleep", "0.2"])
    (run,) = site.until(site.ann, "short", "accepted").runs
    used = site.used()
    assert (used.gpus, used.committed) == (0, 0)
    assert (
        used.spent
        == site.ann.invoice().total
        == round(Decimal((run.end - run.start) / timedelta(milliseconds=1)) / 1000, 2)
    )
    with beyond("spend"):
        propose(model, limit="700s")
    assert propose(model, limit="10m").state == "underway"


def test_spend_must_be_bounded_beforehand(site):
    model = site.model()
    with beyond("spend"):
        propose(model, limit=None)
    with beyond("spend"):
        reserve(model, 1, hours=None)


@pytest.mark.parametrize(("cap", "state"), [("4800", "cancelled"), ("9600", "running")])
def test_a_preempted_job_runs_again_only_if_a_whole_run_is_still_within_the_cap(site, cap, state):
    proposal = propose(site.model(approval=[], spend=cap), "mine", gpus=8)
    site.until(site.ann, "mine", "running")
    site.run(site.bob, "pressing", "urgent")
    site.bob.cancel("pressing")
    assert len(site.until(site.ann, "mine", state).runs) == (2 if state == "running" else 1)
    assert site.ada.proposal(proposal.id).state == ("underway" if state == "running" else "stopped")


def test_preemptions_are_counted_from_notices_and_capped(site):
    model = site.model(approval=[], preemptions=1)
    for name in ("one", "two"):
        site.run(site.bob, name, gpus=4)
    with beyond("preemptions"):
        propose(model, "both", "urgent", 8)
    propose(model, "first", "urgent", 4)
    site.until(site.ann, "first", "running")
    assert (site.used().preemptions, site.used().preemptions_committed) == (1, 0)
    with beyond("preemptions"):
        propose(model, "second", "urgent", 4)
    assert [each["claimant"] for each in site.told("notice_given")] == ["a/first"]


def test_a_reservation_counts_its_gpus_its_price_and_all_whom_its_opening_could_clear(site):
    model = site.model(approval=[], gpus=6, preemptions=4)
    sold = reserve(model, 4, opens_in=1)
    assert (sold.state, sold.prediction.most_preemptions) == ("done", 4)
    used = site.used()
    assert (used.gpus, used.spent, used.preemptions_committed) == (4, 8, 4)
    assert [each.name for each in site.ann.reservations()] == [sold.subject]
    assert site.told("terms_applied")[-1]["by"] == "model:planner"
    with beyond("preemptions"):
        reserve(model, 1, opens_in=1)
    with beyond("gpus"):
        reserve(model, 3)


def test_notices_for_a_reservations_opening_are_predicted_and_counted(tmp_path):
    with site_in(tmp_path, TERMS.replace("{price: 2.00}", "{price: 2.00}, sharing: {lend: false}")) as site:
        model = site.model(approval=[])
        site.run(site.bob, "in-the-way", gpus=8)
        sold = reserve(model, 8, opens_in=6 / 3600)
        assert [each.job for each in site.ada.proposal(sold.id).prediction.preempts] == ["in-the-way"]
        assert wait_for(lambda: site.used().preemptions == 1)
        assert site.told("notice_given")[0]["claimant"] == f"a/{sold.subject}"


def test_only_so_many_proposals_may_wait(site):
    model = site.model()
    for _ in range(20):
        propose(model)
    with beyond("pending"):
        propose(model)


def test_caps_calls_and_proposals_outlast_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr("tenure.service.rails.meter.MINUTE", 3_600_000)
    with site_in(tmp_path, tidy=False) as site:
        model, secret = site.model(gpus=3, calls_a_minute=12), site.token.secret
        approve(site.ann, propose(model, "kept", gpus=2))
        site.until(site.ann, "kept", "running")
        waiting, before = propose(model, "later", command=["echo", "kept too"]), site.used()
    with site_in(tmp_path) as site:
        model = site.client(secret, "a")
        assert (site.used(), site.ann.proposal(waiting.id)) == (before, waiting)
        with beyond("gpus"):
            propose(model, gpus=2)
        # It had made 2 calls, of a block of 3.
        for _ in range(8):
            model.rails()
        with refused("rate_limited"):
            model.rails()
        approve(site.ann, waiting)
        site.until(site.ann, "later", "accepted")
        assert site.ann.log("later").text == "kept too\n"
