"""Whom jobs run as, what this kernel can keep them from, and what it cannot."""

import os
import pwd
from collections.abc import Sequence
from pathlib import Path

from tenure.drivers.local.spawn import encode, spawn
from tenure.drivers.local.supervisor import walls
from tenure.drivers.local.supervisor.plan import User, Walls
from tenure.model.errors import InputError, Problem

ELSEWHERE = Path("/var/lib/tenure-jobs")
"""Where jobs' folders go when their user cannot be given a way into the state folder."""


class Isolation:
    def __init__(self, folder: Path, identity: str, run_as: str | None, hide: Sequence[Path]) -> None:
        self.user_name, user = _user(run_as)
        self._uid = user["uid"] if user else os.geteuid()
        self.jobs = _passable(folder / "jobs")
        can = trial(user, self.jobs)
        if "user" not in can:
            raise InputError(
                Problem(
                    f"this machine does not let the server start processes as {self.user_name}",
                    "Name another user with --run-as, or start the server as an ordinary user.",
                )
            )
        if not can & {"reaches", "namespaces"}:
            self.jobs = self._move(folder / "jobs", ELSEWHERE / identity, user)
        self.walls = Walls(
            user=user,
            hide=[str(path.resolve()) for path in (*hide, folder, self.jobs)],
            namespaces="namespaces" in can,
            landlock=walls.landlock_version() if "landlock" in can else 0,
        )
        if not user and not can & {"namespaces", "landlock"}:
            walls.prctl(walls.DUMPABLE, 0)  # All that is left to keep jobs from the server's memory.

    def _move(self, link: Path, target: Path, user: User | None) -> Path:
        try:
            _passable(target.parent)
            if "reaches" not in trial(user, _passable(target)):
                raise PermissionError(f"it cannot enter {target} either")
            link.rmdir()
            link.symlink_to(target)
        except OSError as error:
            raise InputError(
                Problem(
                    f"{self.user_name} cannot reach the jobs' folders in {link}, this machine allows no "
                    f"mount namespace, and they cannot be moved ({error})",
                    f"Make {link} a link to a folder that {self.user_name} can enter.",
                )
            ) from error
        return target.resolve()

    def warnings(self) -> list[str]:
        namespaces, landlock, shared = (
            self.walls["namespaces"],
            self.walls["landlock"],
            not self.walls["user"],
        )
        if self._uid == 0:
            return [
                "Jobs run as root. Nothing on this machine is safe from them, the key and ledger included."
            ]
        found = []
        if shared:
            found.append(
                f"Jobs run as the server's own user, {self.user_name}. Outside the state folder they can "
                "read and change all that it can, Tenure's own code included. For tenants you do not trust, "
                "start the server as root, with --run-as."
            )
        exposed = "the state folder, with its key and ledger, and " if shared else ""
        if not namespaces and not landlock:
            found.append(
                "This machine allows neither mount namespaces nor Landlock: jobs can read and change "
                f"{exposed}each other's files."
            )
        elif not namespaces:
            found.append(
                f"This machine allows no mount namespace: jobs cannot read or write {exposed}each other's "
                "files, but can list them and change their modes. They cannot make files directly in the "
                f"folders that lead to {self.jobs}."
            )
        elif not landlock and not shared:
            found.append(
                "This kernel has no Landlock: jobs can reach each other's memory and files in /proc."
            )
        if landlock < walls.SCOPES_SIGNALS:
            whom = "each other, their supervisors and the server" if shared else "each other"
            found.append(f"Jobs can signal and kill {whom}. Preventing that takes Landlock in Linux 6.12.")
        return found


def trial(user: User | None, folder: Path) -> set[str]:
    """Tries each wall for real, since a container or a security module may forbid what the kernel has."""
    process = spawn("try_walls")
    said = process.communicate(encode((user, str(folder))))[0].decode(errors="replace")
    if process.returncode:
        raise InputError(Problem(f"the jobs' supervisor cannot start: {said.strip()[-500:]}"))
    return set(said.split())


def _passable(folder: Path) -> Path:
    if not folder.exists():
        folder.mkdir(exist_ok=True)
        folder.chmod(0o711)
    return folder.resolve()


def _user(run_as: str | None) -> tuple[str, User | None]:
    own = os.geteuid()
    if own and run_as is None:
        try:
            return pwd.getpwuid(own).pw_name, None
        except KeyError:
            return str(own), None
    name = "nobody" if run_as is None else run_as
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise InputError(
            Problem(f"this machine has no user {name!r} to run jobs as", "Name one with --run-as.")
        ) from None
    if entry.pw_uid == own:
        return name, None
    if own:
        raise InputError(
            Problem(f"only root can run jobs as {name}", "Start the server as root, or leave out --run-as.")
        )
    return name, User(uid=entry.pw_uid, gid=entry.pw_gid, groups=os.getgrouplist(name, entry.pw_gid))
