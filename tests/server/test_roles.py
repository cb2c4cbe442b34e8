"""Every route, as everyone."""

import re
from pathlib import Path

import pytest

from tenure.model.rails import ACTIONS
from tests.server.live import JOB, code, submit

# Routes under {t} are tried on tenant `a`. The columns:
WHO = {
    "operator": ("operator", None),
    "auditor": ("auditor", None),
    "tenant": ("tenant", "a"),
    "acceptor": ("acceptor", "a"),
    "another tenant": ("tenant", "b"),
    "another's acceptor": ("acceptor", "b"),
    "stranger": (None, None),
    "host": ("host", None),
    "model": None,  # With every action that rails can allow, for tenant `a`.
}
TABLE = """
                                                   oper audi tena acce t(b) a(b) none host model
POST   {t}/jobs                                     201  403  201  403  403  403  401  403  403
GET    {t}/jobs                                     200  200  200  200  403  403  401  403  200
GET    {t}/jobs/{name}                              200  200  200  200  403  403  401  403  200
GET    {t}/jobs/{name}/why                          200  200  200  200  403  403  401  403  200
GET    {t}/jobs/{name}/logs                         200  403  200  200  403  403  401  403  200
POST   {t}/jobs/{name}/cancel                       200  403  200  403  403  403  401  403  403
POST   {t}/jobs/{name}/acceptance                   403  403  403  200  403  403  401  403  403
POST   {t}/quotes/job                               200  200  200  403  403  403  401  403  200
POST   {t}/quotes/reservation                       200  200  200  403  403  403  401  403  200
POST   {t}/reservations                             201  403  201  403  403  403  401  403  403
GET    {t}/reservations                             200  200  200  403  403  403  401  403  200
GET    {t}/invoices                                 200  200  200  403  403  403  401  403  200
GET    {t}/invoices/{period}                        200  200  200  403  403  403  401  403  200
POST   {t}/invoices/{period}/corrections            201  403  403  403  403  403  401  403  403
GET    {t}/terms                                    200  200  200  403  403  403  401  403  200
GET    {t}/events                                   200  200  200  403  403  403  401  403  403
GET    {t}/events/stream                            200  200  200  403  403  403  401  403  403
GET    {t}/head                                     200  200  200  403  403  403  401  403  403
GET    {t}/packet                                   200  200  200  403  403  403  401  403  403
GET    {t}/queue                                    200  200  200  200  403  403  401  403  200
GET    {t}/timeline                                 200  200  200  200  403  403  401  403  200
GET    {t}/jobs/{name}/progress                     200  200  200  200  403  403  401  403  200
GET    {t}/offer                                    200  200  200  403  403  403  401  403  200
GET    {t}/calendar                                 200  200  200  403  403  403  401  403  200
GET    {t}/usage                                    200  200  200  403  403  403  401  403  200
POST   {t}/proposals                                403  403  403  403  403  403  401  403  201
GET    {t}/proposals                                200  200  200  403  403  403  401  403  200
GET    {t}/proposals/{id}                           200  200  200  403  403  403  401  403  200
POST   {t}/proposals/{id}/approval                  200  403  200  403  403  403  401  403  403
POST   {t}/proposals/{id}/rejection                 200  403  200  403  403  403  401  403  403
GET    /v1/jobs                                     200  200  403  403  403  403  401  403  403
GET    /v1/terms                                    200  200  403  403  403  403  401  403  403
POST   /v1/terms                                    200  403  403  403  403  403  401  403  403
GET    /v1/events                                   200  200  403  403  403  403  401  403  403
GET    /v1/events/stream                            200  200  403  403  403  403  401  403  403
GET    /v1/head                                     200  200  403  403  403  403  401  403  403
GET    /v1/packet                                   200  200  403  403  403  403  401  403  403
POST   /v1/periods/close                            200  403  403  403  403  403  401  403  403
GET    /v1/status                                   200  200  403  403  403  403  401  403  200
GET    /v1/overview                                 200  200  403  403  403  403  401  403  200
GET    /v1/map                                      200  200  403  403  403  403  401  403  200
GET    /v1/closures                                 200  200  403  403  403  403  401  403  200
GET    /v1/reservations                             200  200  403  403  403  403  401  403  200
GET    /v1/calendar                                 200  200  403  403  403  403  401  403  200
GET    /v1/usage                                    200  200  403  403  403  403  401  403  200
GET    /v1/queue                                    200  200  403  403  403  403  401  403  403
GET    /v1/timeline                                 200  200  403  403  403  403  401  403  403
GET    /v1/hosts                                    200  200  403  403  403  403  401  403  200
PUT    /v1/hosts/{host}/cordon                      200  403  403  403  403  403  401  403  403
DELETE /v1/hosts/{host}/cordon                      200  403  403  403  403  403  401  403  403
POST   /v1/hosts/{host}/reports                     403  403  403  403  403  403  401  404  403
GET    /v1/prerequisites                            200  200  403  403  403  403  401  403  200
POST   /v1/prerequisites/{prerequisite}/attestations 200 403  403  403  403  403  401  403  403
GET    /v1/effects                                  200  200  403  403  403  403  401  403  200
POST   /v1/resolutions                              404  403  403  403  403  403  401  403  403
POST   /v1/qualifications                           422  403  403  403  403  403  401  403  403
GET    /v1/qualifications                           200  403  403  403  403  403  401  403  403
POST   /v1/proposals                                403  403  403  403  403  403  401  403  422
GET    /v1/proposals                                200  200  403  403  403  403  401  403  200
GET    /v1/proposals/{id}                           200  200  403  403  403  403  401  403  200
POST   /v1/proposals/{id}/approval                  200  403  403  403  403  403  401  403  403
POST   /v1/proposals/{id}/rejection                 200  403  403  403  403  403  401  403  403
GET    /v1/models                                   200  200  403  403  403  403  401  403  403
PUT    /v1/models/{name}/rails                      200  403  403  403  403  403  401  403  403
GET    /v1/rails                                    403  403  403  403  403  403  401  403  200
GET    /v1/tokens                                   200  403  403  403  403  403  401  403  403
POST   /v1/tokens                                   201  403  403  403  403  403  401  403  403
DELETE /v1/tokens/{id}                              200  403  403  403  403  403  401  403  403
GET    /metrics                                     200  200  403  403  403  403  401  403  403
GET    /v1/whoami                                   200  200  200  200  200  200  401  200  200
POST   /v1/session                                  200  200  200  200  200  200  401  403  403
GET    /v1/session                                  204  204  204  204  204  204  204  204  403
DELETE /v1/session                                  204  204  204  204  204  204  401  204  403
POST   /v1/progress                                 403  403  403  403  403  403  401  403  403
GET    /v1/key                                      200  200  200  200  200  200  200  200  200
GET    /healthz                                     200  200  200  200  200  200  200  200  200
GET    /readyz                                      200  200  200  200  200  200  200  200  200
GET    /openapi.json                                200  200  200  200  200  200  200  200  200
"""
ROWS = [line.replace("{t}", "/v1/tenants/{tenant}").split() for line in TABLE.strip().splitlines()[1:]]
EXPECTED = {(method, path): dict(zip(WHO, map(int, row), strict=True)) for method, path, *row in ROWS}

