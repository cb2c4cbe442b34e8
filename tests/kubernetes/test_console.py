from playwright.sync_api import expect

from tests.console.browsing import menu, turn_to
from tests.console.conftest import browse, chromium  # noqa: F401
from tests.kubernetes.harness import batch_job, contract, pod
from tests.servers.nodes import add_node
from tests.servers.process import wait_for


def test_every_page_draws_a_governed_cluster(cluster, browse):  # noqa: F811
    plane, b = cluster.plane, cluster.b
    for name in ("n1", "n2", "n3", "n4"):
        add_node(plane, name, labels={"topology.kubernetes.io/rack": "r1"})
    plane.kubectl("cordon", "n4")
    server = cluster.govern(contract(reserved=8))
    plane.create(pod(cluster.other, "stranger", gpus=3, nodeSelector={"kubernetes.io/hostname": "n3"}))
    assert wait_for(lambda: server.host("n3"))
    plane.create(batch_job(b, "gang", workers=2)), server.until(b, "gang", "running")
    plane.create(pod(b, "later")), server.until(b, "later", "waiting")
    page = browse(server.url, server.token)
    for title in [each.split("\n")[0] for each in menu(page).all_inner_texts()]:
        expect(turn_to(page, title).get_by_role("alert")).to_have_count(0)
    expect(turn_to(page, "Queue")).to_contain_text(f"{b}.later")
    expect(turn_to(page, "Map")).to_contain_text("n3")
    page.close()
