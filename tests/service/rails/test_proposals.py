"""A prediction, the approval that binds it, and the checks that follow."""

import zipfile

import pytest

from tenure import wire
from tests.servers.process import wait_for
from tests.service.rails.site import TERMS, approve, beyond, job, propose, refused, site_in


def cancel(model, name):
    return model.propose(wire.ProposalRequest(cancel=name, reason="to test"))


def test_a_prediction_names_its_victims_only_to_those_who_may_see_them(site):
    site.run(site.bob, "their-secret", gpus=4)
    site.run(site.ann, "ours", gpus=4)
    proposal = propose(site.model(), "big", "urgent", 8)
    whole = site.ada.proposal(proposal.id).prediction
    assert {(x.tenant, x.job, x.gpus) for x in whole.preempts} == {("a", "ours", 4), ("b", "their-secret", 4)}
    assert (whole.most_cost, whole.moves, whole.start > proposal.proposed) == (8 * 600 * 2, [], True)
    for shown in (proposal, site.ann.proposal(proposal.id)):
        assert shown.prediction.sentences[0] == "It preempts ours of a (4 GPUs), 1 job of others."
        assert "their-secret" not in shown.model_dump_json()
    assert (site.told("notice_given"), list(site.bob.proposals())) == ([], [])
    with refused("no_such_proposal"):
        approve(site.bob, proposal)
    assert approve(site.ann, proposal).state == "underway"
    site.until(site.ann, "big", "running")
    assert {each["job"] for each in site.told("notice_given")} == {"a/ours", "b/their-secret"}


def test_an_approval_binds_one_proposal_and_is_good_once(site):
    model = site.model()
    first, second = propose(model, command=["true"]), propose(model, command=["true"])
    with refused("wrong_digest"):
        site.ann.approve(second.id, wire.Approval(digest=first.digest))
    approval = wire.Approval(digest=first.digest)
    assert site.ann.approve(first.id, approval, key="k") == site.ann.approve(first.id, approval, key="k")
    with refused("not_pending"):
        site.ada.approve(first.id, approval)
    assert (site.ended(first).state, site.ended(first).approved_by) == ("done", "ann")
    assert site.ann.reject(second.id, wire.Rejection(reason="no")).state == "rejected"
    with refused("not_pending", "rejected: no"):
        approve(site.ada, second)
    assert len(list(site.ann.jobs())) == 1


def test_a_repeat_under_its_key_is_answered_though_it_would_now_be_refused(site):
    model = site.model(approval=[], gpus=1)
    assert propose(model, "once", key="k") == propose(model, "once", key="k")
    assert site.used().refusals == 0


def test_a_model_and_a_person_of_its_name_share_no_idempotency_key(site):
    namesake = site.person("tenant", "a", "planner")
    propose(site.model(approval=[]), key="k")
    namesake.submit(job(), key="k")
    assert len(list(site.ann.jobs())) == 2
    with refused("invalid", "only a model's name"):
        site.ada.create_token(wire.TokenRequest(principal="Model:planner", role="operator"))


def test_a_prediction_that_has_grown_worse_stops_it_at_approval(site):
    proposal = propose(site.model(), "big", "urgent", 8)
    site.run(site.bob, "since")
    stopped = approve(site.ann, proposal)
    assert (stopped.state, stopped.cause) == ("stopped", "it would now preempt more jobs than was predicted")
    assert (list(site.ann.jobs()), site.told("notice_given")) == ([], [])
    assert site.told("model_refused")[0]["rail"] == "prediction"


def test_a_prediction_that_has_grown_worse_stops_it_before_anyone_is_warned(site):
    site.run(site.bob, "wall", "steady", 4, limit="1h")
    proposal = approve(site.ann, propose(site.model(), "big", "urgent", 8))
    assert (proposal.state, proposal.prediction.preempts) == ("underway", [])
    site.run(site.bob, "since", gpus=4, limit="10m")
    site.bob.cancel("wall")
    assert site.ended(proposal).cause == "it would now preempt more jobs than was predicted"
    assert (site.ann.job("big").state, site.bob.job("since").state) == ("cancelled", "running")
    assert site.told("notice_given") == []


def behind_a_wall(site, **approval):
    site.run(site.bob, "wall", "steady", 8)
    proposal = approve(site.ann, propose(site.model(), "mine"), **approval)
    assert (proposal.state, proposal.prediction.start) == ("underway", None)
    return proposal


