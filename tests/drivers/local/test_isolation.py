"""These hold for a server that is root and for one that is not. Run them as both."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tenure.drivers.local import isolation
from tenure.drivers.local.supervisor import walls
from tenure.engine.messages import Exited
from tenure.model.errors import InputError
from tenure.model.events import Standing
from tests.conftest import ROOT
from tests.drivers.local.leader import Leader

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


@pytest.fixture
def open_folder():
    """One that everybody can enter, so that file modes hide nothing."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def without(monkeypatch, open_folder):
    """Makes the kernel seem to lack some walls."""
    trial = isolation.trial
    monkeypatch.setattr(isolation, "ELSEWHERE", open_folder / "elsewhere")
    return lambda *names: monkeypatch.setattr(isolation, "trial", lambda *args: trial(*args) - set(names))


def need(folder, *names):
    (inside := folder / "trial").mkdir()
    if lacking := set(names) - isolation.trial(None, inside):
        pytest.skip(f"this kernel allows no {' or '.join(lacking)}")


def test_a_job_gets_nothing_of_the_servers(leader, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "secret")
    with Path(os.devnull).open() as file:
        os.set_inheritable(file.fileno(), True)
        env = {"MINE": "é\n$x", "TENURE_JOB": "b/j", "CUDA_VISIBLE_DEVICES": "0,1"}
        told = dict(each.split("=", 1) for each in leader.run(["env", "-0"], env=env)[1].split("\0")[:-1])
        assert leader.run("ls /proc/$$/fd")[1].split() == ["0", "1", "2"]
    assert [told[name] for name in env] == ["é\n$x", "a/j", "emulated:h/0"]
    assert {name for name in told.keys() - env.keys() if not name.startswith("TENURE_")} == {
        *("HOME", "LANG", "LOGNAME", "PATH", "PYTHONUNBUFFERED", "USER")
    }


def test_a_job_starts_with_plain_signals_and_can_gain_no_privilege(leader):
    log = leader.run(["grep", "-E", "^(SigBlk|SigIgn|CapEff|NoNewPrivs)", "/proc/self/status"])[1]
    # glibc keeps signals 32 and 33 to itself: `make` leaves them ignored, and it lets nobody reset them.
    assert [int(word, 16) & ~(0b11 << 31) for word in log.split()[1::2]] == [0, 0, 0, 1]


@as_root
@pytest.mark.parametrize(("run_as", "user"), [(None, "nobody"), ("daemon", "daemon"), ("root", "root")])
def test_jobs_run_as_root_only_if_the_operator_says_so(lead, run_as, user):
    leader = lead(run_as=run_as)
    assert leader.run("id -un")[1] == f"{user}\n"
    assert leader.driver.probe(["sh", "-c", f"[ $(id -un) = {user} ]"], 60_000) is Standing.HOLDS
    assert any("Jobs run as root" in each for each in leader.driver.warnings()) == (user == "root")


def test_an_unknown_user_is_refused(lead):
    with pytest.raises(InputError, match="no user 'no-such-user'"):
        lead(run_as="no-such-user")


@pytest.mark.skipif(os.geteuid() == 0, reason="root can change user")
def test_only_root_can_name_another_user(lead):
    with pytest.raises(InputError, match="only root can"):
        lead(run_as="root")


@pytest.mark.parametrize("lacking", [(), ("namespaces",), ("namespaces", "landlock")])
def test_a_jobs_files_work_under_a_folder_that_it_cannot_enter(lead, tmp_path, without, lacking):
    tmp_path.chmod(0o700)
    without(*lacking)
    leader = lead()
    order = leader.ready(
        "cd $TENURE_WORKDIR && mkdir d && echo x >f && mv f d && cat d/f; await $TENURE_NOTICE; "
        "grep -q stop_at $TENURE_NOTICE && say checkpoint"
    )
    leader.restart((order, 0))
    leader.driver.warn("a/j", order.grant.expires, 0)
    assert (leader.end(order), leader.log(order)) == (Exited("a/j"), "x\n")


