import json
import os
import shutil
import subprocess
import sys
import time
from decimal import Decimal
from importlib import reload
from pathlib import Path

import pytest

from tenure import progress
from tenure.formats.progress import read_progress


@pytest.fixture(autouse=True)
def _inside_tenure(tmp_path, monkeypatch):
    reload(progress)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENURE_JOB", "a/j")
    monkeypatch.setenv("TENURE_PROGRESS", str(tmp_path / "progress"))
    monkeypatch.setenv("TENURE_NOTICE", str(tmp_path / "notice"))


def reports():
    return read_progress(["progress"]).by_job["a/j"]


def say_everything():
    progress.start(total=10)
    progress.restore(2)
    progress.update(Decimal("2.5"))
    with progress.checkpoint(3):
        pass
    progress.finish(10)
    return progress.notice()


def test_it_writes_the_format_that_audit_reads():
    say_everything()
    assert [(each.said, each.done, each.total) for each in reports()] == [
        ("start", None, 10),
        ("restore", 2, None),
        ("progress", Decimal("2.5"), None),
        ("checkpointing", 3, None),
        ("checkpoint", 3, None),
        ("finish", 10, None),
    ]


def test_updates_are_thinned(monkeypatch):
    for done in range(25):
        monkeypatch.setattr(time, "monotonic", lambda done=done: done / 10)
        progress.update(done)
    assert [each.done for each in reports()] == [0, 10, 20]


def test_a_checkpoint_that_raises_is_not_claimed():
    with pytest.raises(OSError, match="full"), progress.checkpoint(1):
        raise OSError("full")
    assert [each.said for each in reports()] == ["checkpointing", "progress"]


def test_a_notice_is_reported_once_and_can_come_nearer(tmp_path):
    assert progress.notice() is None
    for stop_at in (4e9, 4e9, 1e9):
        (tmp_path / "notice").write_text(json.dumps({"stop_at": stop_at}))
        assert progress.notice().stop_at == stop_at
    assert progress.notice().seconds_left == 0
    assert [each.stop_at for each in reports()] == [4e12, 1e12]


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -1, "many", object(), 10**400])
def test_a_count_that_is_no_number_is_left_out(value):
    progress.finish(value)
    assert [(each.said, each.done) for each in reports()] == [("finish", None)]


@pytest.mark.parametrize("wreck", [os.mkdir, os.mkfifo, lambda path: Path(path).symlink_to("/dev/full")])
def test_wrecked_files_neither_raise_nor_block(wreck):
    wreck("progress")
    wreck("notice")
    assert say_everything() is None


def test_outside_tenure_it_does_nothing(tmp_path, monkeypatch):
    monkeypatch.delenv("TENURE_PROGRESS")
    monkeypatch.delenv("TENURE_NOTICE")
    assert say_everything() is None
    assert not list(tmp_path.iterdir())


def test_a_copy_needs_only_the_standard_library(tmp_path):
    shutil.copy(progress.__file__, tmp_path)
    subprocess.run([sys.executable, "-S", "-c", "import progress; progress.finish()"], check=True)
    assert [each.said for each in reports()] == ["finish"]
