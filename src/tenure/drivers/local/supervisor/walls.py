"""Shuts a process in, as far as the kernel allows: another user, its own view of the files, and Landlock."""

from __future__ import annotations

import ctypes
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import User, Walls

PARENT_DEATH_SIGNAL, DUMPABLE, SUBREAPER, _NO_NEW_PRIVILEGES = 1, 4, 36, 38
SCOPES_SIGNALS = 6
"""The first version of Landlock that does."""

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 1, 32, 0x1000, 0x4000, 0x80000

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE, _READ, _LIST, _MAKE_BLOCK, _REFER, _TRUNCATE = 1, 2, 4, 8, 1 << 11, 1 << 13, 1 << 14
_SIGNALS = 2

_libc = ctypes.CDLL(None, use_errno=True)


def _call(what: str, function: str, *arguments: int | bytes | None) -> int:
    wide = (ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc, function)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int) -> None:
    _call("prctl", "prctl", option, value, 0, 0, 0)


def landlock_version() -> int:
    """The first version counts as none: it forbids moving a file to another folder."""
    try:
        version = _call("Landlock", "syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0
    return version if version > 1 else 0


def look_as(user: User | None) -> None:
    """From here on `os.access` answers for the user, while root's powers remain."""
    if user:
        os.setgroups(user["groups"])
        os.setresgid(user["gid"], user["gid"], user["gid"])
        os.setresuid(user["uid"], 0, 0)


def enter(walls: Walls, own: list[str]) -> None:
    """Hides what `walls` names, but for the folders in `own`. There is no way back."""
    look_as(user := walls["user"])
    hidden = [path for path in walls["hide"] if os.access(path, os.F_OK)]
    if walls["namespaces"]:
        _cover(_outermost(hidden + [barrier for path in own if (barrier := _barrier(path))]), own)
    prctl(_NO_NEW_PRIVILEGES, 1)
    if walls["landlock"]:
        _landlock(walls["landlock"], [] if walls["namespaces"] else _outermost(hidden), own)
    if user:
        os.setresuid(user["uid"], user["uid"], user["uid"])


def _above(path: str) -> list[str]:
    """The folders that lead to a path, from the root down."""
    return ["/", *(path[:index] for index in range(1, len(path)) if path[index] == "/")]


def _barrier(path: str) -> str | None:
    return next((folder for folder in _above(path) if not os.access(folder, os.X_OK)), None)


def _outermost(paths: list[str]) -> list[str]:
    return sorted({path for path in paths if not any(folder in paths for folder in _above(path))})


def _mount(source: str, target: str, flags: int, kind: bytes | None = None, how: bytes | None = None) -> None:
    _call(f"mount {target}", "mount", os.fsencode(source), os.fsencode(target), kind, flags, how)


def _cover(hidden: list[str], own: list[str]) -> None:
    """Lays an empty folder over each hidden one, and puts the job's own back at their usual paths."""
    uid, gid = os.geteuid(), os.getegid()
    _call("unshare", "unshare", _NEW_MOUNTS | (_NEW_USERS if uid else 0))
    if uid:
        for name, text in ("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1"):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
    _mount("none", "/", _RECURSIVE | _SLAVE)
    held = {path: os.open(path, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW) for path in own}
    folders = [path for path in hidden if os.path.isdir(path)]
    for path in hidden:
        if path in folders:
            _mount("tenure", path, 0, b"tmpfs", b"mode=755,size=64k")
        else:
            _mount(os.devnull, path, _BIND)
    for path, handle in held.items():
        os.makedirs(path, exist_ok=True)
        _mount(f"/proc/self/fd/{handle}", path, _BIND | _RECURSIVE)
        os.close(handle)
    for path in folders:
        _mount("none", path, _REMOUNT | _BIND | _READ_ONLY)


def _words(*numbers: int) -> bytes:
    return bytes((ctypes.c_uint64 * len(numbers))(*numbers))


def _landlock(version: int, hidden: list[str], own: list[str]) -> None:
    """Any ruleset keeps a process from tracing those outside it, and from their entries in /proc."""
    scoped = _SIGNALS if version >= SCOPES_SIGNALS else 0
    if hidden:
        rights = ((_TRUNCATE << 1 if version > 2 else _TRUNCATE) - 1) & ~_LIST
    else:
        # Rules on files also forbid mounting, which a job's own containers need. So have none if possible.
        rights = 0 if scoped else _MAKE_BLOCK | _REFER
    ruleset = _call("Landlock", "syscall", _CREATE_RULESET, _words(rights, 0, scoped), 24, 0)
    for path in [*_beside(hidden), *own] if rights else ():
        try:
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        allowed = rights if os.path.isdir(handle) else rights & (_EXECUTE | _WRITE | _READ | _TRUNCATE)
        rule = _words(allowed) + bytes(ctypes.c_int32(handle))
        try:
            _call("Landlock", "syscall", _ADD_RULE, ruleset, 1, rule, 0)
        except OSError:
            if path in own or path == "/":
                raise
        os.close(handle)
    _call("Landlock", "syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _beside(hidden: list[str]) -> list[str]:
    """Landlock can only allow, so this is everything that is neither hidden nor on the way to what is."""
    ways = {folder for path in hidden for folder in _above(path)}
    listed = (folder for folder in ways if os.access(folder, os.R_OK, effective_ids=True))
    found = {os.path.join(folder, name) for folder in listed for name in os.listdir(folder)}
    return list(found - ways - set(hidden)) if hidden else ["/"]