RAILS = {"actions": ACTIONS, "tenants": ["a"], "classes": ["spot", "firm"], "gpus": 99, "spend": 99}
RAILS |= {"calls_a_minute": 6000}
PROPOSAL = {"submit": JOB | {"limit": "1m"}, "reason": "to test"}
BODIES = {
    "proposals": PROPOSAL,
    "rejection": {},
    "rails": RAILS,
    "jobs": JOB,
    "acceptance": {"result": "accepted"},
    "job": {"class": "spot", "gpus": 1},
    "reservation": {"class": "firm", "gpus": 1},
    "reservations": {"class": "firm", "gpus": 1},
    "corrections": {"amount": "-1", "reason": "goodwill"},
    "terms": {"dry_run": True},
    "reports": {"gpus": None},
    "cordon": {"reason": "repair"},
    "attestations": {"standing": "holds", "evidence": "seen"},
    "resolutions": {"gpu": "not-quarantined", "fence": "restarted"},
    "qualifications": {"gpu": "not-pooled", "hosts": ["h1", "h2"]},
    "tokens": {"principal": "new", "role": "auditor"},
}


class Trial:
    def __init__(self, api):
        # All bear the approver's name, so only the role can stand in the way of accepting.
        self.clients = {who: api.client(*its, "ann") for who, its in WHO.items() if its}
        self.clients["host"] = api.client("host", name="h1")
        self.api, self.operator = api, self.clients["operator"]
        made = self.operator.post("/v1/tokens", json={"principal": "ann", "role": "model", "rails": RAILS})
        self.clients["model"] = api.bearing(made.json()["secret"])
        self.finished = submit(self.operator, until="finished", **{"class": "judged"})
        assert self.operator.post("/v1/periods/close").status_code == 200

    def pending(self):
        proposals = "/v1/tenants/a/proposals"
        waiting = self.operator.get(proposals, params={"state": "pending"}).json()["items"]
        proposal = waiting[0] if waiting else self.clients["model"].post(proposals, json=PROPOSAL).json()
        return proposal["id"], proposal["digest"]

    def ask(self, who, method, path, tenant="a"):
        last, job = path.rpartition("/")[2], self.finished
        if last == "cancel":
            job = submit(self.operator, command=["sleep", "60"])
        names = {"name": job.rpartition("/")[2], "period": 1, "host": "h1", "prerequisite": "sealed%2F100%25"}
        body = BODIES.get(last) if method in ("POST", "PUT") else None
        if "/proposals/" in path:
            names["id"], digest = self.pending()
            body = {"digest": digest} if last == "approval" else body
        elif "{id}" in path:
            names["id"] = self.api.token("auditor").id
        url = path.format(tenant=tenant, **names | ({"name": "ann"} if last == "rails" else {}))
        with self.clients[who].stream(method, url, json=body) as reply:
            if reply.status_code >= 400:
                reply.read()
            return reply


