"""Slurm, through the commands that any of its users can run. No shell is involved, here or on the nodes."""

import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from tenure.drill import records
from tenure.drill.mapping import SlurmMapping, SlurmNames
from tenure.drill.targets.protocol import (
    Order,
    RefusedError,
    Seen,
    TargetError,
    one_of_each,
    refuse_unequal,
)
from tenure.drill.targets.slurm_rows import (
    QUEUE_FORMAT,
    booked,
    ended,
    ends,
    follow,
    holds_on,
    moment,
    nodes_of,
    queue_rows,
    until_killed,
)
from tenure.formats.output import write_file
from tenure.formats.slurm.allocation import State
from tenure.model.errors import InputError, Problem
from tenure.model.time import FOREVER, MINUTE, SECOND, Duration, wall_clock

_BOOKS: Final = "JobIDRaw,State,Start,End,NodeList"
_USERS_OWN: Final = ("SBATCH_", "SQUEUE_", "SACCT_", "SCANCEL_", "SINFO_", "SCONTROL_", "SLURM_JOB")
_NO_ANSWER: Final = re.compile("timed out|unable to contact|connect|zero bytes|temporarily|receive", re.I)
_COMMAND_SECONDS: Final = 60
_BOOKS_SECONDS: Final = 15
"""How long the accounting database may lag the controller."""
_NAMES_A_CALL: Final = 500
_NONE: Final = SlurmNames()


