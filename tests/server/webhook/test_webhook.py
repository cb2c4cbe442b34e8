"""What the webhook does with any caller. tests/chart has it behind a real API server."""

import copy
import shutil
import ssl

import httpx
import pytest

from tenure.model.errors import InputError
from tenure.server.webhook import Settings, Webhook
from tenure.server.webhook.jobs import govern_job
from tenure.server.webhook.pods import govern_pod
from tests.chart.pods import CLAIMING, container, job, pod
from tests.servers.kubernetes import write_certificate

SETTINGS = Settings(("a", "b"), "https://tenure.example", "PEM")


@pytest.fixture
def files(tmp_path):
    write_certificate(tmp_path / "hook", "hook")
    return tmp_path / "hook.crt", tmp_path / "hook.key"


def client(hook, authority):
    trust = ssl.create_default_context(cafile=authority)
    return httpx.Client(base_url=f"https://127.0.0.1:{hook.port}", verify=trust, trust_env=False, timeout=60)


def review(thing):
    request = {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": thing}
    return {"request": request}


@pytest.mark.parametrize(
    ("govern", "thing"),
    [
        (lambda it: govern_pod(it, SETTINGS), pod(priorityClassName="own", **copy.deepcopy(CLAIMING))),
        (govern_job, job("j", labels={"tenure/class": "burst"})),
    ],
)
def test_a_second_pass_changes_nothing(govern, thing):
    first = copy.deepcopy(thing)
    govern(first)
    second = copy.deepcopy(first)
    assert govern(second) == []
    assert thing != first == second


def test_a_container_keeps_its_own_variable_and_its_own_mount():
    own = {"name": "TENURE_PROGRESS_URL", "value": "elsewhere"}
    mount = {"name": "mine", "mountPath": "/var/run/tenure/"}
    made = pod(initContainers=[container(env=[own]), container(name="odd", volumeMounts=[mount])])
    assert govern_pod(made, SETTINGS) == ["container odd mounts /var/run/tenure itself, so it sees no notice"]
    first, odd = made["spec"]["initContainers"]
    assert [each for each in first["env"] if each["name"] == own["name"]] == [own]
    assert odd["volumeMounts"] == [mount]


def test_with_no_address_for_progress_a_pod_learns_only_of_notices():
    govern_pod(made := pod(), Settings())
    assert [each["name"] for each in made["spec"]["containers"][0]["env"]] == ["TENURE_NOTICE"]


def test_what_is_no_review_is_refused_and_the_next_is_answered(files):
    with Webhook(("127.0.0.1", 0), *files, SETTINGS) as hook, client(hook, files[0]) as caller:
        for body in (b"", b"\xff", b"{}", b"[" * 100_000):
            assert caller.post("/", content=body).status_code == 400
        for thing in (None, {}, {"spec": 1}, {"spec": {"containers": [1]}}):
            assert caller.post("/", json=review(thing)).status_code == 400
        assert caller.get("/").status_code == 405
        assert caller.post("/", content=b" " * ((7 << 20) + 1)).status_code == 413
        answer = caller.post("/", json=review(pod(0))).json()["response"]
        assert answer == {"uid": "1", "allowed": True, "warnings": []}


def test_a_renewed_certificate_is_served_once_its_key_has_come_too(files, tmp_path):
    old = shutil.copy(files[0], tmp_path / "old.crt")
    write_certificate(tmp_path / "new", "new")
    with Webhook(("127.0.0.1", 0), *files, SETTINGS) as hook:
        shutil.copy(tmp_path / "new.crt", files[0])
        with client(hook, old) as caller:
            assert caller.post("/", json=review(pod())).is_success
        shutil.copy(tmp_path / "new.key", files[1])
        with client(hook, tmp_path / "new.crt") as caller:
            assert caller.post("/", json=review(pod())).is_success


def test_a_port_that_is_taken_names_the_right_option(files):
    with Webhook(("127.0.0.1", 0), *files, SETTINGS) as hook, pytest.raises(InputError, match="--webhook"):
        Webhook(("127.0.0.1", hook.port), *files, SETTINGS)
