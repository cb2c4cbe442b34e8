"""Runs a command, such as pytest, where a kubelet can do no harm: python -m tests.servers.confined COMMAND...

A kubelet writes global sysctls, cgroups and /var/lib. So it gets namespaces of its own, in which those are
read-only or thrown away, and whose network leads nowhere. All that it started ends with the command.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

VARIABLE = "TENURE_TEST_KUBELET"
NODE_IP = "192.0.2.1"
"""Reserved for documentation, and put on loopback. A kubelet refuses 127.0.0.1 as its own address."""

_IDS = "0 0 65536"
_THROWN_AWAY = ("/run", "/var/lib", "/var/log")
_NAMESPACES = "unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc"
_INSIDE = f"""
set -eu
ip link set lo up
ip address add {NODE_IP}/32 dev lo
mount --bind /proc/sys /proc/sys
for each in /proc/sys $(findmnt --list --noheadings --output TARGET --types cgroup,cgroup2); do
  mount -o remount,bind,ro "$each"
done
for each in {" ".join(_THROWN_AWAY)}; do mount -t tmpfs tmpfs "$each"; done
mount --make-rshared /
# This shell stays as process 1, to reap what containerd leaves.
"$@"
exit
"""


def is_confined():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    kinds = {target: kind for _, target, kind, *_ in mounts}
    guarded = ["/proc/sys", *(target for target, kind in kinds.items() if kind.startswith("cgroup"))]
    return (
        Path("/proc/self/uid_map").read_text().split() == _IDS.split()
        and all(os.statvfs(each).f_flag & os.ST_RDONLY for each in guarded)
        and all(kinds.get(each) == "tmpfs" for each in _THROWN_AWAY)
        and not Path("/proc/net/route").read_text().splitlines()[1:]
    )


def run(command):
    # Only a process outside a user namespace can map more than one id into it, so the child waits for that.
    ours, theirs = socket.socketpair()
    waits = f'echo >&0 && read -r _ && exec {_NAMESPACES} "$@" </dev/null'
    outer = ["setpriv", "--pdeathsig", "KILL", "unshare", "--user", "sh", "-c", waits, "sh"]
    env = os.environ | {VARIABLE: "1"}
    with subprocess.Popen([*outer, "sh", "-c", _INSIDE, "sh", *command], stdin=theirs, env=env) as child:
        theirs.close()
        try:
            if not ours.recv(1):
                return "This machine gives no user namespace, and a kubelet is never run without one."
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{child.pid}/{name}").write_text(_IDS)
            ours.send(b"\n")
            return child.wait()
        finally:
            child.kill()


if __name__ == "__main__":
    sys.exit("Give a command, and run it as root." if os.geteuid() or not sys.argv[1:] else run(sys.argv[1:]))