@as_root
def test_it_refuses_where_a_job_could_reach_no_folder(lead, tmp_path, without, monkeypatch):
    tmp_path.chmod(0o700)
    without("namespaces")
    monkeypatch.setattr(isolation, "ELSEWHERE", tmp_path / "closed")
    with pytest.raises(InputError, match="nobody cannot reach the jobs' folders"):
        lead()


@pytest.mark.parametrize("wall", ["namespaces", "landlock"])
def test_either_wall_keeps_a_job_from_what_is_not_its_own(open_folder, without, request, wall):
    need(open_folder, wall)
    without(*{"namespaces", "landlock"} - {wall})
    (state := open_folder / "state").mkdir()
    for file in (key := state / "key", tls := open_folder / "tls", data := open_folder / "data"):
        file.write_text("words\n")
        file.chmod(0o666)
    leader = Leader(state / "runs", hide=[state, tls, open_folder / "absent"])
    request.addfinalizer(leader.close)
    other = leader.ready("echo words >file; echo $TENURE_PROGRESS; sleep 600", "b/j", first=1)
    theirs = [leader.work(other) / "file", Path(leader.log(other).strip())]
    closed = [key, tls, *theirs, *(leader.folder / "grants" / name for name in ("1/record", "2/record"))]
    before = [path.read_bytes() for path in closed[:-1]]
    script = f"for x in {' '.join(map(str, closed))}; do cat $x; echo forged >>$x; done 2>&-; cat {data}"
    assert leader.run(script)[1] == "words\n"
    assert [path.read_bytes() for path in closed[:-1]] == before


def test_a_job_cannot_signal_or_look_into_other_processes(leader, tmp_path):
    if walls.landlock_version() < walls.SCOPES_SIGNALS:
        pytest.skip("this kernel's Landlock does not scope signals")
    other = leader.ready("echo $$; exec sleep 600", "b/j", first=1)
    pids = f"{int(leader.log(other))} {leader.supervisor(other)} {leader.fork_server(other)}"
    script = f"""for p in {pids} {os.getpid()} $PPID $$; do
        kill -0 $p && echo signals; cat /proc/$p/environ >/dev/null && echo reads
        cd /proc/$p/cwd && echo enters
    done 2>/dev/null"""
    assert leader.run(script)[1].split() == ["signals", "reads", "enters"]


def test_the_workers_of_a_gang_can_signal_each_other(leader):
    script = """echo $$ >new$$; mv new$$ $TENURE_WORKER; await 0; await 1
        kill -0 $(cat 0 1) && touch ok$TENURE_WORKER && await ok0 && await ok1"""
    assert leader.run(script, workers=(1, 1))[0].result == "accepted"


def test_what_is_not_isolated_is_said(lead, without):
    without("namespaces", "landlock")
    said = " ".join(lead().driver.warnings())
    assert "jobs can read and change" in said
    assert "Jobs can signal and kill each other" in said
    assert ("key and ledger" in said) == (os.geteuid() != 0)


@as_root
def test_all_of_this_holds_for_a_server_that_is_not_root(open_folder):
    user = pwd.getpwnam("daemon")
    os.chown(open_folder, user.pw_uid, user.pw_gid)
    how = {
        "user": user.pw_uid,
        "group": user.pw_gid,
        "extra_groups": [],
        "env": {"PYTHONPATH": os.pathsep.join(x for x in sys.path if x.startswith(str(ROOT))), "HOME": "/"},
        "capture_output": True,
        "text": True,
    }
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    for python in filter(None, (sys.executable, shutil.which(name, path=os.defpath))):
        if not subprocess.run(["env", python, "-c", "import pytest, tenure.drivers.local"], **how).returncode:
            options = ["-q", "-p", "no:cacheprovider", f"--basetemp={open_folder}/tests"]
            tests = subprocess.run([python, "-m", "pytest", *options, __file__], cwd=open_folder, **how)
            assert tests.returncode == 0, tests.stdout
            return
    pytest.skip("no other user can run this Python")
