"""`tenure agent` as a process, against `tenure serve` and the emulator."""

import json
import os
import subprocess
import sys
from signal import SIGKILL, SIGTERM

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from tenure.agent import EmulatedMachine
from tenure.agent.releases import Releases
from tenure.cli import main
from tenure.emulators.liqid.emulator import SMALL_FABRIC, Emulator
from tests.agent.host import with_gpus
from tests.servers.process import free_ports, wait_for
from tests.service.fabrics.rack import Rack, rack_of_processes

# As on a host with the base install alone.
BASE = """
import sys
sys.modules.update(dict.fromkeys("alembic cedarpy fastapi jwt sqlalchemy starlette uvicorn".split()))
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
from tenure.cli import main
main()
"""
LEASED = ("billing: {price: 1.50}", "billing: {price: 1.50}, disposition: notice, lease: 3s")
SHORT_NOTICE = ("notice: 20s", "notice: 2s")


def command(*arguments, without="pynvml"):
    return [sys.executable, "-c", BASE, without, "agent", *map(str, arguments)]


class Agents:
    def __init__(self, site):
        self.site, self.running = site, {}

    def token(self, host):
        if not (file := self.site.folder / f"{host}.token").exists():
            asked = ["token", "create", host, "--role", "host", "--url", self.site.server]
            file.write_text(
                CliRunner().invoke(main, asked, env={"TENURE_TOKEN": self.site.estate.token}).stdout
            )
        return file

    def command(self, host, token=None):
        site, token = self.site, token or self.token(host)
        where = ("--url", site.server, "--emulator", site.url, "--state", site.folder / host)
        return command(*where, "--token-file", token)

    def start(self, host):
        starts = self.log(host).count('"started"')
        with (self.site.folder / f"{host}.log").open("a") as log:
            process = self.site.stack.enter_context(subprocess.Popen(self.command(host), stderr=log))
        self.site.stack.callback(process.kill)
        self.running[host] = process
        assert wait_for(lambda: self.log(host).count('"started"') > starts), self.log(host)

    def kill(self, host):
        self.running[host].kill()
        self.running[host].wait()

    def log(self, host):
        (file := self.site.folder / f"{host}.log").touch()
        return file.read_text()


@pytest.fixture
def agents(tmp_path, monkeypatch):
    monkeypatch.setattr(Rack, "agent", lambda *_: None)
    with rack_of_processes(tmp_path, *LEASED, *SHORT_NOTICE) as site:
        agents = Agents(site)
        for host in ("batch", "sealed"):
            agents.start(host)
        yield agents


@pytest.fixture
def emulator():
    with (emulator := Emulator(SMALL_FABRIC)).serving() as emulator.url:
        yield emulator


def test_a_gpu_moves_only_once_an_outsider_has_let_go_of_it(agents, spawn):
    site = agents.site
    site.hold_the_gpu()
    outsider = spawn(env=with_gpus(site.uuid))
    site.ask_for_it()
    assert wait_for(lambda: site.research.job("nightly").runs[0].end)
    agents.kill("batch")
    agents.start("batch")
    assert (site.emulator.log, outsider.poll()) == ([], None)
    outsider.kill()
    assert wait_for(site.served)
    site.assert_nothing_was_unsafe()
    assert any(json.loads(line)["message"] == "released" for line in agents.log("batch").splitlines())
    agents.running["sealed"].terminate()
    assert agents.running["sealed"].wait() == 0


def test_an_agent_that_restarts_with_the_server_away_enforces_its_lease_and_later_says_so(agents, spawn):
    site = agents.site
    site.hold_the_gpu()
    polite, stubborn = (spawn(env=with_gpus(site.uuid), stubborn=each) for each in (False, True))
    bystander, leases = spawn(env=with_gpus("GPU-another")), site.folder / "batch" / "leases.json"
    assert wait_for(lambda: site.uuid in leases.read_text())
    site.estate.kill(0)
    agents.kill("batch")
    agents.start("batch")
    assert wait_for(lambda: (polite.poll(), stubborn.poll()) == (-SIGTERM, -SIGKILL)), agents.log("batch")
    assert wait_for(lambda: json.loads(leases.read_text())["enforced"])
    site.estate.start(0)
    assert wait_for(lambda: not json.loads(leases.read_text())["enforced"])
    assert bystander.poll() is None


