"""What a drill makes of answers that a well-kept test cluster never gives."""

from contextlib import closing

import pytest

from tenure.drill.mapping import KubernetesMapping, SlurmMapping, SlurmNames
from tenure.drill.plan import make_plan
from tenure.drill.targets.kubernetes import Kubernetes
from tenure.drill.targets.protocol import TargetError
from tenure.drill.targets.slurm import Slurm
from tenure.drivers.kubernetes.api import Api
from tenure.formats.scenario import parse_scenario
from tenure.model.errors import InputError
from tests.drill.conftest import guest, terms

RUNNING = "KEY|7|RUNNING|0|1800000000|1800000001|1800000600|N/A|n1|"


@pytest.fixture
def orders():
    return make_plan(parse_scenario(f"{terms()}\njobs: [{guest('g', '1m')}]"), SlurmMapping()).all_orders()


@pytest.fixture
def slurm(orders, tmp_path):
    """Each of Slurm's commands prints the file of its name, and fails if there is none."""
    script = f'echo "$@" >> {tmp_path}/ran; cat {tmp_path}/$2'
    mapping = SlurmMapping(tenants={"guest": SlurmNames(through=("sh", "-c", script))})

    def saying(**outputs):
        for program, text in ({"scontrol": "KillWait = 5 sec", "scancel": ""} | outputs).items():
            (tmp_path / program).write_text(text.replace("KEY", orders[0].key))
        return Slurm(mapping, orders, tmp_path)

    return saying


@pytest.mark.parametrize("state", ["RUNNING", "RESIZING", "STAGE_OUT", "RESV_DEL_HOLD", "SPECIAL_EXIT"])
def test_a_slurm_job_is_cancelled_in_any_state_but_an_end(slurm, orders, tmp_path, state):
    target = slurm(squeue=f"Welcome to the cluster\n{RUNNING.replace('RUNNING', state)}")
    assert not target.look(orders)[orders[0].key].over
    assert target.remove(orders) == ["Slurm job 7"]
    assert "scancel 7" in (tmp_path / "ran").read_text()


@pytest.mark.parametrize("row", [RUNNING[:20], RUNNING.replace("|7|", "|²|"), RUNNING.replace("|0|", "||")])
def test_a_slurm_job_whose_row_cannot_be_read_is_not_taken_to_be_gone(slurm, orders, row):
    for ask in (slurm(squeue=row).look, slurm(squeue=row).remove):
        with pytest.raises(TargetError, match="cannot be read"):
            ask(orders)


@pytest.mark.parametrize("outputs", [{}, {"sinfo": ""}])
def test_nodes_that_slurm_hides_are_unknown_and_not_absent(slurm, outputs):
    assert slurm(**outputs).hosts() is None


@pytest.mark.parametrize("reply", [b"<html>Sign in</html>", b"", b"{}", b'{"items": [{}]}'])
def test_a_reply_that_is_not_from_kubernetes_shows_nothing_to_be_gone(orders, tmp_path, monkeypatch, reply):
    (tmp_path / "config").write_text(
        "{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}],"
        " clusters: [{name: c, cluster: {server: 'http://127.0.0.1'}}]}"
    )
    monkeypatch.setattr(Api, "call", lambda *_, **__: reply)
    with closing(Kubernetes(KubernetesMapping(kubeconfig=str(tmp_path / "config")), orders, "id")) as target:
        assert target.hosts() is None
        with pytest.raises(TargetError, match="no usable reply"):
            target.remove(orders)


def test_with_no_kubeconfig_it_says_where_a_drill_takes_one(orders, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="`kubeconfig` in the --mapping file"):
        Kubernetes(KubernetesMapping(), orders, "id")
