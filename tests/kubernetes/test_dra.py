from tests.kubernetes.harness import pod, running, told
from tests.servers.nodes import add_node
from tests.servers.process import wait_for

DRA, DRIVER = "resource.k8s.io/v1", "gpu.nvidia.com"


def publish(plane, node, cards):
    add_node(plane, node, gpus=0, model=None)
    said = {"type": {"string": "gpu"}, "productName": {"string": "NVIDIA H100 80GB HBM3"}}
    devices = [
        {"name": f"gpu-{n}", "attributes": said | {"uuid": {"string": f"GPU-{node}-{n}"}}}
        for n in range(cards)
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}
    plane.create({"apiVersion": DRA, "kind": "ResourceSlice", "metadata": {"name": node}, "spec": spec})
    selectors = [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]
    plane.admin.post(
        f"/apis/{DRA}/deviceclasses", json={"metadata": {"name": DRIVER}, "spec": {"selectors": selectors}}
    )


def asking(plane, namespace, name, count):
    request = {"name": "gpus", "exactly": {"deviceClassName": DRIVER, "count": count}}
    metadata, spec = {"name": name, "namespace": namespace}, {"spec": {"devices": {"requests": [request]}}}
    plane.create({"apiVersion": DRA, "kind": "ResourceClaimTemplate", "metadata": metadata, "spec": spec})
    plane.create(
        pod(namespace, name, gpus=0, resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": name}])
    )


def allocated(plane, namespace, name):
    (found,) = running(plane, namespace, name)
    claim = (
        found["spec"]["resourceClaims"][0].get("resourceClaimName")
        or found["status"]["resourceClaimStatuses"][0]["resourceClaimName"]
    )
    results = plane.get(f"/apis/{DRA}/namespaces/{namespace}/resourceclaims/{claim}")["status"]["allocation"][
        "devices"
    ]["results"]
    return sorted(f"GPU-{each['pool']}-{each['device'][4:]}" for each in results)


def test_claims_are_pinned_to_the_cards_granted_and_the_ledger_names_them(cluster):
    plane, b = cluster.plane, cluster.b
    publish(plane, "d1", 4), add_node(plane, "counted")
    server = cluster.govern()
    asking(plane, cluster.other, "stranger", 1)
    strangers = allocated(plane, cluster.other, "stranger")
    assert wait_for(lambda: server.host("d1") == {"taken": {"H100": 1}})

    asking(plane, b, "first", 2), asking(plane, b, "second", 3)
    first = allocated(plane, b, "first")
    assert wait_for(lambda: [each["uuids"] for each in server.events("gpus_identified")] == [{"d1": first}])
    told(plane, b, "second", "Waiting")
    plane.create(pod(b, "by-count", gpus=1))
    assert running(plane, b, "by-count")[0]["spec"]["nodeName"] == "counted"
    cluster.kubelets.exit(b, "first", 0)
    assert sorted(allocated(plane, b, "second") + strangers) == [f"GPU-d1-{n}" for n in range(4)]

    request = {"name": "gpus", "exactly": {"deviceClassName": DRIVER}}
    metadata = {"name": "own", "namespace": b}
    plane.create(
        {
            "apiVersion": DRA,
            "kind": "ResourceClaim",
            "metadata": metadata,
            "spec": {"devices": {"requests": [request]}},
        }
    )
    plane.create(pod(b, "own-claim", gpus=0, resourceClaims=[{"name": "gpus", "resourceClaimName": "own"}]))
    assert "cannot be pinned" in told(plane, b, "own-claim", "NotSubmitted")
