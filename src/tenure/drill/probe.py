"""The job that a drill submits: `python3 probe.py SETTINGS`, where SETTINGS is a JSON object.

It needs only Python 3.8. Its work is a chain of hashes, one link every tenth of a second, so that its last
digest shows that all of the work was done. It holds its GPUs and computes nothing on them. It records, by its
own host's clock, when it began, where, on which GPUs, how far it got and when it was warned.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

UNIT_MS = 100
BEAT_MS = 1000
"""How often it says that it is alive. For a while after a notice it does so at every unit."""
LEFT = 143
"""Its exit status when it leaves unfinished. With 0 most schedulers would call it done."""

_CLOSE_WATCH_SECONDS = 600
_SUMMARY_BYTES = 3800
_PASSING = ("progress", "alive", "checkpointing", "checkpoint")
_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_FOR_TENURE = ("start", "restore", "notice", "checkpointing", "checkpoint", "finish", "exit")


def link(digest: str) -> str:
    return hashlib.sha256(digest.encode()).hexdigest()[:32]


def _number(*variables: str) -> int:
    return next((int(os.environ[name]) for name in variables if os.environ.get(name, "").isdigit()), 0)


def _output(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        env = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
        done = subprocess.run(
            command, capture_output=True, timeout=20, env={**env, "SLURM_TIME_FORMAT": "%s"}
        )
        return "" if done.returncode else done.stdout.decode(errors="replace")
    return ""


def _gpus() -> dict[str, Any]:
    """What it was given, by UUID where the driver tells, and whether there is any real GPU here."""
    real = any(Path(device).exists() for device in _GPU_DEVICES)
    cards = re.findall(r"UUID: (GPU-[\w-]+)", _output("nvidia-smi", "-L")) if real else []
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    if named is None:
        return {"real": real, "gpus": cards or None}
    gpus = [name for name in named.split(",") if name and name != "NoDevFiles"]
    # Numbers are relative to what a job may see, so they name a card only where it sees just its own.
    return {"real": real, "gpus": cards if len(cards) == len(gpus) and "MIG" not in named else gpus}


class Diary:
    """Its records go to a file or else to its output, and the last of them to a pod's termination message."""

    def __init__(self, settings: dict[str, Any], worker: int) -> None:
        self._who = {"run": settings.get("run", _number("SLURM_RESTART_COUNT")), "worker": worker}
        self._file = settings.get("records") and f"{settings['records']}.{worker}.jsonl"
        self._summary = os.environ.get("TENURE_DRILL_SUMMARY")
        self._kept: list[tuple[str, str]] = []
        self._count = 0

    def write(self, event: str, at: float | None = None, **fields: Any) -> None:
        record = {**self._who, "n": self._count, "t": round(at or time.time(), 3), "event": event, **fields}
        self._count += 1
        line = json.dumps(record, separators=(",", ":")) + "\n"
        if self._file:
            self._append(self._file, line)
        else:
            with suppress(OSError):
                os.write(1, line.encode())
        if event in _FOR_TENURE and os.environ.get("TENURE_PROGRESS"):
            self._append(os.environ["TENURE_PROGRESS"], line)
        if self._summary:
            self._summarise(self._summary, event, line)

    def _append(self, path: str, line: str) -> None:
        with suppress(OSError), Path(path).open("a") as file:
            file.write(line)

    def _summarise(self, path: str, event: str, line: str) -> None:
        """Rewritten in place every time, since a process that is killed has no last word."""
        kept = self._kept = [each for each in self._kept if each[0] not in ("progress", "alive")]
        kept.append((event, line))
        while sum(len(text) for _, text in kept) > _SUMMARY_BYTES:
            kept.remove(next((each for each in kept[:-1] if each[0] in _PASSING), kept[0]))
        with suppress(OSError), Path(path).open("r+") as file:
            file.write("".join(text for _, text in kept))
            file.truncate()


