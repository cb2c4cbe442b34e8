import shutil
import subprocess
from contextlib import ExitStack

import pynvml
import pytest

from tenure.agent import NvmlMachine
from tenure.agent.linux import Linux
from tests.agent.host import Card, Host
from tests.servers.process import wait_for


@pytest.fixture
def host(tmp_path, monkeypatch):
    host, write = Host(tmp_path / "root"), Linux._trigger
    host.a, host.b = host.plug(Card("GPU-a")), host.plug(Card("GPU-b", minor=1, bus=0xAF, serial="0"))

    def write_and_react(linux, file):
        assert file.is_relative_to(tmp_path)
        write(linux, file)
        host.written(file)

    monkeypatch.setattr(pynvml, "_LoadNvmlLibrary", lambda: None)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", host.call)
    monkeypatch.setattr(Linux, "_trigger", write_and_react)
    yield host
    host.answers.set()
    assert wait_for(lambda: not host.sessions)


@pytest.fixture
def machine(host):
    return NvmlMachine(host.root)


@pytest.fixture
def spawn(tmp_path):
    """Starts a process that sleeps with some files open. A `stubborn` one ignores SIGTERM."""
    started = []

    def start(*files, program="sleep", stubborn=False, env=None):
        if not (path := tmp_path / program).exists():
            shutil.copy(shutil.which("sleep"), path)
        script = ("trap '' TERM; " if stubborn else "") + 'exec "$0" 600'
        with ExitStack() as stack:
            handles = [stack.enter_context(file.open()).fileno() for file in files]
            started.append(process := subprocess.Popen(["sh", "-c", script, path], pass_fds=handles, env=env))
        assert wait_for(lambda: path.samefile(f"/proc/{process.pid}/exe"))
        return process

    yield start
    for each in started:
        each.kill()
        each.wait()


@pytest.fixture
def hold(host, spawn):
    """Starts a process with these cards' files open."""
    return lambda *cards, **options: host.show(spawn(*map(host.file, cards), **options))


@pytest.fixture
def state(tmp_path):
    (tmp_path / "agent").mkdir(mode=0o700)
    return tmp_path / "agent"
