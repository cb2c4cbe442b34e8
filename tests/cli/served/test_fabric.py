"""`qualify`, `effects` and `resolve`, on a real server with the real driver and agents, and the emulator."""

import json
import os
import pty
import re
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
import yaml

from tenure.agent import Agent, EmulatedMachine
from tenure.client import wire
from tenure.drivers.liqid import Liqid
from tenure.emulators.liqid import Emulator
from tenure.model.pool import Fabric, PooledGpu, Timing
from tenure.service.fabrics import link
from tests.client.served import Served, listening
from tests.servers.process import wait_for
from tests.service.harness import serving

TERMS = """
pool:
  hosts: [{name: "h[1-2]", gpus: 0}]
  fabrics:
    - name: f
      slots: {h1: 2, h2: 2}
      gpus: [{name: gpu0, model: L40S, attached: h1}, {name: gpu1, model: L40S}]
      timing: {detach: 2s, attach: 2s, ready: 2s}
contract:
  classes:
    spot: {start: best-effort, topology: any, preemption: {notice: 1s}, billing: {price: 1}}
  tenants: {a: {}, b: {}}
"""


@pytest.fixture
def emulator():
    gpus = (PooledGpu(name="gpu0", model="L40S", attached="h1"), PooledGpu(name="gpu1", model="L40S"))
    timing = Timing(detach=0, attach=0, ready=0)
    return Emulator(Fabric(name="f", slots={"h1": 2, "h2": 2}, gpus=gpus, timing=timing), login=("u", "p"))


@pytest.fixture
def served(tmp_path, emulator, monkeypatch):
    """Both hosts are cordoned, and the fabric has been read."""
    monkeypatch.setattr(link, "LOOK_EVERY_S", 0.5)
    with ExitStack() as stack:
        url, stop = stack.enter_context(emulator.serving()), threading.Event()
        fabrics = {"f": Liqid(url, user="u", password="p")}
        service = stack.enter_context(serving(tmp_path, TERMS, fabrics=fabrics))
        served = Served(service, stack.enter_context(listening(service)), stack)
        admin = served.client("admin")
        for name, role in (("second", "operator"), ("h1", "host"), ("h2", "host")):
            served.tokens[name] = admin.create_token(wire.TokenRequest(principal=name, role=role)).secret
        for host in ("h1", "h2"):
            admin.cordon(host, wire.Cordon(reason="qualifying"))
            agent = Agent(served.client(host), host, EmulatedMachine(url, host))
            thread = threading.Thread(target=agent.run, args=(stop,))
            thread.start()
            stack.callback(thread.join)
        stack.callback(stop.set)
        # Versions are recorded by a look that heard from the fabric and from that host.
        assert wait_for(lambda: "h1/" in (seen := str(list(admin.events()))) and "h2/" in seen)
        yield served


@pytest.mark.parametrize("gpu", ["gpu0", "gpu1"], ids=["attached", "free"])
def test_a_qualification_is_followed_to_its_record(run, emulator, tmp_path, gpu):
    result = run("admin", f"qualify {gpu} h1 h2 --valid-for 30d --out new/record.yaml --yes")
    assert result.stdout == (tmp_path / "cwd/new/record.yaml").read_text()
    (fabric,) = yaml.safe_load(result.stdout)["fabrics"]
    assert [(each["evidence"], each["emulated"]) for each in fabric["configurations"]] == [
        ("qualified", True)
    ]
    assert emulator.uuids[gpu] in result.stdout
    assert emulator.uuids[gpu] in run("admin", "apply --show").stdout
    for words in ("valid for 30d", "against an emulator", "terms in force", "your own pool's file"):
        assert words in result.stderr
    assert emulator.violations() == []


def test_a_failed_qualification_exits_1_and_leaves_no_file(run, emulator, tmp_path):
    emulator.switch("refuse=detach")
    found = json.loads(run("admin", "qualify gpu0 h1 h2 --out record.yaml --yes --json", 1).stdout)
    assert (found["state"], found["record"], found["provenance"]) == ("failed", None, "emulated")
    assert list((tmp_path / "cwd").iterdir()) == []


def test_nothing_moves_unless_all_is_in_order(said, served, emulator, tmp_path):
    (tmp_path / "cwd/pool.yaml").write_text("mine")
    said("admin", "uncordon h2")
    for line, cause in {
        "gpu0 h1 h2": "Pass --yes",
        "gpu0 h1 h1 --yes": "two different hosts",
        "gpu0 h1 h2 --yes --valid-for soon": "--valid-for",
        "gpu0 h1 h2 --yes --out pool.yaml": "already exists",
        "gpu0 h1 h2 --yes --out pool.yaml/record": "cannot be written",
        "gpu9 h1 h2 --yes": "no such pooled GPU",
        "gpu0 h1 h2 --yes": "h2 is open to work",
    }.items():
        assert cause in said("admin", f"qualify {line}", 2)
    assert list(served.client("admin").qualifications()) == []
    assert "detach" not in [each.call for each in emulator.log]


@pytest.mark.parametrize(("typed", "status", "states"), [(b"\n", 2, []), (b"y\n", 0, ["qualified"])])
def test_at_a_terminal_it_asks_first(served, typed, status, states):
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(typed)
        command = [sys.executable, "-m", "tenure", "qualify", "gpu0", "h1", "h2", "--url", served.url]
        env = os.environ | {"TENURE_TOKEN": served.tokens["admin"]}
        result = subprocess.run(command, stdin=stdin, env=env, capture_output=True, text=True, timeout=120)
    assert (result.returncode, "Move it?" in result.stderr) == (status, True)
    assert [each.state for each in served.client("admin").qualifications()] == states


def test_an_operator_who_does_as_told_gets_out_of_an_unknown(run, said, emulator):
    emulator.switch("never-apply=detach")
    assert "Not qualified" in said("admin", "qualify gpu0 h1 h2 --yes", 1)
    shown = run("admin", "effects").stdout
    assert re.search(r"detach +h1 +\S lost", shown)
    assert "all moves on fabric f are stopped" in shown
    assert "Tenure will never cancel it" in shown
    emulator.switch(f"revoke={re.search(r'label on the Director: (.+)', shown)[1]}")
    propose, approve = re.findall(r"^ +tenure (resolve .+)", shown, re.MULTILINE)
    assert "say what was done" in said("admin", propose, 2)
    assert "other than admin" in said("admin", propose.replace("EVIDENCE", "'key revoked'"))
    assert "second person" in said("admin", approve, 2)
    assert "say what was done" in said("second", f"{approve} --fence ' '", 2)
    assert "Fence key revoked" in said("second", "effects")
    assert "stays quarantined until - No edit is open" in said("second", approve)
    emulator.switch("close-edit")
    assert wait_for(lambda: "No effect is unknown" in said("admin", "effects"))
    assert (emulator.state()["edit"], emulator.violations()) == (None, [])


def test_a_strangers_edit_is_shown_until_it_is_closed(said, document, emulator):
    emulator.switch("foreign-edit=h2")
    said("admin", "qualify gpu0 h1 h2 --yes", 1)
    assert wait_for(lambda: document("admin", "effects --json")["prerequisites_lacking"] == ["edits:f"])
    assert "edits:f" in said("admin", "status")
    assert "Tenure will never cancel it" in said("admin", "effects")
    emulator.switch("close-edit")
    assert wait_for(lambda: "edits:f" not in said("admin", "effects"))
