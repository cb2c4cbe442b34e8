"""The threat and reliability cases. A move sent at minute 10 is detached by 10.5 and attached by 11."""

import pytest

from tenure.model import events as e
from tests.rehearsal.scenes import fabric, play

MOVE = "j a fixed gpus: 1, at: 10m, runtime: 20m, require: {at: h2}"
HOLDER = "held b burst gpus: 1, require: {at: h1}\n"
CLAIM = HOLDER + MOVE.replace("fixed", "high")
DETACHED, ATTACHED = ("detach", "h1", "applied"), ("attach", "h2", "applied")
ATTESTED = "prerequisites: [{name: attested, hosts: [h2]}]"


def sent(out):
    return [[out.minutes(at) for at in effect.sent] for effect in out.statement.effects]


def test_a_move_passes_through_all_six_stages():
    (run,) = (out := play(MOVE, **fabric())).jobs["j"].runs
    stages = {each.stage: out.minutes(each.at) for each in run.stages}
    assert stages == {"admit": 10, "dispatch": 10, "reassign": 11, "ready": 12, "place": 12, "accept": 32}


def test_without_a_move_only_reassign_is_absent():
    (run,) = play("j a fixed").jobs["j"].runs
    assert [each.stage for each in run.stages] == ["admit", "dispatch", "ready", "place", "accept"]


def test_cheaper_host_is_ineligible_for_the_data():
    out = play(
        "first a fixed data: secret \n second a fixed data: secret",
        hosts=["name: cheap, cost: 1", "name: sealed, cost: 9, labels: {enclave: sealed}"],
        contract="data: {secret: {require: {enclave: sealed}}}",
    )
    assert (out.starts("second"), out.hosts("second")) == ([60], [{"sealed": 8}])
    assert [(each.layer, each.hosts) for each in out.jobs["second"].excluded] == [("scope", ("cheap",))]


def test_a_fabric_that_the_data_does_not_allow_is_excluded_at_the_network_layer():
    out = play("j a fixed gpus: 1, data: secret", contract="data: {secret: {fabrics: []}}", **fabric())
    assert (out.jobs["j"].state, {each.layer for each in out.jobs["j"].excluded}) == ("refused", {"network"})


@pytest.mark.parametrize("evidence", ["planned", "listed", "demonstrated", "qualified, until: 10m"])
def test_configuration_only_listed_or_expired(evidence):
    out = play(CLAIM, **fabric(qualified=f"evidence: {evidence}"))
    assert (out.effects, out.notices(), out.starts("held", "j")) == ([], {}, [0, None])


def test_a_qualification_that_lapses_mid_move_allows_no_further_effect():
    upgrade = "kind: version_changed, fabric: f1, component: firmware, version: '2.0', at: 10m15s"
    out = play(MOVE, faults=upgrade, **fabric())
    assert (out.effects, out.starts("j")) == ([DETACHED], [None])


@pytest.mark.parametrize("pinned", ["", ", versions: {firmware: '1.0'}"])
def test_a_version_change_lapses_the_qualification(pinned):
    out = play(
        CLAIM,
        faults="kind: version_changed, fabric: f1, component: firmware, version: '2.0', at: 5m",
        **fabric(qualified=f"evidence: qualified{pinned}"),
    )
    assert (out.effects, out.notices(), out.runs("held")) == ([], {}, [(0, 60, "finished")])


@pytest.mark.parametrize("effect", ["detach", "attach"])
def test_reply_lost_effect_applied(effect):
    out = play(MOVE, faults=f"kind: reply_lost, effect: {effect}, applied: true", **fabric())
    assert (out.effects, list(map(len, sent(out)))) == ([DETACHED, ATTACHED], [1, 1])
    assert 12 <= out.starts("j")[0] <= 12.5


@pytest.mark.parametrize("effect", ["detach", "attach"])
def test_reply_lost_effect_not_applied(effect):
    out = play(
        f"{MOVE} \n local b fixed gpus: 1, at: 1d",
        faults=f"kind: reply_lost, effect: {effect}, applied: false",
        **fabric(),
    )
    assert (out.effects[-1][::2], len(sent(out)[-1])) == ((effect, "unknown"), 1)
    assert (out.why("j"), out.why("local"), out.score.held_gpu_ms) == ("unknown_effect", "unknown_effect", 0)