def test_it_says_why_it_will_not_start(agents, tmp_path):
    def refusal(*arguments):
        done = subprocess.run(agents.command(*arguments), capture_output=True, text=True, timeout=60)
        assert done.returncode == 2
        return done.stderr

    (token := tmp_path / "other.token").write_text(agents.site.estate.token)
    assert "--role host" in refusal("new", token)
    token.write_text("tenure_made_up")
    assert "did not issue" in refusal("new", token)
    assert "another agent" in refusal("batch")
    agents.kill("sealed")
    assert "is that of host 'sealed'" in refusal("sealed", agents.token("batch"))
    (tmp_path / "sealed").chmod(0o777)
    assert "others may write" in refusal("sealed")


def test_on_its_first_start_it_waits_for_the_server_and_can_be_stopped(emulator, state):
    where = ("--url", f"http://127.0.0.1:{free_ports(1)[0]}", "--emulator", emulator.url, "--state", state)
    with subprocess.Popen(
        command(*where), stderr=subprocess.PIPE, env=os.environ | {"TENURE_TOKEN": "t"}
    ) as it:
        said = it.stderr.readline()
        it.terminate()
    assert (json.loads(said)["message"], it.returncode) == ("cannot learn the host's name", 0)


def test_one_report_needs_no_server_and_a_blind_host_reports_null(emulator, spawn):
    asked = ["agent", "--json", "--emulator", emulator.url, "--host", "host-1"]
    spawn(env=with_gpus(emulator.uuids["gpu0"]))
    report = json.loads(CliRunner().invoke(main, asked).stdout)
    assert report["emulated"]
    assert [(gpu["uuid"], gpu["busy"], gpu["ready"]) for gpu in report["gpus"]] == [
        (emulator.uuids["gpu0"], True, False)
    ]
    emulator.switch("host-blind=host-1")
    done = CliRunner().invoke(main, asked)
    assert (done.exit_code, json.loads(done.stdout)["gpus"], "503" in done.stderr) == (1, None, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--json", "--emulator", "http://127.0.0.1:1"], "needs --host"),
        (["--host", "h"], "the token names the host"),
        (["--emulator", "nonsense"], "not an emulator's URL"),
    ],
)
def test_bad_options_are_named(arguments, said):
    done = CliRunner().invoke(main, ["agent", *arguments])
    assert (done.exit_code, said in done.stderr) == (2, True)


def test_a_real_host_needs_nvidias_package_and_no_other():
    done = subprocess.run(command("--json"), capture_output=True, text=True)
    assert (done.returncode, "pynvml" in done.stderr, "[agent]" in done.stderr) == (2, True, True)
    loading = BASE.replace("main()", "import tenure.agent.nvml")
    assert subprocess.run([sys.executable, "-c", loading, ""]).returncode == 0


def test_an_emulated_card_is_refused_while_held_and_kept_released_while_another_waits(spawn):
    both = [replace(gpu, attached="host-1") for gpu in SMALL_FABRIC.gpus]
    with (emulator := Emulator(replace(SMALL_FABRIC, gpus=tuple(both)))).serving() as url:
        machine, (first, second) = EmulatedMachine(url, "host-1"), emulator.uuids.values()
        releases, process = Releases(machine, None), spawn(env=with_gpus(first))
        assert releases.obey([first, second]) == {first: f"it is held by process {process.pid}"}
        process.kill()
        process.wait()
        assert releases.obey([first, second]) == releases.obey([second]) == {}
        assert machine.look().gpus == []
        releases.obey([])
        assert len(machine.look().gpus) == 2
