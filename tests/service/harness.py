"""A real service in this process: SQLite, the local driver, and an emulated pool."""

import asyncio
import os
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tenure.client import wire
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus
from tenure.evidence.keys import signing_key
from tenure.formats.terms import load_terms
from tenure.ledger import Ledger
from tenure.model.time import wall_clock
from tenure.service.calls import Caller, RejectedError
from tenure.service.service import Service
from tests.servers.process import wait_for

LOOP = (Path(__file__).parents[2] / "examples" / "jobs" / "loop.sh").read_text()
OPERATOR = Caller("operator", sees_all=True)

TERMS = """
pool:
  margin: 2s
  hosts: [{name: "h[1-2]", gpus: 8, model: H100}]
contract:
  classes:
    reserved:
      start: {within: 1m}
      topology: any
      preemption: never
      billing: {price: 3600}
      sharing: {overflow: burst, lend_credit: 360}
    burst: &burst
      start: best-effort
      topology: any
      preemption: {notice: 20s}
      billing: {price: 1800, restart: credited}
      sharing: {borrow: true}
    reviewed: {<<: *burst, acceptance: {approver: reviewer}}
  tenants:
    a: {reservations: [{class: reserved, gpus: 8}]}
    b: {}
"""


@contextmanager
def serving(folder, terms_yaml=None, *, driver=None, database=None, tidy=True, **options):
    """With `tidy`, the jobs that are left are cancelled at the end."""
    state, start = folder / "state", wall_clock()
    state.mkdir(exist_ok=True)
    (folder / "terms.yaml").write_text(terms_yaml or TERMS)
    run_as = "root" if os.geteuid() == 0 else None
    driver = driver or LocalDriver(state / "runs", EmulatedGpus(), run_as=run_as)
    key, terms = signing_key(state / "signing-key.pem"), load_terms(folder / "terms.yaml", start)
    with closing(Ledger.open(database or state / "ledger.db")) as ledger:
        service = Service(ledger, driver, key, terms=terms, start=start, **options)
        service.start()
        try:
            assert wait_for(lambda: service.leads)
            yield service
        finally:
            if tidy and service.leads:
                wait_for(lambda: not _cancel_all(Desk(service)), 20)
            service.stop()


def _cancel_all(desk):
    jobs = desk.jobs(None, ("waiting", "running"), None, 1000).items
    for job in jobs:
        with suppress(RejectedError):
            desk.cancel(OPERATOR, job.tenant, job.name)
    return jobs


class Desk:
    """The service's methods, without `await`."""

    def __init__(self, service):
        self.service = service

    def __getattr__(self, name):
        return lambda *arguments: asyncio.run(getattr(self.service, name)(*arguments))

    def run(self, tenant, name, service_class, command=("sleep", "600"), who=OPERATOR, **keys):
        asked = {"name": name, "class": service_class, "gpus": 8, "command": list(command), **keys}
        return self.submit(who, tenant, wire.Submission.model_validate(asked))

    def until(self, tenant, name, state):
        assert wait_for(lambda: self.job(tenant, name).state == state), self.job(tenant, name)
        return self.job(tenant, name)


def loop(units, seconds=0.05):
    return ("sh", "-c", LOOP, "loop.sh", str(units), str(seconds))