class Slurm:
    scheduler = "slurm"
    resolution = SECOND

    def __init__(self, mapping: SlurmMapping, orders: Sequence[Order], out: Path) -> None:
        self._mapping, self._orders = mapping, orders
        self._folder = Path(mapping.folder or out / "work").absolute()
        self._logs = out / "logs"
        self._seen: dict[str, Seen] = {}
        self._ids: dict[str, str] = {}
        self._offsets: defaultdict[Path, int] = defaultdict(int)

    @cached_property
    def _config(self) -> dict[str, str]:
        shown = self._run(self._orders[0], "scontrol", "show", "config")
        return dict(re.findall(r"^(\w+) *= *(\S*)", shown, re.M))

    @property
    def _kill_wait(self) -> Duration:
        """A job that Slurm ends is warned again, and lives this much longer. That is notice too."""
        seconds = self._config.get("KillWait", "")
        return int(seconds) * SECOND if re.fullmatch("[0-9]{1,5}", seconds) else 0

    def place(self) -> str:
        return f"Slurm cluster {self._config.get('ClusterName', '')}".strip()

    def check(self) -> None:
        refuse_unequal(self._orders, "Slurm")
        if not self._mapping.folder and any(each.through for each in self._mapping.tenants.values()):
            cause = "jobs that run as other users need a folder that all of them can write in"
            raise InputError(Problem(cause, "Set `folder` in the mapping."))
        if self._mapping.folder and not self._folder.is_dir():
            raise InputError(Problem("is no folder", "Make it, on a shared file system.", str(self._folder)))
        if re.search(r"[%\\]", str(self._folder)):
            raise InputError(Problem("Slurm would read this path as a pattern", file=str(self._folder)))
        for order in one_of_each(self._orders):
            try:
                self._sbatch(order, "--test-only")
            except RefusedError as error:
                cause = f"Slurm takes no job of tenant {order.job.tenant} in class {order.job.service_class}"
                remedy = "Name its account and QOS in the --mapping file."
                raise InputError(Problem(f"{cause}: {error}", remedy)) from None

    def hosts(self) -> Collection[str] | None:
        """A site may hide its nodes from users."""
        with suppress(TargetError):
            listed = self._run(self._orders[0], "sinfo", "--all", "--noheader", "--Node", "--format=%N")
            return set(listed.split()) or None
        return None

    def emulated(self) -> bool:
        return False

    def submit(self, order: Order, time_left: Duration) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._sbatch(order)

    def _sbatch(self, order: Order, *more: str) -> None:
        job, stem = order.job, self._folder / order.key
        tenant, terms = self._tenant(order), self._mapping.classes.get(job.service_class, _NONE)
        partition = terms.partition or tenant.partition
        size = [f"--ntasks={len(job.workers)}", f"--gpus-per-task={job.workers[0]}"]
        size += [f"--cpus-per-task={-(-job.millicpus // 1000)}"] if job.millicpus else []
        options = [
            f"--account={tenant.account or job.tenant}",
            f"--qos={terms.qos or job.service_class}",
            f"--time={-(-(job.limit or _ample(order)) // MINUTE)}",
            "--requeue",
            *([f"--partition={partition}"] if partition else []),
            *([f"--mem-per-gpu={-(-job.memory_bytes // job.workers[0] >> 20)}M"] if job.memory_bytes else []),
            *tenant.options,
            *terms.options,
            *size,
            *(f"--job-name={order.key}", f"--chdir={self._folder}", f"--output={stem}.out"),
            "--open-mode=append",
        ]
        where = {"records": str(stem), "checkpoint": f"{stem}.saved", "leave": self._mapping.leave}
        # Slurm warns a job's steps and not its script, so the probe is a step.
        step = ["srun", *size, "--kill-on-bad-exit=0", "--wait=0", "--export=ALL"]
        step += records.command(self._mapping.python, order.key, order.application, **where)
        script = f"#!/usr/bin/env {self._mapping.python}\nimport os\nos.execvp('srun', {step!a})\n"
        self._run(order, "sbatch", *options, *more, script=script)

    def look(self, orders: Sequence[Order]) -> dict[str, Seen]:
        rows = self._queue(orders)
        for order in orders:
            before = self._seen.get(order.key)
            if order.key in rows:
                self._ids[order.key] = rows[order.key][-1][0]
                self._seen[order.key] = follow(before, rows[order.key][-1], order)
            elif before and not before.over:
                # The controller has forgotten it, which it does only once it is over.
                runs = tuple(ended(run, State.CANCELLED, wall_clock()) for run in before.runs)
                self._seen[order.key] = replace(before, runs=runs, over=True)
        known = (each.key for each in orders if each.key in self._seen)
        return {key: until_killed(self._seen[key], self._kill_wait) for key in known}

    def _queue(self, orders: Sequence[Order]) -> dict[str, list[list[str]]]:
        """Only the caller's own jobs, by their whole names."""
        rows: dict[str, list[list[str]]] = {}
        for group in self._by_user(orders):
            keys = [each.key for each in group]
            options = "--me", "--all", "--noheader", "--states=all", f"--name={','.join(keys)}"
            said = self._run(group[0], "squeue", *options, f"--Format={QUEUE_FORMAT}")
            for key, row in queue_rows(said, set(keys)):
                rows.setdefault(key, []).append(row)
        return rows

    def gather(self, order: Order) -> list[records.Record]:
        found: list[records.Record] = []
        for worker in range(len(order.job.workers)):
            path = self._folder / f"{order.key}.{worker}.jsonl"
            with suppress(OSError), path.open("rb") as file:
                file.seek(self._offsets[path])
                text = file.read().rpartition(b"\n")[0]
                self._offsets[path] += len(text)
                found += records.parse_records(text)
        longer = self._kill_wait / SECOND
        return [replace(each, stop_at=each.stop_at + longer) if each.stop_at else each for each in found]

    def account(self, orders: Sequence[Order]) -> dict[str, Seen]:
        """Only sacct knows when and why an earlier run ended."""
        known, patience = (
            [each for each in orders if each.key in self._ids],
            time.monotonic() + _BOOKS_SECONDS,
        )
        while True:
            books = {key: seen for group in self._by_user(known) for key, seen in self._books(group).items()}
            if len(books) == len(known) or time.monotonic() > patience:
                return books
            time.sleep(0.5)

    def _books(self, orders: Sequence[Order]) -> dict[str, Seen]:
        """Of the jobs for which the database has caught up."""
        options = "--allocations", "--duplicates", "--noheader", "--parsable2", f"--format={_BOOKS}"
        ids = ",".join(self._ids[each.key] for each in orders)
        rows = [
            line.split("|") for line in self._run(orders[0], "sacct", *options, f"--jobs={ids}").splitlines()
        ]
        books = {}
        for order in orders:
            seen = self._seen[order.key]
            own = (row for row in rows if len(row) == 5 and row[0] == self._ids[order.key])
            ran = sorted((start, row) for row in own if (start := moment(row[2])) and nodes_of(row[4]))
            runs = tuple(
                booked(number, start, row, seen, order)
                for number, (start, row) in enumerate(each for each in ran if each[0] >= seen.submitted)
            )
            if ends(runs) >= ends(seen.runs) and len(runs) >= len(seen.runs):
                books[order.key] = until_killed(replace(seen, runs=runs), self._kill_wait)
        return books

    def cancel(self, orders: Sequence[Order]) -> None:
        self._cancel(orders)

    def _cancel(self, orders: Sequence[Order]) -> list[str]:
        rows, found = self._queue(orders), []
        for group in self._by_user(orders):
            ids = [row[0] for each in group for row in rows.get(each.key, ()) if holds_on(row[1])]
            if ids:
                # It may have ended meanwhile. Whether it has gone is for the next look to say.
                with suppress(TargetError):
                    self._run(group[0], "scancel", *ids)
            found += [f"Slurm job {each}" for each in ids]
        return found

    def remove(self, orders: Sequence[Order]) -> list[str]:
        if found := self._cancel(orders):
            return found
        for order in orders:
            for path in self._folder.glob(f"{order.key}.*"):
                with suppress(OSError):
                    if path.suffix == ".out" and not path.is_symlink() and path.stat().st_size:
                        write_file(self._logs / path.name, path.read_bytes())
                    path.unlink()
        if not self._mapping.folder:
            with suppress(OSError):
                self._folder.rmdir()
        return []

    def close(self) -> None:
        """It holds nothing open."""

    def _tenant(self, order: Order) -> SlurmNames:
        return self._mapping.tenants.get(order.job.tenant, _NONE)

    def _by_user(self, orders: Sequence[Order]) -> list[list[Order]]:
        groups: defaultdict[tuple[str, ...], list[Order]] = defaultdict(list)
        for order in orders:
            groups[self._tenant(order).through].append(order)
        return [
            each[n : n + _NAMES_A_CALL]
            for each in groups.values()
            for n in range(0, len(each), _NAMES_A_CALL)
        ]

    def _run(self, order: Order, program: str, *arguments: str, script: str = "") -> str:
        # `env` sets the format on the far side of sudo, which would drop it.
        command = [*self._tenant(order).through, "env", "SLURM_TIME_FORMAT=%s", program, *arguments]
        variables = {key: value for key, value in os.environ.items() if not key.startswith(_USERS_OWN)}
        try:
            # In a group of its own, so that Ctrl-C does not cut a submission in half.
            done = subprocess.run(
                command,
                input=script.encode(),
                env=variables,
                capture_output=True,
                timeout=_COMMAND_SECONDS,
                process_group=0,
            )
        except subprocess.TimeoutExpired:
            raise TargetError(f"{program} gave no answer in {_COMMAND_SECONDS} s") from None
        except OSError as error:
            raise TargetError(f"{command[0]} cannot be run: {error.strerror}") from None
        if not done.returncode:
            return done.stdout.decode(errors="replace")
        said = " ".join(done.stderr.decode(errors="replace").split())[:300] or f"{program} failed"
        if program == "sbatch" and done.returncode == 1 and not _NO_ANSWER.search(said):
            raise RefusedError(said)
        raise TargetError(said)


def _ample(order: Order) -> Duration:
    """A limit that the probe does not reach, and that bounds the cost if the drill dies."""
    application, saving = order.application, order.application.checkpoint
    saves = application.runtime // (saving.every or FOREVER) + 1
    return (
        application.startup + saving.restore + application.runtime + saves * saving.takes
    ) * 5 // 4 + 2 * MINUTE