@pytest.fixture
def trial(api):
    return Trial(api)


def test_every_route_as_every_role_and_as_a_stranger(trial):
    routes = [(method, route.path) for route in trial.api.server.app.routes for method in route.methods]
    found = {route: {who: trial.ask(who, *route).status_code for who in WHO} for route in routes}
    assert found == EXPECTED


def test_a_tenant_cannot_tell_whether_another_exists_whatever_the_site_permits(start, tmp_path):
    (tmp_path / "open.cedar").write_text("permit (principal, action, resource);")
    trial = Trial(start(access_rules=tmp_path / "open.cedar"))
    for (method, path), expected in EXPECTED.items():
        for who in ("another tenant", "another's acceptor"):
            real, unreal = (trial.ask(who, method, path, tenant) for tenant in ("a", "nobody"))
            assert real.status_code == unreal.status_code == expected[who], (method, path)
            assert real.status_code < 300 or real.content == unreal.content


def test_no_rule_lets_a_model_do_more_and_each_refusal_is_counted(start, tmp_path):
    (tmp_path / "open.cedar").write_text("permit (principal, action, resource);")
    trial, refusals = Trial(start(access_rules=tmp_path / "open.cedar")), 0
    for (method, path), expected in EXPECTED.items():
        assert trial.ask("model", method, path).status_code == expected["model"], path
        others = ("b", "nobody") if "{tenant}" in path else ()
        assert all(code(trial.ask("model", method, path, each)) == (403, "beyond_rails") for each in others)
        refusals += (expected["model"] == 403) + len(others)
    assert trial.operator.get("/v1/models").json()["items"][0]["used"]["refusals"] == refusals


def test_no_rule_lets_a_host_do_more_or_anyone_else_report_for_it(start, tmp_path):
    (tmp_path / "open.cedar").write_text("permit (principal, action, resource);")
    trial = Trial(start(access_rules=tmp_path / "open.cedar"))
    for route, expected in EXPECTED.items():
        assert trial.ask("host", *route).status_code == expected["host"], route
    for role, tenant, name in (("operator", None, "h1"), ("tenant", "a", "h1"), ("host", None, "h2")):
        reply = trial.api.client(role, tenant, name).post("/v1/hosts/h1/reports", json=BODIES["reports"])
        assert code(reply) == (403, "forbidden")


