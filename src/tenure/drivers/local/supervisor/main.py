"""Reads a plan from standard input. Closes standard output once the claim is settled, or says what failed."""

from __future__ import annotations

import marshal
import os
import sys

from . import walls
from .gang import allow_many_files, wear
from .record import claim
from .watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import Plan, User


def supervise() -> None:
    plan: Plan = marshal.loads(sys.stdin.buffer.read())
    os.umask(0o022)
    try:
        wear(plan["mark"])
        allow_many_files()
        # A process that is not dumpable cannot map its user in a namespace.
        walls.prctl(walls.DUMPABLE, plan["walls"]["namespaces"])
        if plan["work"]:
            _make_work_folder(plan["work"], plan["walls"]["user"])
        record = claim(plan["folder"], plan["grant"], plan["expires"])
    except OSError as error:
        sys.exit(str(error))
    if record:
        nothing = os.open(os.devnull, os.O_RDWR)
        for standard in (0, 1, 2) if plan["detach"] else (0,):
            os.dup2(nothing, standard)
        Watch(plan, record).run()
    os._exit(0)


def supervise_many() -> None:
    from .forks import fork_for_each_connection  # Its imports would slow each check and probe.

    fork_for_each_connection()
    supervise()


def _make_work_folder(path: str, user: User | None) -> None:
    os.makedirs(path, 0o700, exist_ok=True)
    if user:
        os.chown(path, user["uid"], user["gid"], follow_symlinks=False)


def try_walls() -> None:
    """Prints which of `user`, `reaches`, `namespaces` and `landlock` can be had for a folder."""
    user, folder = marshal.loads(sys.stdin.buffer.read())
    for name in ("user", "reaches", "namespaces", "landlock"):
        if not (child := os.fork()):
            try:
                os._exit(0 if _works(name, user, folder) else 1)
            finally:
                os._exit(1)
        if not os.waitpid(child, 0)[1]:
            print(name)


def _works(name: str, user: User | None, folder: str) -> bool:
    version = walls.landlock_version() if name == "landlock" else 0
    hide = [os.path.dirname(folder)] if name == "namespaces" else []
    walls.enter({"user": user, "hide": hide, "namespaces": bool(hide), "landlock": version}, [folder])
    return {"user": True, "landlock": bool(version)}.get(name, os.access(folder, os.X_OK))