def test_a_price_that_has_risen_stops_it_at_dispatch_and_nothing_is_started(site):
    proposal = behind_a_wall(site)
    dearer = site.ada.terms().contract.replace("price: 3600", "price: 3601", 1)
    assert site.ada.apply(wire.Amendment(contract=dearer)).applied
    site.bob.cancel("wall")
    assert site.ended(proposal).cause == "it could now cost more than was predicted"
    assert (site.ann.job("mine").state, site.ann.job("mine").runs) == ("cancelled", [])
    assert [each["job"] for each in site.told("grant_voided")] == ["a/mine"]


def test_an_approval_expires(site):
    proposal = behind_a_wall(site, valid_for="2s")
    assert "its approval expired" in site.ended(proposal).cause
    assert (site.ann.job("mine").state, site.used().gpus) == ("cancelled", 0)


def test_a_proposal_that_nobody_decides_expires(site, monkeypatch):
    monkeypatch.setattr("tenure.service.rails.proposals.WAITS_FOR", 100)
    proposal = propose(site.model())
    assert site.ended(proposal).state == "expired"
    with refused("not_pending"):
        approve(site.ann, proposal)


@pytest.mark.parametrize("narrower", [{"classes": ["urgent"]}, {"tenants": ["b"]}, {"spend": "1"}])
def test_narrower_rails_stop_what_waits_and_what_is_pending(site, narrower):
    waiting = behind_a_wall(site)
    pending = propose(site.client(site.token.secret, "a"))
    site.set_rails(**narrower)
    assert site.ann.job("mine").state == "cancelled"
    cause = f"the rail `{next(iter(narrower))}` does not allow it"
    assert site.ann.proposal(waiting.id).cause == approve(site.ann, pending).cause == cause


def test_it_cancels_its_own_job_alone_and_anothers_only_with_a_person(site):
    model = site.model(approval=[])
    propose(model, "mine")
    site.run(site.ann, "hers")
    site.run(site.ann, "sensitive", data="patient")
    assert cancel(model, "mine").state == "done"
    site.until(site.ann, "mine", "cancelled")
    for attempt in (lambda: cancel(model, "sensitive"), lambda: model.log("sensitive")):
        with beyond("data"):
            attempt()
    proposal = cancel(model, "hers")
    assert (proposal.state, site.ann.job("hers").state) == ("pending", "running")
    assert approve(site.ann, proposal).state == "done"
    site.until(site.ann, "hers", "cancelled")


def test_revoking_voids_cancels_and_applies_each_disposition(site):
    model = site.model(approval=[], gpus=20)
    for name in ("spot", "halting", "warned"):
        propose(model, name, name)
        site.until(site.ann, name, "running")
    site.run(site.bob, "wall", "steady", 5)
    propose(model, "waits", gpus=8)
    site.ann.submit(job("hers", gpus=8))
    pending = cancel(model, "hers")
    site.ada.revoke_token(site.token.id)
    assert {each.state for each in site.ann.proposals()} == {"void"}
    assert site.ann.job("waits").state == "cancelled"
    with refused("unauthenticated"):
        model.rails()
    with refused("not_pending"):
        approve(site.ann, pending)
    assert site.until(site.ann, "halting", "cancelled").runs[0].notice is None
    assert [run.notice is not None for run in site.until(site.ann, "warned", "cancelled").runs] == [True]
    assert site.ann.job("spot").state == "running"
    # Left to finish, it is not run again.
    site.run(site.bob, "pressing", "urgent", 3)
    assert len(site.until(site.ann, "spot", "cancelled").runs) == 1


def test_expiry_does_the_same_with_no_call_from_anybody(site):
    site.run(site.bob, "wall", "steady", 8)
    model = site.model(approval=[])
    proposal = propose(model, "waits")
    site.model(approval=[], valid_for="1s")
    with refused("unauthenticated"):
        model.rails()
    assert site.ended(proposal).cause == "its model expired"
    assert (site.ann.job("waits").state, next(site.ada.models()).state) == ("cancelled", "expired")


def test_an_approver_needs_the_right_to_do_that_very_thing_and_rules_narrow_a_model(tmp_path):
    (tmp_path / "site.cedar").write_text("""
        forbid (principal == User::"ann", action == Action::"submit", resource) when { context.gpus > 2 };
        @id("no giants")
        forbid (principal, action == Action::"submit", resource) when { context.gpus > 4 };
        permit (principal in Role::"auditor", action == Action::"approve", resource);
    """)
    with site_in(tmp_path, access_rules=tmp_path / "site.cedar") as site:
        model = site.model()
        with refused("beyond_rails", "no giants"):
            propose(model, gpus=5)
        proposal = propose(model, gpus=3)
        for person in (site.ann, site.person("auditor"), site.person("acceptor", "a")):
            with refused("forbidden"):
                approve(person, proposal)
        assert approve(site.ada, proposal).state == "underway"