class Probe:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.worker = _number("JOB_COMPLETION_INDEX", "TENURE_WORKER", "SLURM_PROCID")
        self.diary = Diary(settings, self.worker)
        done, digest = settings.get("resume") or (0, settings["seed"])
        self.done, self.digest = int(done), str(digest)
        self.signalled: tuple[float, str] | None = None
        self.warned: float | None = None
        self.told: float | None = None
        self.beat = self.due = time.monotonic()
        for each in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGINT, signal.SIGHUP):
            signal.signal(each, self._on_signal)

    def _on_signal(self, number: int, _: object) -> None:
        self.signalled = self.signalled or (time.time(), signal.Signals(number).name)

    def run(self) -> int:
        settings, began = self.settings, time.time()
        node = os.environ.get("SLURMD_NODENAME") or os.environ.get("TENURE_DRILL_NODE")
        self.diary.write("begin", began, host=socket.gethostname(), node=node, **_gpus())
        if settings.get("checkpoint"):
            with suppress(OSError, ValueError):
                self.done, self.digest = json.loads(Path(settings["checkpoint"]).read_text())
        saved, units, every = self.done, settings["units"], settings["every"]
        self.due = time.monotonic()
        while not self._gathered():
            if self._must_leave():
                return self._leave()
            self._tick("alive")
        for _ in range(settings["startup"] + (settings["restore"] if saved else 0)):
            if self._must_leave():
                return self._leave()
            self._tick("alive")
        self.diary.write("restore" if saved else "start", done=saved, total=units)
        while self.done < units:
            leaving = self._must_leave()
            if self.done > saved and (leaving or (every and self.done - saved >= every)):
                saved = self._save()
            elif leaving:
                return self._leave()
            else:
                self._tick("progress")
                self.done, self.digest = self.done + 1, link(self.digest)
        if settings["result"] == "failed":
            self.diary.write("crash", done=self.done)
            os.kill(os.getpid(), signal.SIGKILL)
        wrong = settings["result"] == "rejected"
        self.diary.write("finish", done=self.done, digest=link(self.digest) if wrong else self.digest)
        return 0

    def _gathered(self) -> bool:
        """Where workers are placed one by one, it waits for the rest, as a real gang does."""
        with suppress(OSError):
            return "TENURE_DRILL_GO" not in os.environ or bool(
                Path(os.environ["TENURE_DRILL_GO"]).read_text()
            )
        return False

    def _tick(self, doing: str) -> None:
        """One unit passes. A slow moment is made up for, and a suspension is not."""
        self.due = max(self.due, time.monotonic() - 1) + UNIT_MS / 1000
        time.sleep(max(0.0, self.due - time.monotonic()))
        self._listen()
        now = time.monotonic()
        watched = self.warned is not None and now - self.warned < _CLOSE_WATCH_SECONDS
        if watched or now - self.beat >= BEAT_MS / 1000:
            self.beat = now
            self.diary.write(doing, done=self.done)

    def _listen(self) -> None:
        if self.told is None and os.environ.get("TENURE_NOTICE"):
            with suppress(OSError, ValueError, KeyError, TypeError):
                self.told = float(json.loads(Path(os.environ["TENURE_NOTICE"]).read_text())["stop_at"])
                self.diary.write("told", stop_at=self.told)
                self.signalled = self.signalled or (time.time(), "file")
        if self.signalled and self.warned is None:
            self.warned = time.monotonic()
            self.diary.write("notice", self.signalled[0], by=self.signalled[1], done=self.done)

    def _must_leave(self) -> bool:
        self._listen()
        return self.warned is not None and self.settings["on_notice"]

    def _save(self) -> int:
        self.diary.write("checkpointing", done=self.done)
        for _ in range(self.settings["takes"]):
            self._tick("alive")
        if self.worker == 0 and self.settings.get("checkpoint"):
            draft = Path(self.settings["checkpoint"] + ".part")
            draft.write_text(json.dumps([self.done, self.digest]))
            draft.replace(self.settings["checkpoint"])
        self.diary.write("checkpoint", done=self.done, digest=self.digest)
        return self.done

    def _leave(self) -> int:
        how = self.settings.get("leave")
        if how is None or self.worker:
            self.diary.write("exit", done=self.done)
            return 0 if how else LEFT
        # Slurm forgets a job's grace time once the job has left, so it is asked first.
        job = os.environ.get("SLURM_JOB_ID", "")
        said = _output("squeue", "-h", "-j", job, "-O", "State:|,PreemptTime:|,EndTime:|").split("|")
        running = said[0] == "RUNNING"
        if running and said[1].isdigit() and said[2].isdigit():
            self.diary.write("told", given=int(said[1]), stop_at=int(said[2]))
        self.diary.write("exit", done=self.done)
        # A job that was cancelled is signalled too, and must not bring itself back.
        if running and how == "requeue":
            _output("scontrol", "requeue", job)
            return LEFT
        return 0


if __name__ == "__main__":
    sys.exit(Probe(json.loads(sys.argv[1])).run())