def test_an_unknown_is_not_blamed_for_a_job_that_its_fabric_could_never_hold():
    site = fabric()
    site["hosts"].append("name: big, gpus: 8, model: H100")
    jobs = f"{MOVE} \n first b fixed gpus: 8, runtime: 2h \n second b fixed gpus: 8, at: 1h"
    out = play(jobs, faults="kind: reply_lost, effect: attach, applied: false", **site)
    waits = [each for each in out.stream if isinstance(each, e.JobWaiting) and each.job == "second"]
    assert [each.refusal.reason for each in waits] == ["capacity"]


def test_an_unknown_stops_moves_on_its_fabric_and_nothing_else():
    out = play(
        f"{MOVE} \n moves b high gpus: 1, at: 20m, require: {{at: h2}} \n stays c fixed gpus: 1, at: 21m",
        faults="kind: reply_lost, effect: attach, applied: false",
        **fabric(gpus=["h1", "h1"]),
    )
    assert (len(out.effects), out.starts("j", "moves", "stays")) == (2, [None, None, 21])


def test_nobody_is_warned_for_a_move_that_an_unknown_has_closed():
    out = play(
        f"{HOLDER} {MOVE} \n top c high gpus: 1, at: 20m, require: {{at: h2}}",
        faults="kind: reply_lost, effect: attach, applied: false",
        **fabric(gpus=["h1", "h1"]),
    )
    assert out.notices() == {}


@pytest.mark.parametrize("effect", ["detach", "attach"])
def test_effect_lands_late_after_a_look_showed_nothing(effect):
    out = play(
        f"{MOVE} \n rival b fixed gpus: 1, at: 15m, require: {{at: h1}}",
        faults=f"kind: reply_lost, effect: {effect}, applied: 20m",
        **fabric(),
    )
    ((start, end, _),) = out.runs("j")
    assert (out.effects[:2], out.times(e.EffectSeen)[0] < 12) == ([DETACHED, ATTACHED], True)
    assert (31 <= start <= 32.5, out.starts("rival")[0] >= end) == (True, True)


@pytest.mark.parametrize("sees", ["nothing", "another"])
def test_reply_says_done_host_sees_nothing_or_another_gpu(sees):
    out = play(MOVE, faults=f"kind: reply_false, effect: attach, host_sees: {sees}", **fabric())
    effect = out.statement.effects[-1]
    assert (out.starts("j"), effect.reply, effect.outcome) == ([None], "done", "unknown")
    assert effect.inventory_shows == "gpu0 is attached to h2"
    assert effect.host_shows == {"nothing": "h2 sees no pooled GPU", "another": "h2 sees not-gpu0"}[sees]


def test_a_detach_that_only_the_fabric_shows_is_followed_by_no_attach():
    out = play(MOVE, faults="kind: reply_false, effect: detach", **fabric())
    assert out.effects == [("detach", "h1", "unknown")]


def test_detach_applied_attach_refused():
    out = play(MOVE, faults="kind: call_refused, effect: attach", **fabric())
    assert (out.effects, out.starts("j")) == ([DETACHED, ("attach", "h2", "not_applied"), ATTACHED], [12.5])
    assert "gpu0 is free on the fabric" in out.statement.effects[1].evidence


def test_a_refused_detach_may_be_sent_again():
    out = play(MOVE, faults="kind: call_refused, effect: detach", **fabric())
    assert out.effects == [("detach", "h1", "not_applied"), DETACHED, ATTACHED]


