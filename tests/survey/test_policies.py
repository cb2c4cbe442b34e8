import json

import pytest

from tenure.survey.catalogue import standard_questions
from tenure.survey.readers.software import SYSTEMS
from tenure.survey.records import TOPICS
from tests.survey.objects import (
    ESTATE,
    GPU,
    KUEUE,
    cluster_queue,
    config_map,
    h100,
    kube,
    listing,
    pod,
    priority,
    running_image,
)

CONTROLLER = "ClusterName=c\nSlurmctldHost=ctl\n"


def definitions(*names):
    return listing(*(kube("apiextensions.k8s.io/v1", "CustomResourceDefinition", name) for name in names))


def kai_queue(name, **spec):
    return kube("scheduling.run.ai/v2", "Queue", name, spec=spec)


def test_every_topic_has_findings_and_each_has_its_source_and_date(survey):
    found = survey(listing(*ESTATE), flags=["--provider", "ibm-cloud"])
    known = {each["id"] for each in found["sources"]}
    assert {each["topic"] for each in found["findings"]} == TOPICS.keys()
    assert len(found.statuses) == len(found["findings"])
    for finding in found["findings"]:
        assert finding["date"]
        assert known >= set(finding["sources"])
        assert finding["sources"] or finding["status"] == "unanswered"


def test_every_system_answers_a_question_that_is_asked():
    assert {each.question for each in SYSTEMS.values()} <= {each.id for each in standard_questions()}


@pytest.mark.parametrize(("version", "key"), [(KUEUE, "cohortName"), ("kueue.x-k8s.io/v1beta1", "cohort")])
def test_kueues_absent_limit_is_no_limit_and_zero_is_none(survey, version, key):
    shared = {"version": version, key: "all"}
    queues = [
        cluster_queue("a", "8000m", **shared),
        cluster_queue("b", 4, {"borrowingLimit": 0, "lendingLimit": 1}, **shared),
    ]
    found = survey(listing(*queues, cluster_queue("c", 2, version=version)))
    assert [row[4:] for row in found.rows("quotas.limits.kueue")] == [
        ["8", "no limit", "all"],
        ["4", "0", "1"],
        ["2", "nothing", "nothing"],
    ]
    assert found.statuses["preemption.conditions.kueue"] == "absent"


@pytest.mark.parametrize(
    ("version", "section", "value"),
    [
        ("v1beta1", "{enable: true}", "yes"),
        ("v1beta1", "{preemptionStrategies: []}", "no"),
        ("v1beta2", "{preemptionStrategies: []}", "yes"),
        ("v1beta2", "null", "no"),
    ],
)
def test_kueues_fair_sharing_comes_from_its_configuration(survey, version, section, value):
    text = f"apiVersion: config.kueue.x-k8s.io/{version}\nkind: Configuration\nfairSharing: {section}\n"
    assert survey(listing(config_map("any", "any", text))).finding("quotas.fairness.kueue")["value"] == value
    assert survey(text).finding("quotas.fairness.kueue")["value"] == value


def test_a_queue_alone_leaves_fairness_unanswered(survey):
    statuses = survey(listing(cluster_queue("a", 8, fairSharing={"weight": 2}))).statuses
    assert [status for key, status in statuses.items() if key.startswith("quotas.fairness")] == ["unanswered"]


def test_past_preemptions_are_counted(survey):
    status = {"conditions": [{"type": "Preempted", "status": "True", "reason": "InCohortReclamation"}]}
    found = survey(
        listing(kube(KUEUE, "Workload", "a", "x", status=status), kube(KUEUE, "Workload", "b", "x"))
    )
    assert "(2), 1 stand preempted: `InCohortReclamation`" in found.finding("preemption.terms.kueue")["text"]


@pytest.mark.parametrize(
    ("actions", "value"), [("enqueue, allocate, backfill", "no"), ("allocate, reclaim", "yes")]
)
def test_volcano_preempts_only_with_an_action_for_it(survey, actions, value):
    assert survey(f'actions: "{actions}"\n').finding("preemption.conditions.volcano")["value"] == value


def test_queues_of_one_kind_are_told_apart_by_their_group(survey):
    gpu = {"gpu": {"quota": 4, "limit": -1, "overQuotaWeight": 2}}
    volcano = kube("scheduling.volcano.sh/v1beta1", "Queue", "q", spec={"deserved": {GPU: 2}})
    found = survey(listing(volcano, kai_queue("q", parentQueue="top", resources=gpu, preemptMinRuntime="5m")))
    assert found.rows("quotas.limits.kai") == [["q", "top", "4", "no limit", "2", "5m from preempt"]]
    assert found.rows("quotas.limits.volcano") == [["q", "none", "none", f"2 {GPU}", "none", "1", "yes"]]


