"""The views of one small pool, over HTTP. The tests of `busy` share it, and leave it as they found it."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tenure.model.events import HostLimited
from tests.server.live import api_over, code, submit
from tests.service.harness import loop, serving
from tests.service.overview.looking import view

TERMS = """
pool:
  margin: 2s
  hosts:
    - {name: "h[1-2]", gpus: 4, model: H100, topology: {zone: z1, rack: r2}}
    - {name: cut, gpus: 2, model: A100, topology: {zone: z1, rack: r1}, mig: [[3g.40gb, 1g.10gb]]}
    - {name: vault, gpus: 1, model: L40S, topology: {zone: z1, rack: r1}}
  maintenance: [{hosts: [cut], from: 3d, until: 4d}]
  prerequisites: [{name: sealed, hosts: [vault], valid_for: 1h}]
contract:
  data: {secret: {}}
  classes:
    reserved:
      start: {within: 1m}
      topology: any
      preemption: never
      billing: {price: 4}
      sharing: {lend_credit: 3600}
    burst:
      start: best-effort
      topology: any
      preemption: {notice: 30s}
      billing: {price: 1.20}
      sharing: {borrow: true}
      lease: 1h
      disposition: stop
  tenants:
    owner:
      reservations:
        - {name: base, class: reserved, gpus: 4, blocks: 2, model: H100, until: 2d}
        - {name: later, class: reserved, gpus: 4, model: H100, from: 40d, until: 41d}
    guest: {classes: [burst], weight: 3}
    third: {classes: [burst]}
