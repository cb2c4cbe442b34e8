"""A run's processes: starts the workers, and sees every descendant gone."""

from __future__ import annotations

import errno
import os
import resource
import warnings  # noqa: F401  (`execvpe` imports it, by when the job's user may be unable to read it.)

from . import walls

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import NoReturn

    from .plan import Plan
else:
    import _signal as signal

_MACHINES_FAULT = (errno.ENOMEM, errno.EAGAIN, errno.ENFILE, errno.EMFILE, errno.EIO, errno.ENOSPC)
_CANNOT_START = 127
LIMIT_ON_LOCKS = 10


class Gang:
    def __init__(self) -> None:
        self.workers: set[int] = set()
        """Those that have not been reaped, so their ids cannot have been reused."""
        self._complaints, self._complain = os.pipe()
        os.set_blocking(self._complaints, False)
        os.set_blocking(self._complain, False)

    def start(self, plan: Plan, outputs: list[int]) -> None:
        """One process enters the walls and forks the workers, so that they can reach each other."""
        walls.prctl(walls.SUBREAPER, 1)
        (gate, opener), (roll, enrol) = os.pipe(), os.pipe()
        supervisor = os.getpid()
        if not (launcher := os.fork()):
            try:
                self._launch(plan, outputs, gate, enrol, supervisor)
            except BaseException as error:
                os.write(self._complain, f"machine {error}\n".encode(errors="replace"))
            finally:
                os._exit(1)
        for each in (enrol, *outputs):
            os.close(each)
        with open(roll, "rb") as file:
            workers = set(map(int, file.read().split()))
        if launcher not in workers and os.waitpid(launcher, 0)[1]:
            raise OSError(self.complaints().get("machine", "its launcher was killed"))
        self.workers = workers
        os.write(opener, bytes(len(workers)))
        os.close(opener)
        os.close(gate)

    def _launch(self, plan: Plan, outputs: list[int], gate: int, enrol: int, supervisor: int) -> NoReturn:
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        # Now, and not only at exec: a job could name one of them as its directory, through /proc.
        for each in set(map(int, os.listdir("/proc/self/fd"))) - {
            0,
            1,
            2,
            gate,
            enrol,
            self._complain,
            *outputs,
        }:
            os.closerange(each, each + 1)
        if user := plan["walls"]["user"]:
            for output in outputs:
                os.fchown(output, user["uid"], user["gid"])  # So that it may open /dev/stdout.
        walls.enter(plan["walls"], [path for path in (plan["work"], plan["exchange"]) if path])
        if lone := len(outputs) == 1:  # The launcher itself becomes that worker, which saves a fork.
            os.write(enrol, b"%d" % os.getpid())
        for output, env in zip(outputs, plan["workers"], strict=True):
            if lone or not (worker := os.fork()):
                os.setsid()
                os.close(enrol)
                if os.read(gate, 1):
                    walls.prctl(walls.PARENT_DEATH_SIGNAL, signal.SIGKILL)
                    if os.getppid() == supervisor:
                        self._become(plan, plan["env"] | env, output)
                os._exit(1)
            os.write(enrol, b"%d " % worker)
        os._exit(0)

    def _become(self, plan: Plan, env: dict[str, str], output: int) -> NoReturn:
        os.dup2(output, 1)
        os.dup2(output, 2)
        doing = f"enter {plan['directory']!r}"
        try:
            os.chdir(plan["directory"])
            doing = f"run {plan['command'][0]!r}"
            os.execvpe(plan["command"][0], plan["command"], env)
        except (OSError, ValueError) as error:
            whose = "machine" if getattr(error, "errno", None) in _MACHINES_FAULT else "command"
            cause = f"user {os.getuid()} cannot {doing[:300]}: {getattr(error, 'strerror', error)}"
            if whose == "command":
                os.write(2, f"tenure: {cause}\n".encode(errors="replace"))
            try:
                os.write(self._complain, f"{whose} {cause}\n".encode(errors="replace"))
            finally:
                os._exit(_CANNOT_START)

    def complaints(self) -> dict[str, str]:
        """Why workers did not start, by whose fault it was: the `machine`'s or the `command`'s. Told once."""
        try:
            lines = os.read(self._complaints, 1 << 16).decode(errors="replace").splitlines()
        except BlockingIOError:
            return {}
        return dict(line.partition(" ")[::2] for line in lines)

    def reap(self) -> tuple[list[int], bool]:
        """The exit codes of the workers that have just ended, and whether any descendant is left."""
        codes: list[int] = []
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return codes, False
            if not pid:
                return codes, True
            if pid in self.workers:
                self.workers.remove(pid)
                codes.append(os.waitstatus_to_exitcode(status))

    def send(self, number: int) -> None:
        for worker in self.workers:
            try:
                os.killpg(worker, number)
            except OSError:
                pass

    def kill(self) -> None:
        """Orphans fall to the supervisor, so killing its children again and again reaches them all."""
        for child in _children():
            try:
                if (group := os.getpgid(child)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
                os.kill(child, signal.SIGKILL)
            except OSError:
                pass


def _children() -> list[int]:
    own = os.getpid()
    try:
        with open(f"/proc/self/task/{own}/children", "rb") as file:
            return list(map(int, file.read().split()))
    except FileNotFoundError:
        return [int(name) for name in os.listdir("/proc") if name.isdigit() and _parent(name) == own]


def _parent(pid: str) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None


def allow_many_files() -> None:
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, min(most, 1 << 16)), most))


def wear(mark: int) -> None:
    """Marks this process and all that descend from it. See marks.py."""
    try:
        resource.setrlimit(LIMIT_ON_LOCKS, (mark, mark))
    except ValueError:
        pass  # The server was given a lower limit. Workers still die with their supervisor.
