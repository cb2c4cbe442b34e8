import json

import pytest

from tenure.formats.layout import to_yaml
from tenure.formats.scenario import load_scenario
from tenure.model.errors import InputError

GPU = "nvidia.com/gpu"


def kueue(kind, name, version="v1beta2", **body):
    return {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, "metadata": {"name": name}, **body}


def quota(nominal, resource=GPU, **limits):
    flavor = {"name": "fast", "resources": [{"name": resource, "nominalQuota": nominal, **limits}]}
    return [{"coveredResources": [resource], "flavors": [flavor]}]


def queue(name, groups, version="v1beta2", **spec):
    return kueue(
        "ClusterQueue", name, version, spec={"namespaceSelector": {}, "resourceGroups": groups, **spec}
    )


def node(name, allocatable, labels=None):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "status": {"allocatable": allocatable},
    }


FLAVOR = kueue("ResourceFlavor", "fast")


@pytest.fixture
def attempt(tenure, tmp_path):
    def attempt(*objects, as_yaml=False):
        dump = (
            "---\n".join(map(to_yaml, objects))
            if as_yaml
            else json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )
        (tmp_path / "dump").write_text(dump)
        return tenure("import", "kueue", tmp_path / "dump", "--out", tmp_path / "out", "--json", "--force")

    return attempt


@pytest.fixture
def run(attempt, tmp_path):
    def run(*objects, **options):
        result = attempt(*objects, **options)
        assert result.exit_code == 0, result.output
        return load_scenario(tmp_path / "out", draft=True), json.loads(result.output)

    return run


def test_what_kueue_cannot_say_is_unstated(run, tmp_path):
    reclaims = {"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}}
    scenario, summary = run(FLAVOR, queue("a", quota(12), **reclaims), queue("b", quota(0), **reclaims))
    assert {each.unstated for each in scenario.contract.classes.values()} == {
        ("start", "topology", "preemption", "billing.price")
    }
    assert [(each.tenant, each.blocks, each.gpus) for each in scenario.contract.reservations] == [
        ("a", 1, 8),
        ("a", 1, 4),
    ]
    assert scenario.contract.tenants["b"].classes == ("borrowed-preemptible",)
    assert (summary["promised_gpus"], summary["present_gpus"], summary["warnings"]) == (12, None, [])
    with pytest.raises(InputError, match="leaves start unstated"):
        load_scenario(tmp_path / "out")


def test_a_queue_outside_any_cohort_shares_nothing_and_is_never_preempted(run):
    (terms,) = run(FLAVOR, queue("a", quota(8)))[0].contract.classes.values()
    assert (terms.sharing.lend, terms.sharing.overflow, terms.notice) == (False, None, None)
    assert terms.unstated == ("start", "topology", "billing.price")


def test_both_api_versions_and_both_formats_agree(run):
    old = run(FLAVOR, queue("a", quota("8000m"), "v1beta1", cohort="all"), as_yaml=True)
    assert old == run(FLAVOR, queue("a", quota(8), cohortName="all"))
    assert old[0].contract.classes["quota"].sharing.overflow == "borrowed"


def test_an_absent_limit_is_none_and_zero_is_nothing(run):
    contract = run(
        FLAVOR,
        queue("open", quota(8), cohortName="all", fairSharing={"weight": "500m"}),
        queue("some", quota(8, borrowingLimit=4, lendingLimit=2), cohortName="all"),
        queue(
            "none", quota(8, borrowingLimit=0, lendingLimit=0), cohortName="all", fairSharing={"weight": 2}
        ),
    )[0].contract
    assert [(each.max_borrowed, each.max_lent, each.weight) for each in contract.tenants.values()] == [
        (None, None, 1),
        (4, 2, 2),
        (None, None, 4),
    ]
    (closed,) = (contract.classes[name].sharing for name in contract.tenants["none"].classes)
    assert (closed.lend, closed.borrow, closed.overflow) == (False, False, None)


def test_a_cohorts_quota_adds_to_its_members_and_is_no_cap(run):
    members = [queue(name, quota(2), cohortName="all") for name in "ab"]
    scenario, summary = run(
        FLAVOR, kueue("Cohort", "all", spec={"resourceGroups": quota(4)}), *members, node("n", {GPU: "4"})
    )
    assert (summary["promised_gpus"], summary["present_gpus"], scenario.pool.gpus) == (8, 4, 4)
    assert summary["warnings"][0].startswith("8 GPUs are promised against 4 present")


def test_nodes_give_the_pool_its_models_and_topology(run):
    levels = [
        {"nodeLabel": each} for each in ("example.com/block", "example.com/rack", "kubernetes.io/hostname")
    ]
    labels = {
        "example.com/rack": "r1",
        "example.com/block": "b1",
        "tier": "fast",
        "nvidia.com/gpu.product": "H100",
    }
    scenario, summary = run(
        kueue("ResourceFlavor", "fast", spec={"nodeLabels": {"tier": "fast"}, "topologyName": "site"}),
        kueue("Topology", "site", spec={"levels": levels}),
        kueue("WorkloadPriorityClass", "urgent", value=1000),
        queue("a", quota(8)),
        *(node(f"n{n}", {GPU: "4", "cpu": "63500m", "memory": "1Ti"}, labels) for n in (1, 2)),
        node("plain", {"cpu": "8"}),
    )
    host, (reservation,) = scenario.pool.hosts[0], scenario.contract.reservations
    assert (len(scenario.pool.hosts), host.domain("example.com/rack"), host.millicpus) == (2, "b1/r1", 63_500)
    assert (reservation.blocks, reservation.gpus, reservation.model, reservation.require) == (
        2,
        4,
        "H100",
        {"tier": "fast"},
    )
    assert summary["priorities"] == {"urgent": 1000}


def test_slices_count_by_their_share_of_a_card(run):
    resource = "nvidia.com/mig-1g.10gb"
    scenario, summary = run(
        FLAVOR,
        queue("a", quota(14, resource)),
        node("n", {resource: "14", GPU: "1"}, {"nvidia.com/gpu.product": "H100"}),
    )
    assert (summary["promised_gpus"], summary["present_gpus"], summary["warnings"]) == (2, 3, [])
    assert (scenario.contract.reservations[0].slice, scenario.contract.reservations[0].gpus) == (
        "1g.10gb",
        14,
    )


def test_what_does_not_carry_over_is_said(run):
    first = queue("a", quota(8), cohortName="x", queueingStrategy="StrictFIFO", stopPolicy="Hold")
    warnings = "\n".join(run(first, queue("b", quota(8), cohortName="y"))[1]["warnings"])
    for fact in (
        "StrictFIFO",
        "on hold",
        "do not lend to each other",
        "never take back",
        "flavors were not given",
    ):
        assert fact in warnings


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([FLAVOR], "no ClusterQueue"),
        ([queue("a", quota(8, "cpu"))], "no queue has a quota of GPUs"),
        ([queue("a", quota("lots"))], "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota"),
        ([queue("a", quota(8), "v2")], "API version 'v2'"),
        ([queue("a", quota(8)), queue("a", quota(9))], "given twice"),
        (
            [queue("a", quota(8), cohortName="x"), kueue("Cohort", "x", spec={"parentName": "x"})],
            "form a cycle",
        ),
    ],
)
def test_bad_objects_write_nothing(attempt, tmp_path, objects, message):
    result = attempt(*objects)
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert message in result.output