@pytest.mark.parametrize(
    ("more", "system"),
    [
        ([], "kai-or-runai"),
        ([pod("p", "a", 1, schedulerName="runai-scheduler")], "runai"),
        ([kube("kai.scheduler/v1", "Config", "c")], "kai"),
    ],
)
def test_the_shared_api_group_does_not_prove_runai(survey, more, system):
    keys = {
        key.removeprefix("architecture.scheduler.") for key in survey(listing(kai_queue("q"), *more)).statuses
    }
    assert keys & {"kai", "runai", "kai-or-runai"} == {system}


def test_mlbatch_and_ibms_add_ons_are_recognised(survey):
    pools = json.dumps([{"name": "gpu", "minSize": 1, "maxSize": 4, "enabled": True}])
    agent = running_image("DaemonSet", "agent", "ext/sysdig/agent-slim:13.1.0")
    found = survey(listing(*ESTATE, agent, config_map("iks-ca-configmap", "workerPoolsConfig.json", pools)))
    assert found.rows("provisioning.scaling.ibm-pools") == [["gpu", "yes", "1", "4"]]
    assert found.statuses.keys() >= {
        "architecture.scheduler.mlbatch",
        "dashboards.tools.sysdig",
        "provisioning.drivers.gpu-operator",
    }
    assert "on IBM Cloud" in found.finding("architecture.platform.hosts")["text"]


@pytest.mark.parametrize(
    ("classes", "value"),
    [
        (
            [priority("system-node-critical", 2000001000), priority("ibm-app-cluster-critical", 900000000)],
            "no",
        ),
        ([priority("only", 5, globalDefault=True)], "no"),
        ([priority("polite", 5, preemptionPolicy="Never")], "no"),
        ([priority("high", 5)], "yes"),
        ([priority("scavenger", -5, preemptionPolicy="Never")], "yes"),
    ],
)
def test_pods_preempt_only_where_priorities_differ(survey, classes, value):
    assert survey(listing(*classes)).finding("preemption.conditions.kubernetes")["value"] == value


def test_what_is_not_in_the_dump_is_not_absent(survey):
    statuses = survey(listing(h100("a"))).statuses
    assert {status for key, status in statuses.items() if key.startswith(("quotas", "preemption"))} == {
        "unanswered"
    }
    assert survey(definitions("rayjobs.ray.io")).statuses["architecture.scheduler.not-installed"] == "absent"


def test_two_dumps_that_give_a_queue_different_quota_conflict(survey):
    (conflict,) = survey(listing(cluster_queue("a", 8)), listing(cluster_queue("a", 16)))["conflicts"]
    assert (conflict["about"], conflict["sides"]) == (
        "Queue `a`: quota",
        [{"says": "8", "sources": ["S1"]}, {"says": "16", "sources": ["S2"]}],
    )


def test_slurms_file_and_its_running_configuration_can_conflict(survey):
    running = (
        "Configuration data as of 2026-01-01T00:00:00\nPreemptMode = "
        "OFF\nPreemptType = preempt/none\nWaitTime = 0 sec\n"
    )
    found = survey(CONTROLLER + "PreemptType=preempt/qos\nPreemptMode=CANCEL\n", running)
    assert [each["id"].rpartition(".")[0] for each in found["conflicts"]] == ["preemption.conditions"]


def test_a_fragment_of_slurms_configuration_shows_no_absence(survey):
    assert survey(CONTROLLER).statuses["preemption.conditions.slurm"] == "absent"
    for text in ("GresTypes=gpu\n", CONTROLLER + "Include more.conf\n"):
        assert "absent" not in survey(text).statuses.values()


def test_records_that_slurm_may_have_hidden_show_no_absence(survey):
    tables = "Account|User|GrpTRES\nml||\n", "Name|Priority|GrpTRES\nnormal|0|\n"
    assert survey(CONTROLLER, *tables).statuses["quotas.limits.slurm"] == "absent"
    assert "quotas.limits.slurm" not in survey(CONTROLLER + "PrivateData=accounts\n", *tables).statuses


def test_slurms_limits_are_listed_and_a_value_cut_short_is_not_guessed(survey):
    found = survey("Account|User|Share|GrpTRES|MaxTRES\nml||1|cpu=8,gres/gpu=16|gres/gpu=1+\n")
    assert found.rows("quotas.limits.slurm") == [["account ml", "in all", "16"]]
