import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.conftest import ROOT
from tests.emulators.careless import Careless

ANY_PORT = ("--listen", "127.0.0.1:0")
# As if only the base install were there.
MAIN = """
import sys
sys.modules.update(dict.fromkeys(["fastapi", "uvicorn", "sqlalchemy", "cedarpy", "pynvml"]))
from tenure.cli import main
main()
"""
TERMS = """
pool:
  hosts: [{name: a, gpus: 0}, {name: b, gpus: 0}]
  fabrics:
    - {name: east, slots: {a: 1}, gpus: [{name: g0, model: L40S, attached: a}]}
    - {name: west, slots: {b: 1}, gpus: [{name: g1, model: L40S}]}
"""


@contextmanager
def running(*arguments):
    command = [sys.executable, "-c", MAIN, "emulate", "liqid", *ANY_PORT, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_says_what_it_is_and_stops_at_a_signal(number):
    with running() as process:
        assert process.stdout.readline().startswith("An emulator of a Liqid Director is at http://127.0.0.1:")
        assert "all delays are assumptions" in process.stdout.readline()
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_it_emulates_the_chosen_fabric_and_fails_a_careless_client(tmp_path):
    terms, login, log = (tmp_path / name for name in ("terms.yaml", "login", "log"))
    terms.write_text(TERMS)
    login.write_text("admin:se:cret\n")
    options = ("--fabric", "west", "--login", login, "--log", log, "--switch", "foreign-edit", "--json")
    with running(terms, *options) as process:
        said = json.loads(process.stdout.readline())
        assert (said["provenance"], said["hosts"], said["gpus"][0]["name"]) == ("emulated", ["b"], "g1")
        assert Careless(said["url"]).http.get("group").status_code == 401
        assert Careless(said["url"], auth=("admin", "se:cret")).write("cancel", "b") == "done"
        process.terminate()
        assert process.wait(60) == 1
        assert "cancelled a foreign edit" in process.stderr.read()
    assert json.loads(log.read_text().splitlines()[-1])["foreign"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["terms.yaml"], "needs --fabric"),
        (["terms.yaml", "--fabric", "wets"], "Did you mean 'west'"),
        ([ROOT / "examples" / "shared-pool.yaml"], "has no fabric"),
        (["--fabric", "west"], "needs TERMS"),
        (["--switch", "nothing"], "there is no switch 'nothing'"),
        (["--login", "empty"], "USER:PASSWORD"),
        (["--tls-key", "empty"], "needs --tls-cert"),
        (["--tls-cert", "empty"], "not a PEM certificate"),
        (["--log", "nowhere/log"], "No such file"),
    ],
)
def test_bad_input_is_explained(tenure, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.yaml").write_text(TERMS)
    (tmp_path / "empty").write_text("\n")
    result = tenure("emulate", "liqid", *ANY_PORT, *arguments)
    assert (result.exit_code, said in result.output) == (2, True), result.output


def test_a_taken_port_is_explained(tenure, client):
    result = tenure("emulate", "liqid", "--listen", client.url.removeprefix("http://"))
    assert (result.exit_code, "Choose another with --listen" in result.output) == (2, True)
