"""Terms, tokens and leaders change under a model's work."""

from datetime import UTC, datetime

import yaml

from tenure import wire
from tests.servers.process import wait_for
from tests.service.rails.site import TERMS, approve, propose, site_in
from tests.service.rails.test_caps import reserve

LONG_NOTICE = TERMS.replace("notice: 1s", "notice: 4m").replace("within: 5m", "within: 10m")


def amend(site, old, new):
    contract = site.ada.terms().contract
    assert old in contract
    plan = site.ada.apply(wire.Amendment(contract=contract.replace(old, new, 1)))
    assert plan.applied, plan


def test_new_terms_and_a_restart_do_not_count_a_victim_twice(tmp_path):
    with site_in(tmp_path, LONG_NOTICE, tidy=False) as site:
        site.run(site.bob, "victim", gpus=8)
        proposal = approve(site.ann, propose(site.model(), "big", "urgent", 8))
        assert len(site.told("notice_given")) == 1
        amend(site, "price: 2", "price: 3")
        assert site.ada.proposal(proposal.id).state == "underway"
    with site_in(tmp_path, LONG_NOTICE) as site:
        assert (site.ada.proposal(proposal.id).state, site.used().preemptions) == ("underway", 1)


def test_taking_the_place_of_a_job_that_was_already_warned_preempts_nobody(tmp_path):
    with site_in(tmp_path, LONG_NOTICE) as site:
        site.run(site.bob, "victim", gpus=8)
        model = site.model(approval=[], preemptions=1)
        propose(model, "first", "urgent", 8)
        site.ann.cancel("first")
        second = propose(model, "second", "urgent", 8)
        assert (second.state, second.prediction.preempts) == ("underway", [])
        assert len(site.told("notice_given")) == 1


def test_a_job_that_needed_no_approval_waits_on_under_a_new_token(site):
    site.run(site.bob, "wall", "steady", 8)
    proposal = propose(site.model(approval=[], valid_for="5s"), "mine")
    site.model(approval=[])
    assert wait_for(lambda: datetime.now(UTC) > proposal.expires)
    assert site.ada.proposal(proposal.id).cause is None
    site.bob.cancel("wall")
    site.until(site.ann, "mine", "running")


def test_a_run_under_way_when_its_price_rises_spends_what_it_is_billed(site):
    propose(site.model(approval=[]), "mine")
    site.until(site.ann, "mine", "running")
    amend(site, "price: 3600", "price: 360000")
    site.set_rails(approval=[])
    assert site.ann.job("mine").state == "running"
    site.ann.cancel("mine")
    site.until(site.ann, "mine", "cancelled")
    assert site.used().spent == site.ann.invoice().total


def test_what_is_pending_is_stopped_once_the_contract_drops_its_class_and_its_tenant(site):
    model = site.model()
    pending = [propose(model, "mine", "halting"), reserve(model, 1, opens_in=1)]
    contract = yaml.safe_load(site.ada.terms().contract)
    del contract["tenants"]["a"], contract["classes"]["halting"], contract["classes"]["firm"]
    assert site.ada.apply(wire.Amendment(contract=yaml.safe_dump(contract))).applied
    assert all("the tenant has no class" in approve(site.ada, each).cause for each in pending)
