"""A model proposes to move a GPU, and an operator approves."""

from tenure import wire
from tests.servers.process import wait_for
from tests.service.fabrics.rack import rack
from tests.service.rails.site import approve, propose, refused

RAILS = wire.Rails(
    actions=["move", "submit"],
    tenants=["hospital"],
    classes=["urgent"],
    data=["patient"],
    gpus=1,
    spend=100,
    preemptions=1,
    calls_a_minute=6000,
    approval=[],
)


def planner(site):
    assert wait_for(lambda: site.told("versions_seen"))
    return site.client(principal="planner", role="model", rails=RAILS)


def move(model, host="sealed"):
    return model.propose(
        wire.ProposalRequest(move=wire.MoveRequest(gpu="gpu-a", host=host), reason="warm up")
    )


def ended(site, proposal):
    assert wait_for(lambda: site.ada.proposal(proposal.id).state != "underway")
    return site.ada.proposal(proposal.id)


def effects(site):
    return [(each["kind"], each["host"]) for each in site.told("effect_intended")]


def test_an_idle_gpu_moves_only_once_an_operator_approves_and_a_job_then_finds_it_there(tmp_path):
    with rack(tmp_path) as site:
        model = planner(site)
        with refused("invalid_request"):
            move(model, "bargain")
        proposal = move(model)
        assert (proposal.state, site.emulator.log) == ("pending", [])
        assert "It moves gpu-a from batch to sealed." in proposal.prediction.sentences
        with refused("no_such_proposal"):
            approve(site.hospital, proposal)
        assert ended(site, approve(site.ada, proposal)).state == "done"
        site.ask_for_it()
        assert wait_for(site.served)
        assert effects(site) == [("detach", "batch"), ("attach", "sealed")]
        site.assert_nothing_was_unsafe()


def test_a_gpu_that_a_job_has_taken_since_stays_and_a_job_that_needs_it_is_told_the_move(tmp_path):
    with rack(tmp_path) as site:
        model = planner(site)
        proposal = move(model)
        site.hold_the_gpu()
        assert "gpu-a is granted to a job" in approve(site.ada, proposal).cause
        assert site.emulator.log == []
        job = propose(model.for_tenant("hospital"), "triage", "urgent", data="patient", command=["true"])
        assert job.prediction.moves == [wire.Moved(gpu=None, source=None, host="sealed")]
        whole = site.ada.proposal(job.id).prediction
        assert (whole.moves[0].source, whole.preempts[0].job) == ("batch", "nightly")
        assert wait_for(site.served)


def test_a_job_that_would_now_need_a_move_is_stopped_before_any_effect(tmp_path):
    with rack(tmp_path) as site:
        model = planner(site)
        assert ended(site, approve(site.ada, move(model))).state == "done"
        site.ada.set_rails("planner", RAILS.model_copy(update={"approval": ["submit"]}))
        job = propose(model.for_tenant("hospital"), "triage", "urgent", data="patient", command=["true"])
        assert ended(site, approve(site.ada, move(model, "batch"))).state == "done"
        assert approve(site.hospital, job).cause == "it would now move more GPUs than was predicted"
        assert len(effects(site)) == 4


def test_no_move_on_a_configuration_that_is_only_listed(tmp_path):
    with rack(tmp_path, record="evidence: listed") as site, refused("not_offered", "not qualified"):
        move(planner(site))


def test_no_move_of_a_gpu_that_a_reservation_needs_where_it_is(tmp_path):
    edits = (
        *("within: 10m", "within: 3s"),
        *("detach: 100ms", "detach: 5s"),
        *(
            "{classes: [urgent]}",
            "{classes: [urgent], reservations: [{class: urgent, gpus: 1, require: {scratch: nvme}}]}",
        ),
    )
    with rack(tmp_path, *edits) as site, refused("not_offered", "a reservation"):
        move(planner(site))


def test_a_revocation_half_way_sends_no_more(tmp_path):
    with rack(tmp_path) as site:
        model, (releasing, go) = planner(site), site.stall_releases("batch")
        proposal = approve(site.ada, move(model))
        assert releasing.wait(60)
        site.ada.revoke_token(next(site.ada.models()).token)
        go.set()
        assert wait_for(lambda: site.told("effect_settled"))
        site.hold_the_gpu()
        assert ended(site, proposal).state == "void"
        assert ("attach", "sealed") not in effects(site)


def test_an_unknown_effect_is_never_sent_again_and_only_the_views_end_its_move(tmp_path):
    with rack(tmp_path, switches=["host-sees-nothing=sealed"]) as site:
        model = planner(site)
        proposal = approve(site.ada, move(model))
        assert site.unknown().gpu == "gpu-a"
        with refused("not_offered", "quarantined"):
            move(model, "batch")
        site.emulator.switch("host-sees-nothing=sealed,off")
        assert ended(site, proposal).state == "done"
        assert effects(site) == [("detach", "batch"), ("attach", "sealed")]