@pytest.mark.parametrize("lasts", [1, 45, 400])
@pytest.mark.parametrize("second", range(585, 870, 15))
def test_crash_or_change_of_leader_at_each_step(second, lasts):
    out = play(CLAIM, faults=f"kind: allocator_crash, at: {second}s, for: {lasts}s", **fabric())
    back = [("detach", "h2", "applied"), ("attach", "h1", "applied")]
    assert (out.effects, set(map(len, sent(out)))) == ([DETACHED, ATTACHED, *back], {1})
    assert [[run[2] for run in out.runs(job)] for job in ("held", "j")] == [
        ["preempted", "finished"],
        ["finished"],
    ]
    assert (out.broken, out.score.accepted, out.bills["a"]) == ((), 2, "1.33")
    assert [each.epoch for each in out.events(e.LeaderStarted)] == [1, 2]


@pytest.mark.parametrize(("by", "detached"), [("0s", 12), ("7m", 19), ("forever", None)])
def test_holder_ignores_its_notice_or_its_pod_is_gone_while_its_process_lives(by, detached):
    out = play(CLAIM, faults=f"kind: slow_exit, job: held, by: {by}", **fabric())
    assert out.times(e.StopOrdered)[0] == 12
    assert sent(out)[:1] == ([[detached]] if detached else [])


@pytest.mark.parametrize("lost", [11, 12.25, 12.75, 13.5])
def test_prerequisite_lost_between_admit_and_dispatch_or_mid_move(lost):
    fault = f"kind: prerequisite_lost, name: attested, at: {lost}m, for: 2h"
    out = play(CLAIM, faults=fault, **fabric(pool=ATTESTED))
    on_h2 = [out.minutes(each.sent[0]) for each in out.statement.effects if each.host == "h2"]
    assert not [at for at in on_h2 if lost <= at < lost + 120]
    assert lost + 120 <= out.starts("j")[0] <= lost + 122


def test_someone_elses_edit_is_open():
    out = play(CLAIM, faults="kind: foreign_edit, fabric: f1, at: 5m, for: 15m", **fabric())
    assert (out.notices(), sent(out)[0], out.starts("j")) == ({"held": 20}, [22], [24])


def test_a_gpu_moved_outside_tenure():
    out = play(f"{HOLDER} {MOVE}", faults="kind: gpu_moved, gpu: gpu0, to: h2, at: 5m", **fabric())
    (drift,) = out.events(e.GpuQuarantined)
    assert (drift.gpu, "h1" in drift.reason, "h2" in drift.reason) == ("gpu0", True, True)
    assert (out.runs("held"), out.starts("j"), out.effects) == ([(0, 5, "fault")], [None], [])


def test_ledger_refuses_writes():
    out = play(
        f"{MOVE} \n local b fixed gpus: 1, at: 10m15s",
        faults="kind: ledger_down, at: 10m10s, for: 10m",
        **fabric(gpus=["h1", "h1"]),
    )
    assert not [at for (at,) in sent(out) if 10 < at < 20]
    assert (out.starts("local")[0] > 20, out.score.accepted) == (True, 2)


def test_a_blind_observer_closes_its_fabric_until_it_sees_again():
    out = play(MOVE, faults="kind: observer_blind, fabric: f1, at: 9m, for: 6m", **fabric())
    assert (sent(out), out.starts("j")) == ([[15], [15.5]], [17])


def test_an_effect_that_cannot_be_seen_is_settled_when_it_can():
    out = play(MOVE, faults="kind: observer_blind, fabric: f1, at: 10m45s, for: 10m", **fabric())
    assert (out.effects, out.minutes(out.statement.effects[1].settled)) == ([DETACHED, ATTACHED], 20.75)
    assert out.jobs["j"].state == "accepted"


@pytest.mark.parametrize("rule", ["{check: [verify]}", "{approver: ada}"])
@pytest.mark.parametrize(("basis", "bill"), [("held", "24.00"), ("accepted", "0.00")])
def test_job_exits_0_acceptance_fails(rule, basis, bill):
    out = play(
        "j a fixed result: rejected", fixed=f"acceptance: {rule}, billing: {{price: 3.00, basis: {basis}}}"
    )
    assert (out.jobs["j"].state, out.score.cost_per_accepted, out.bills["a"]) == ("rejected", None, bill)
    assert out.jobs["j"].judged_by in ("check", "ada")