def test_a_hosts_token_needs_a_host_of_the_pool_and_its_reports_are_not_logged(api, caplog):
    operator, asked = api.client("operator"), {"principal": "h1", "role": "host"}
    assert "no host" in operator.post("/v1/tokens", json=asked | {"principal": "h99"}).json()["detail"]
    assert "no tenant" in operator.post("/v1/tokens", json=asked | {"tenant": "a"}).json()["detail"]
    with caplog.at_level("INFO", "tenure.server"):
        host = api.bearing(operator.post("/v1/tokens", json=asked).json()["secret"])
        # It is let through to the service, where no fabric reaches it.
        assert code(host.post("/v1/hosts/h1/reports", json=BODIES["reports"])) == (404, "no_such_host")
    assert [each.operation for each in caplog.records if each.name == "tenure.server"] == ["create_token"]


def test_an_operator_is_told_of_an_unknown_tenant_on_every_route(trial):
    for (method, path), expected in EXPECTED.items():
        if "{tenant}" in path and expected["operator"] != 403:
            assert code(trial.ask("operator", method, path, "nobody"))[0] == 404, (method, path)


def test_the_token_of_a_tenant_that_is_gone_is_told_of_no_other(trial):
    trial.clients["gone"] = trial.api.client("tenant", "gone")
    for (method, path), expected in EXPECTED.items():
        if "{tenant}" in path and expected["tenant"] != 403:
            reply = trial.ask("gone", method, path, "gone")
            assert code(reply)[0] == 404
            assert "Ünï" not in reply.json()["detail"]


def test_a_tenants_own_routes_show_nothing_of_another(api):
    ours, theirs = api.client("tenant", "a"), api.client("tenant", "b", "their-person")
    submit(theirs, "b", name="their-job", until="accepted")
    theirs.post("/v1/tenants/b/reservations", json={"name": "their-block", "class": "firm", "gpus": 1})
    job = submit(ours, until="accepted")
    lists = ("jobs", "reservations", "invoices/current", "terms", "events")
    for path in (job, f"{job}/why", *(f"/v1/tenants/a/{each}" for each in lists)):
        assert not re.search("their-|Ünï", ours.get(path).raise_for_status().text), path
    for name in ("their-job", "b%2Ftheir-job", "..%2Fb%2Ftheir-job"):
        assert code(ours.get(f"/v1/tenants/a/jobs/{name}"))[0] == 404


def test_the_manuals_rules_do_what_it_says(start, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "security.md").read_text()
    rules = re.search(r"```cedar\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "site.cedar").write_text(rules.replace("research", "a").replace("sealed", "sealed/100%"))
    api = start(access_rules=tmp_path / "site.cedar")
    intern, jobs = api.client("tenant", "a", "intern-1"), "/v1/tenants/a/jobs"
    assert intern.post(jobs, json=JOB | {"gpus": 2}).status_code == 201
    for large in ({"gpus": 3}, {"gpus": 1, "workers": 3}, {"gpus": [2, 1]}):
        assert "interns run small jobs" in intern.post(jobs, json=JOB | large).json()["detail"]
    assert "only Dana" in intern.post(jobs, json=JOB | {"data": "patient"}).json()["detail"]
    reservation = BODIES["reservations"] | {"data": "patient"}
    assert "only Dana" in intern.post("/v1/tenants/a/reservations", json=reservation).json()["detail"]
    assert "need a person" in api.client("operator").post("/v1/resolutions").json()["detail"]
    checker, attest = api.client("auditor", name="enclave-check"), "/v1/prerequisites/{}/attestations"
    assert checker.post(attest.format("sealed%2F100%25"), json=BODIES["attestations"]).status_code == 200
    assert checker.post(attest.format("other"), json=BODIES["attestations"]).status_code == 403
