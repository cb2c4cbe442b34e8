import errno
import os
import resource
import subprocess
from contextlib import suppress

import pytest

from tenure.drivers.local.supervisor.record import now
from tenure.engine.messages import Exited, Placed
from tenure.model.time import HOUR
from tests.drivers.local.leader import Leader


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "small", tmp_path]
    if subprocess.run(["env", *mount], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_on_a_full_disk_runs_get_notice_and_end_and_new_ones_wait(small_disk, request, caplog):
    leader = Leader(small_disk / "runs")
    request.addfinalizer(leader.close)
    order = leader.ready('echo up; await "$TENURE_NOTICE"; seq 99999; grep -q stop_at "$TENURE_NOTICE"')
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (small_disk / "filler").write_bytes(bytes(1 << 20))
    leader.driver.warn("a/j", now() + HOUR, 0)
    assert leader.end(order) == Exited("a/j", "accepted")
    with suppress(OSError):
        (small_disk / "more").write_bytes(bytes(1 << 20))
    leader.driver.place(waiting := leader.order("true", "b/j"))
    leader.until(lambda: "No space left" in caplog.text)
    assert Placed(waiting.grant) not in leader.news()
    (small_disk / "filler").unlink()
    assert leader.end(waiting).result == "accepted"
    assert sorted(each.name for each in (small_disk / "runs/grants").iterdir()) == ["1", "2"]


def test_a_server_that_can_open_no_file_takes_no_run_for_gone(leader, caplog):
    order = leader.start("sleep 600")
    leader.restart()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        leader.driver.recover(order, 0)
        leader.driver.stop("a/j")
        leader.seen += leader.driver.poll()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert "Too many open files" in caplog.text
    assert leader.end(order) == Exited("a/j")
