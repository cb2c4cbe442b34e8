"""A model's proposals, where hosts are nodes."""

from datetime import UTC, datetime, timedelta

from tenure import wire
from tests.servers.nodes import add_node


def test_a_model_can_reserve_by_a_label_that_nobody_has_asked_for_before(cluster):
    add_node(cluster.plane, "n1", labels={"enclave": "sealed"})
    server = cluster.govern()
    rails = wire.Rails(
        actions=["reserve"], tenants=["a"], classes=["reserved"], gpus=8, spend=30_000, approval=[]
    )
    token = server.client().create_token(wire.TokenRequest(principal="planner", role="model", rails=rails))
    asked = wire.ReservationRequest(
        service_class="reserved",
        gpus=8,
        require={"enclave": "sealed"},
        closes=datetime.now(UTC) + timedelta(hours=1),
    )
    proposal = server.client("a", token.secret).propose(wire.ProposalRequest(reserve=asked, reason="to test"))
    assert proposal.state == "done"