def test_one_model_sees_nothing_of_anothers_proposals(site):
    proposal, other = propose(site.model()), site.model("other")
    assert list(other.proposals()) == []
    with refused("no_such_proposal"):
        other.proposal(proposal.id)


def test_only_the_last_proposals_are_kept_and_they_are_paged(site, monkeypatch):
    monkeypatch.setattr("tenure.service.rails.register.KEPT", 3)
    monkeypatch.setattr("tenure.client.routes._PAGE", 2)
    model = site.model()
    made = [propose(model) for _ in range(6)]
    for each in made[1:]:
        site.ann.reject(each.id, wire.Rejection())
    assert [each.id for each in site.ann.proposals()] == [made[n].id for n in (5, 4, 3, 0)]


def test_packets_verify_and_hold_no_command_and_a_tenants_holds_nothing_of_rails(site, tenure, tmp_path):
    model = site.model()
    proposal = propose(model, "mine", command=["true", "hunter2"], env={"KEY": "hunter2"})
    with beyond("tenants"):
        next(model.for_tenant("b").jobs())
    assert site.person("auditor").proposal(proposal.id).submit is None
    assert approve(site.ann, proposal).submit.env == {"KEY": "hunter2"}
    assert wait_for(lambda: site.ann.job("mine").state == "accepted")
    site.ada.revoke_token(site.token.id)
    (tmp_path / "key.pem").write_text(site.ada.public_key())
    for person, told in ((site.ada, True), (site.ann, False)):
        person.export(packet := tmp_path / "packet.zip")
        for command in (
            ["verify", packet, "--key", tmp_path / "key.pem"],
            ["why", "a/mine", packet],
            ["invoice", "a", packet],
        ):
            result = tenure(*map(str, command))
            assert result.exit_code == 0, result.output
        with zipfile.ZipFile(packet) as files:
            text = b"".join(files.read(name) for name in files.namelist())
        assert (b"hunter2" in text, b"model:planner" in text) == (False, told)


def test_a_command_is_shown_to_those_who_can_approve_it_and_to_no_other_person(tmp_path):
    (tmp_path / "site.cedar").write_text("""
        permit (principal == User::"judy", action, resource is Tenant);
        forbid (principal == User::"ann", action == Action::"approve", resource);
    """)
    with site_in(tmp_path, access_rules=tmp_path / "site.cedar") as site:
        proposal, judy = propose(site.model()), site.person("acceptor", "a", "judy")
        assert judy.proposal(proposal.id).submit == next(judy.proposals()).submit == proposal.submit
        for person in (site.ann, site.person("auditor")):
            assert (person.proposal(proposal.id).submit, next(person.proposals()).submit) == (None, None)
        assert approve(judy, proposal).state == "underway"


def test_the_summary_tells_a_gang_and_a_service_from_one_batch_worker(site):
    model = site.model()
    shapes = [{"gpus": 4}, {"gpus": 2, "workers": 2}, {"gpus": 4, "kind": "service"}]
    assert [propose(model, "x", **each).summary for each in shapes] == [
        "Submit x for a: 4 GPUs, class spot, limit 10m",
        "Submit x for a: 4 GPUs, class spot, 2 workers, limit 10m",
        "Submit x for a: 4 GPUs, class spot, a service, limit 10m",
    ]


def test_the_gpus_that_a_jobs_reruns_take_add_up_against_its_prediction(tmp_path):
    more = "eager: {<<: *spot, priority: 5}\n    firm:"
    with site_in(tmp_path, TERMS.replace("firm:", more)) as site:
        for name in ("one", "two"):
            site.run(site.bob, name, gpus=4)
        proposal = propose(site.model(classes=["eager"]), "big", "eager", 8)
        assert [each.gpus for each in site.ada.proposal(proposal.id).prediction.preempts] == [4, 4]
        site.bob.cancel("one"), site.bob.cancel("two")
        site.run(site.bob, "whole", gpus=8)
        approve(site.ann, proposal)
        site.until(site.ann, "big", "running")
        # It has taken its 8. It is preempted in its turn, and would take 4 more when the wall goes.
        site.run(site.bob, "wall", "urgent", 4, limit="1h")
        site.bob.cancel("whole")
        site.run(site.bob, "half", gpus=4, limit="10m")
        site.bob.cancel("wall")
        assert site.ended(proposal).cause == "it would now take more GPUs from others than was predicted"
        assert site.bob.job("half").state == "running"
