"""The probe, as a process."""

import ast
import json
import signal
import subprocess
import sys
from pathlib import Path

from tenure.drill import probe, records
from tenure.model.scenario import Application, Checkpointing


def start(application, env=(), **settings):
    command = records.command(sys.executable, "key", application, **settings)
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=dict(env))


def until(process, event):
    heard = []
    while not heard or heard[-1].event != event:
        line = process.stdout.readline()
        assert line, heard
        heard += records.parse_records(line)
    return heard


def test_it_needs_only_the_standard_library_of_python_3_8():
    tree = ast.parse(source := Path(probe.__file__).read_text(), feature_version=(3, 8))
    modules = [each.module for each in ast.walk(tree) if isinstance(each, ast.ImportFrom)]
    modules += [each.names[0].name for each in ast.walk(tree) if isinstance(each, ast.Import)]
    assert set(modules) <= sys.stdlib_module_names
    assert "$" not in source  # Kubernetes would expand it.


def test_warned_it_saves_and_leaves_and_its_next_run_completes_the_work(tmp_path):
    application = Application(runtime=3000, checkpoint=Checkpointing(on_notice=True, takes=100))
    where = {"checkpoint": str(tmp_path / "saved")}
    with start(application, **where) as first:
        until(first, "progress")
        first.send_signal(signal.SIGUSR1)
        saved = until(first, "checkpoint")[-1].done
    assert (first.returncode, 0 < saved < 30) == (probe.LEFT, True)
    with start(application, {"CUDA_VISIBLE_DEVICES": "0,1"}, **where) as second:
        heard = until(second, "finish")
    assert (heard[0].gpus, heard[1].event, heard[1].done) == (("0", "1"), "restore", saved)
    assert records.whole_work("key", application, 1, heard)
    assert not records.whole_work("key", Application(runtime=3100), 1, heard)


def test_work_that_was_skipped_does_not_pass():
    with start(application := Application(runtime=500), resume=[4, "made up"]) as process:
        assert not records.whole_work("key", application, 1, until(process, "finish"))


def test_its_termination_message_outlives_a_kill(tmp_path):
    (summary := tmp_path / "summary").touch()
    (notice := tmp_path / "notice").write_text(json.dumps({"stop_at": 1_800_000_000.5}))
    with start(
        Application(runtime=60_000), {"TENURE_DRILL_SUMMARY": summary, "TENURE_NOTICE": notice}
    ) as process:
        until(process, "progress"), until(process, "progress")
        process.kill()
    kept = list(records.parse_records(summary.read_text()))
    assert [each.event for each in kept] == ["begin", "start", "told", "notice", "progress"]
    assert kept[2].stop_at == 1_800_000_000.5


def test_its_termination_message_stays_within_what_a_kubelet_keeps(tmp_path, monkeypatch):
    (summary := tmp_path / "summary").touch()
    monkeypatch.setenv("TENURE_DRILL_SUMMARY", str(summary))
    diary = probe.Diary({"records": str(tmp_path / "all")}, 0)
    for event in ("begin", "notice", *["checkpoint"] * 200):
        diary.write(event, digest="d" * 32)
    kept = list(records.parse_records(summary.read_text()))
    assert (summary.stat().st_size < 4096, kept[1].event, kept[-1].n) == (True, "notice", 201)
