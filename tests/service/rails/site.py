"""A real server with a model, an operator and a person of each tenant."""

from contextlib import ExitStack, contextmanager

import pytest

from tenure import Client, ClientError, wire
from tests.server.live import api_over
from tests.servers.process import wait_for
from tests.service.harness import serving

# At these prices a GPU-second costs 1.00 on spot and 2.00 as urgent.
TERMS = """
pool:
  margin: 2s
  hosts: [{name: h1, gpus: 8, model: H100}]
contract:
  data: {open: {}, patient: {}}
  classes:
    spot: &spot
      start: best-effort
      topology: any
      preemption: {notice: 1s}
      billing: {price: 3600}
      sharing: {borrow: true}
    halting: {<<: *spot, disposition: stop}
    warned: {<<: *spot, disposition: notice}
    steady: {start: best-effort, topology: any, preemption: never, billing: {price: 3600}}
    urgent: {priority: 10, start: best-effort, topology: any, preemption: never, billing: {price: 7200}}
    firm: {start: {within: 5m}, topology: any, preemption: never, billing: {price: 2.00}}
  tenants: {a: {}, b: {}}
"""
RAILS = {
    "actions": ["read_jobs", "read_logs", "quote", "submit", "reserve", "cancel"],
    "tenants": ["a"],
    "classes": ["spot", "halting", "warned", "urgent", "firm"],
    "data": ["open"],
    "gpus": 8,
    "spend": "100000",
    "preemptions": 8,
    "calls_a_minute": 6000,
}


def job(name=None, service_class="spot", gpus=1, command=("sleep", "600"), **keys):
    return wire.Submission(name=name, service_class=service_class, gpus=gpus, command=list(command), **keys)


def propose(model, *arguments, limit="10m", key=None, **keys):
    asked = wire.ProposalRequest(submit=job(*arguments, limit=limit, **keys), reason="to test")
    return model.propose(asked, key=key)


def approve(person, proposal, **keys):
    return person.approve(proposal.id, wire.Approval(digest=proposal.digest, **keys))


@contextmanager
def refused(code, saying=None):
    with pytest.raises(ClientError, match=saying) as caught:
        yield
    assert caught.value.code == code


def beyond(rail):
    return refused("beyond_rails", f"rail `{rail}`")


class Site:
    def __init__(self, api, stack):
        self.api, self._stack = api, stack
        self.ada = self.person("operator", None, "ada")
        self.ann, self.bob = self.person("tenant", "a", "ann"), self.person("tenant", "b", "bob")

    def client(self, secret, tenant=None):
        return self._stack.enter_context(Client(self.api.url, secret, tenant=tenant, patience=0, timeout=60))

    def person(self, role, tenant=None, name=None):
        return self.client(self.api.token(role, tenant, name).secret)

    def model(self, name="planner", valid_for="1d", **changes):
        asked = {"principal": name, "role": "model", "valid_for": valid_for, "rails": RAILS | changes}
        self.token = self.ada.create_token(wire.TokenRequest.model_validate(asked))
        return self.client(self.token.secret, "a")

    def set_rails(self, **changes):
        return self.ada.set_rails("planner", wire.Rails.model_validate(RAILS | changes))

    def used(self):
        return next(self.ada.models()).used

    def told(self, kind):
        return [each.event for each in self.ada.events() if each.event["type"] == kind]

    def run(self, person, name, *arguments, **keys):
        person.submit(job(name, *arguments, **keys))
        return self.until(person, name, "running")

    def until(self, person, name, state):
        assert wait_for(lambda: person.job(name).state == state), person.job(name)
        return person.job(name)

    def ended(self, proposal):
        assert wait_for(lambda: self.ada.proposal(proposal.id).state not in ("pending", "underway"))
        return self.ada.proposal(proposal.id)


@contextmanager
def site_in(folder, terms=TERMS, *, tidy=True, database=None, **options):
    with (
        serving(folder, terms, tidy=tidy, database=database) as service,
        api_over(service, limits={"heavy_calls": 64}, **options) as api,
        ExitStack() as stack,
    ):
        yield Site(api, stack)