"""
SLEEP = ["sleep", "600"]
OWN_ROUTES = ("queue", "calendar", "usage", "timeline", "offer")


@contextmanager
def pool(folder):
    with serving(folder, TERMS) as service, api_over(service) as api:
        api.operator = api.client("operator")
        yield api


def run(api, tenant, name, until="running", kind="burst", **asked):
    asked = {"class": kind, "model": "H100", "command": SLEEP, **asked}
    return submit(api.operator, tenant, until, name=name, **asked)


def letters(drawn):
    return {host["name"]: host["gpus"] for host in drawn["hosts"]}


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """The owner fills one block, the guest borrows three GPUs of the other, and two jobs wait."""
    with pool(tmp_path_factory.mktemp("busy")) as api:
        run(api, "guest", "brief", "accepted", command=list(loop(2)))
        run(api, "owner", "train", kind="reserved", gpus=4, command=list(loop(100_000)))
        run(api, "guest", "tune", gpus=3, limit="2h")
        run(api, "guest", "sliver", model="A100", slice="3g.40gb")
        run(api, "third", "next", "waiting", gpus=4, limit="1h")
        run(api, "third", "barred", "waiting", model="L40S")
        yield api


def test_the_map_has_a_letter_and_a_holder_for_each_device(busy):
    drawn = view(busy.operator, "/v1/map")
    assert (drawn["levels"], drawn["provenance"]) == (["zone", "rack"], "emulated")
    assert [host["domain"] for host in drawn["hosts"]] == ["z1/r1", "z1/r1", "z1/r2", "z1/r2"]
    cut, vault, *big = drawn["hosts"]
    assert (cut["gpus"], cut["names"]) == ("fbf", ["cut/0", "cut/1.0", "cut/1.1"])
    assert (vault["gpus"], vault["closed"]) == ("c", "prerequisite sealed does not hold")
    lent, full = sorted(big, key=lambda host: host["gpus"])
    assert (lent["gpus"], full["gpus"]) == ("bbbr", "hhhh")
    holders = [drawn["holders"][each] for each in (*lent["holders"][2:], full["holders"][0])]
    assert [(each["tenant"], each["job"], each["reservation"]) for each in holders] == [
        ("guest", "tune", None),
        ("owner", None, "base"),
        ("owner", "train", "base"),
    ]
    counts = {state: count for state, count in drawn["counts"].items() if count}
    assert counts == {"held": 4, "borrowed": 4, "reserved": 1, "closed": 1, "free": 2}


def test_the_map_can_be_had_without_holders_and_then_a_host_at_a_time(busy):
    whole, light = view(busy.operator, "/v1/map"), view(busy.operator, "/v1/map", holders=False)
    assert (letters(light), light["holders"], light["hosts"][0]["holders"]) == (letters(whole), [], [])
    one = view(busy.operator, "/v1/map", host="cut")
    assert [host["holders"] for host in one["hosts"]] == [[None, 0, None]]
    assert [each["job"] for each in one["holders"]] == ["sliver"]


def test_a_crowded_pool_makes_no_estimates_and_promises_none_to_come(busy, monkeypatch):
    monkeypatch.setattr("tenure.service.overview.estimates.MOST_JOBS", 2)
    with api_over(busy.service) as api:
        queue = view(api.client("operator"), "/v1/queue", lambda queue: not queue["estimating"])
    assert (queue["estimated"], queue["items"][0]["estimate"]) == (None, None)


def test_the_overview_is_the_status(busy):
    overview, status = view(busy.operator, "/v1/overview"), view(busy.operator, "/v1/status")
    assert status["gpus_held"] == {"owner": 4, "guest": pytest.approx(3 + 3 / 7), "third": 0}
    assert status["jobs"] == {"waiting": 2, "running": 3, "finished": 0}
    assert all(overview[key] == status[key] for key in status.keys() - {"events"})


def test_the_queue_gives_the_reasons_and_estimates_of_why(busy):
    queue = view(busy.operator, "/v1/queue", lambda queue: not queue["estimating"])
    assert [(each["name"], each["waits_for"]["reason"]) for each in queue["items"]] == [
        ("next", "capacity"),
        ("barred", "prerequisite"),
    ]
    why = view(busy.operator, "/v1/tenants/third/jobs/next/why")
    assert [each["estimate"] for each in queue["items"]] == [why["estimate"], None]
    assert why["estimate"] > queue["estimated"]
    assert "sealed unverifiable" in queue["items"][1]["waits_for"]["text"]


def test_the_queue_is_paged_and_need_not_estimate(busy):
    first = view(busy.operator, "/v1/queue", limit=1, estimates=False)
    second = view(busy.operator, "/v1/queue", limit=1, after=first["next"])
    assert [each["name"] for each in first["items"] + second["items"]] == ["next", "barred"]
    assert (first["total"], first["estimated"], second["next"]) == (2, None, None)


def test_a_tenant_is_not_shown_the_view_that_an_operator_just_had_of_it(busy):
    path, third = "/v1/tenants/third/queue", busy.client("tenant", "third")
    assert "sealed" in view(busy.operator, path)["items"][1]["waits_for"]["text"]
    for each in view(third, path)["items"]:
        why = view(third, f"/v1/tenants/third/jobs/{each['name']}/why")
        assert each["waits_for"] == why["waits_for"]
        assert "sealed" not in each["waits_for"]["text"]


@pytest.mark.parametrize("route", OWN_ROUTES)
def test_a_tenant_reads_nothing_of_the_others(busy, route):
    theirs = {
        "guest": ("owner", "train", "base", "third", "vault"),
        "third": ("owner", "guest", "tune", "h1"),
    }
    for tenant, words in theirs.items():
        text = busy.client("tenant", tenant).get(f"/v1/tenants/{tenant}/{route}").raise_for_status().text
        assert not [word for word in words if f'"{word}' in text or f'{word}"' in text]


def test_the_calendar_says_how_much_is_in_use_idle_and_lent(busy):
    calendar = view(busy.operator, "/v1/calendar")
    (base,) = calendar["reservations"]
    assert [base[key] for key in ("name", "size", "in_use", "idle")] == ["base", 8, 4, 4]
    # Lending is counted over the pool, whose three unreserved GPUs are borrowed first.
    assert base["lent"] == pytest.approx(3 / 7)
    assert float(base["earned"]) == pytest.approx(base["lent_gpu_hours"] * 3600, abs=1e-5)
    assert (calendar["gpus"], [each["hosts"] for each in calendar["maintenance"]]) == (11, [["cut"]])


def test_the_calendar_shows_the_span_that_is_asked_for(busy):
    since = (datetime.now(UTC) + timedelta(days=20)).isoformat()
    calendar = view(busy.operator, "/v1/calendar", **{"from": since})
    assert [(each["name"], each["in_use"]) for each in calendar["reservations"]] == [("later", None)]
    assert calendar["maintenance"] == []


def test_an_owner_is_told_what_lending_earned_and_not_who_borrows_now(busy):
    owner = busy.client("tenant", "owner")
    calendar = view(
        owner, "/v1/tenants/owner/calendar", lambda each: float(each["reservations"][0]["earned"])
    )
    assert (calendar["gpus"], calendar["maintenance"], calendar["reservations"][0]["lent"]) == (None,) * 3
    invoice = view(owner, "/v1/tenants/owner/invoices/current")
    (credit,) = (line for line in invoice["lines"] if line["kind"] == "lent")
    assert 0 < float(calendar["reservations"][0]["earned"]) <= -float(credit["amount"])


def test_an_emulated_pool_is_held_and_never_busy(busy):
    usage = view(busy.operator, "/v1/usage")
    assert [(each["tenant"], each["model"], each["held"], each["borrowed"]) for each in usage["rows"]] == [
        ("guest", "A100", pytest.approx(3 / 7), pytest.approx(3 / 7)),
        ("guest", "H100", 3, 3),
        ("owner", "H100", 4, 0),
    ]
    assert [(each["model"], each["held"]) for each in usage["models"]][1] == ("H100", 7)
    for each in (usage["total"], *usage["rows"], *usage["tenants"], *usage["models"]):
        assert (each["busy"], each["measured"], each["sources"]) == (None, 0, [])
    assert "emulated" in usage["unmeasured"]


def test_fairness_sets_weights_beside_shares_for_operators_alone(busy):
    shares = view(busy.operator, "/v1/usage")["fairness"]
    assert [(each["tenant"], each["entitled"], each["share"], each["waiting"]) for each in shares] == [
        ("owner", None, 0, 0),
        ("guest", 0.75, 1, 0),
        ("third", 0.25, 0, 2),
    ]
    assert view(busy.client("tenant", "guest"), "/v1/tenants/guest/usage")["fairness"] is None


def test_progress_has_steps_and_while_it_runs_units(busy):
    running = view(busy.operator, "/v1/tenants/owner/jobs/train/progress", lambda each: each["done"])
    assert ([each["step"] for each in running["steps"]], running["total"]) == (["working"], 100_000)
    over = view(busy.operator, "/v1/tenants/guest/jobs/brief/progress")
    assert ([each["step"] for each in over["steps"]], over["done"]) == (["working", "done"], None)
    silent = view(busy.operator, "/v1/tenants/guest/jobs/tune/progress")
    assert (silent["steps"], silent["done"], silent["total"]) == ([], None, None)


def test_the_timeline_has_runs_that_are_over_and_runs_that_go_on(busy):
    timeline = view(busy.operator, "/v1/timeline")
    data = timeline["data"]
    assert (timeline["jobs"], timeline["complete"], len(data["lanes"]), data["gpus"]) == (6, True, 4, 11)
    runs = {
        data["jobs"][job][0]: (end, data["texts"][ended]) for job, _, end, _, _, _, ended, *_ in data["runs"]
    }
    assert runs.pop("guest/brief")[1] == "finished"
    assert runs == dict.fromkeys(("owner/train", "guest/tune", "guest/sliver"), (data["length"], None))
    assert sorted(gpus for _, end, gpus in data["waits"] if end == data["length"]) == [1, 4]
    own = view(busy.client("tenant", "owner"), "/v1/tenants/owner/timeline")["data"]
    assert ([job[0] for job in own["jobs"]], len(own["lanes"])) == (["owner/train"], 1)


def test_a_timeline_of_too_much_is_cut_and_says_so(busy, monkeypatch):
    monkeypatch.setattr("tenure.service.overview.recent.MOST_EVENTS", 3)
    monkeypatch.setattr("tenure.service.overview.timeline.MOST_JOBS", 3)
    timeline = view(busy.operator, "/v1/timeline", hours=1)
    data = timeline["data"]
    assert (timeline["jobs"], timeline["complete"]) == (3, False)
    assert [run[1:3] for run in data["runs"]] == [[0, data["length"]]] * 3


def test_an_offer_has_a_tenants_classes_and_only_the_hardware_that_it_knows(busy):
    offer = view(busy.client("tenant", "third"), "/v1/tenants/third/offer")
    (burst,) = offer["classes"]
    assert (burst["name"], burst["price"], burst["clauses"]["notice"]) == (
        "burst",
        "1.20",
        "30s before a preemption",
    )
    assert (offer["models"], offer["data"]) == ([], [])
    offer = view(busy.operator, "/v1/tenants/third/offer")
    assert (offer["models"], offer["data"]) == (["A100", "H100", "L40S"], ["secret"])
    assert offer["slices"] == ["1g.10gb", "3g.40gb"]


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/v1/queue?after=x", (422, "invalid_request")),
        ("/v1/map?host=nowhere", (404, "no_such_host")),
        ("/v1/queue?limit=201", (422, "invalid")),
        ("/v1/timeline?hours=nan", (422, "invalid")),
        ("/v1/calendar?from=2030-01-01T00:00:00", (422, "invalid")),
        ("/v1/calendar?until=2000-01-01T00:00:00Z", (422, "invalid_request")),
        ("/v1/tenants/owner/jobs/tune/progress", (404, "no_such_job")),
        *((f"/v1/tenants/nobody/{route}", (404, "no_such_tenant")) for route in OWN_ROUTES),
    ],
)
def test_a_bad_request_is_told_why(busy, path, answer):
    assert code(busy.operator.get(path)) == answer


def test_a_borrower_under_notice_and_a_cordon_show_on_the_map(tmp_path):
    with pool(tmp_path) as api:
        assert letters(view(api.operator, "/v1/map"))["h1"] == "rrrr"
        run(api, "guest", "all", gpus=4, workers=2)
        api.operator.put("/v1/hosts/cut/cordon", json={"reason": "a fan"}).raise_for_status()
        run(api, "owner", "back", "waiting", "reserved", gpus=4)
        drawn = view(api.operator, "/v1/map", lambda drawn: drawn["counts"]["notice"])
        assert letters(drawn) == {"cut": "ccc", "vault": "c", "h1": "nnnn", "h2": "nnnn"}
        assert drawn["hosts"][0]["closed"] == "a fan"
        assert drawn["holders"][0]["stop_at"] > drawn["at"]
        assert view(api.operator, "/v1/tenants/guest/jobs/all/progress")["stop_at"]
        (back,) = view(api.operator, "/v1/queue", estimates=False)["items"]
        assert (back["waits_for"]["reason"], back["deadline"] > back["submitted"]) == ("reclaiming", True)


def test_what_a_cluster_withholds_shows_by_count(tmp_path):
    with pool(tmp_path) as api:
        for host, limit in (("cut", {"taken": {"A100": 1}}), ("h1", {"closed": "it is not ready"})):
            event = partial(HostLimited, host=host, **limit)
            asyncio.run(api.service.read(lambda leader, event=event: leader.record(event(leader.state.now))))
        drawn = view(api.operator, "/v1/map")
        assert letters(drawn) == {"cut": "tff", "vault": "c", "h1": "cccc", "h2": "rrrr"}
        assert drawn["hosts"][2]["closed"] == "it is not ready"


def test_a_lost_prerequisite_shows_what_it_has_closed(tmp_path):
    def closures(standing):
        attestation = {"standing": standing, "evidence": "seen"}
        api.operator.post("/v1/prerequisites/sealed/attestations", json=attestation).raise_for_status()
        return view(api.operator, "/v1/closures", lambda page: page["items"][-1]["standing"] == standing)[
            "items"
        ]

    with pool(tmp_path) as api:
        ledger, sealed = closures("holds")
        assert (ledger["name"], ledger["kind"], ledger["closes"]) == ("ledger", "built_in", "everything")
        assert (sealed["hosts"], sealed["gpus"], sealed["attested_by"]) == (["vault"], 0, "operator")
        run(api, "guest", "inside", model="L40S")
        run(api, "guest", "outside", model="A100")
        run(api, "guest", "unaffected", "waiting", model="A100")
        run(api, "third", "held-up", "waiting", model="L40S")
        _, sealed = closures("failed")
        assert (sealed["gpus"], sealed["jobs"], sealed["running"]) == (1, ["third/held-up"], 1)
        (lease,) = sealed["leases"]
        assert (lease["job"], lease["lapsed"], lease["disposition"]) == ("inside", False, "stop")
        lasts = datetime.fromisoformat(lease["lapses"]) - datetime.fromisoformat(sealed["since"])
        assert lasts == timedelta(hours=1)
