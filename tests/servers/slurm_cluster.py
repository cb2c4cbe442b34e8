"""A whole Slurm cluster on this machine: accounting, and a real slurmd for each emulated node of 8 GPUs.

It lives in namespaces of its own, with only loopback and its own users, and ends with their first process.
"""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers.need import need
from tests.servers.process import running, wait_for

_PROGRAMS = "munged mariadbd mariadb-install-db slurmdbd slurmctld slurmd sbatch unshare nsenter setpriv ip"
_USERS = {"alice": 61001, "bob": 61002, "carol": 61003}
_INIT = """
ip link set lo up; hostname ctl
ip addr add 127.0.0.2/8 dev lo  # With 127.0.0.1 alone, Slurm cannot resolve any name.
for file in passwd group hosts; do mount --bind "$file" "/etc/$file"; done
touch ready; while :; do sleep 3600 & wait; done
"""


class Cluster:
    def __init__(self, folder, pid):
        self.folder, self.shared, self._pid, self._daemons = folder, folder / "shared", pid, []

    def through(self, user=None):
        """What goes before a command to run it in the cluster."""
        spaces = [f"--{kind}=/proc/{self._pid}/ns/{name}" for kind, name in _SPACES.items()]
        variables = ["PATH=/usr/sbin:/usr/bin", "TZ=UTC", f"SLURM_CONF={self.folder}/slurm.conf"]
        become = ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"] if user else []
        return ["nsenter", *spaces, "env", "-i", *variables, *become]

    def run(self, *command, user=None, input=None):
        done = subprocess.run([*self.through(user), *command], input=input, capture_output=True, text=True)
        assert not done.returncode, done.stderr or done.stdout
        return done.stdout.strip()

    def start(self, name, *command, ready=None):
        log = self.folder / f"{name}.log"
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._daemons.append(subprocess.Popen([*self.through(), *command], **streams))
        if ready and not wait_for(lambda: self.run(*ready) is not None, 120):
            pytest.fail(f"{name} did not start:\n{log.read_text()[-2000:]}", pytrace=False)

    def manage(self, *lines):
        """Each line is a command of sacctmgr."""
        for line in lines:
            self.run("sacctmgr", "--immediate", *line.split())

    def jobs(self):
        """The state of each job that is not over, by name."""
        return dict(line.split() for line in self.run("squeue", "--noheader", "--format=%j %T").splitlines())


_SPACES = {"net": "net", "uts": "uts", "mount": "mnt", "pid": "pid_for_children"}


@contextmanager
def slurm_cluster(nodes, settings, accounts):
    """Nodes are n1, n2, ..., two to a leaf switch, whose name is also a feature of theirs.

    `settings` are lines of slurm.conf, in which {auth} is the start of an AuthInfo, and `accounts` are
    commands of sacctmgr. The users are alice, bob and carol.
    """
    for program in _PROGRAMS.split():
        need(program)
    if os.geteuid() or subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"]).returncode:
        pytest.skip("a Slurm cluster needs root, and leave to make namespaces")
    # Sockets need a short path, and every user must be able to follow it.
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
    cluster = None
    try:
        _configure(folder, nodes, settings)
        private = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        with running(
            [*private, "sh", "-ec", _INIT], folder, ready=(folder / "ready").exists, cwd=folder
        ) as init:
            cluster = Cluster(folder, init.pid)
            _boot(cluster, nodes, accounts)
            yield cluster
    finally:
        for daemon in cluster._daemons if cluster else ():
            daemon.wait()
        shutil.rmtree(folder, ignore_errors=True)


def _boot(cluster, nodes, accounts):
    at = cluster.folder
    files = [f"--{kind}-file={at}/munge.{kind}" for kind in ("key", "pid", "seed")]
    cluster.start("munged", "munged", "--foreground", "--force", f"--socket={at}/munge.sock", *files)
    database = ["--no-defaults", "--user=root", f"--datadir={at}/db", "--innodb-log-file-size=8M"]
    cluster.run("mariadb-install-db", *database, "--skip-test-db")
    database += [f"--socket={at}/db/sock", "--bind-address=127.0.0.1", "--skip-grant-tables"]
    ping = ["mariadb-admin", "--no-defaults", f"--socket={at}/db/sock", "ping"]
    cluster.start("mariadb", "mariadbd", *database, "--innodb-flush-log-at-trx-commit=0", ready=ping)
    cluster.start("slurmdbd", "slurmdbd", "-D", ready=["sacctmgr", "show", "cluster"])
    cluster.manage("add cluster test", *accounts)
    cluster.start("slurmctld", "slurmctld", "-D", ready=["sinfo"])
    for number in range(1, nodes + 1):
        (at / "spool" / f"n{number}").mkdir()
        cluster.start(f"n{number}", "slurmd", "-D", "-N", f"n{number}")
    assert wait_for(lambda: cluster.run("sinfo", "-hN", "-o", "%T").split() == ["idle"] * nodes, 120)


def _configure(folder, nodes, settings):
    folder.chmod(0o755)
    for name in ("state", "spool", "dev", "db", "shared"):
        (folder / name).mkdir()
    (folder / "shared").chmod(0o1777)
    for gpu in range(8):
        # With plain files Slurm sets no CUDA_VISIBLE_DEVICES.
        (folder / "dev" / f"gpu{gpu}").symlink_to("/dev/null")
    auth, leaves = f"AuthInfo=socket={folder}/munge.sock", range(1, (nodes + 1) // 2 + 1)
    files = {
        "passwd": [
            Path("/etc/passwd").read_text(),
            *(f"{u}:x:{n}:{n}::/:/bin/sh" for u, n in _USERS.items()),
        ],
        "group": [Path("/etc/group").read_text(), *(f"{user}:x:{n}:" for user, n in _USERS.items())],
        "hosts": ["127.0.0.1 localhost ctl"],
        "gres.conf": [f"NodeName=n[1-{nodes}] Name=gpu Type=h100 File={folder}/dev/gpu[0-7]"],
        "topology.conf": [
            *(f"SwitchName=leaf{n} Nodes=n[{2 * n - 1}-{min(2 * n, nodes)}]" for n in leaves),
            f"SwitchName=spine Switches=leaf[1-{leaves[-1]}]",
        ],
        "munge.key": [os.urandom(64).hex()],
        "slurmdbd.conf": [
            auth,
            *("DbdHost=ctl", "DbdAddr=127.0.0.1", "CommunicationParameters=NoInAddrAny", "SlurmUser=root"),
            f"PidFile={folder}/slurmdbd.pid",
            *("StorageType=accounting_storage/mysql", "StorageHost=127.0.0.1", "StorageUser=root"),
        ],
        "slurm.conf": [
            *("ClusterName=test", "SlurmctldHost=ctl(127.0.0.1)", "SlurmUser=root", "MailProg=/bin/true"),
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
            *(() if any("{auth}" in line for line in settings) else (auth,)),
            f"StateSaveLocation={folder}/state",
            f"SlurmdSpoolDir={folder}/spool/%n",
            f"SlurmctldPidFile={folder}/slurmctld.pid",
            f"SlurmdPidFile={folder}/spool/%n.pid",
            *("ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MpiDefault=none"),
            *("SlurmdParameters=config_overrides", "GresTypes=gpu", "TopologyPlugin=topology/tree"),
            *("SelectType=select/cons_tres", "SelectTypeParameters=CR_Core"),
            *("AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=127.0.0.1"),
            f"AccountingStoragePass={folder}/munge.sock",
            *("AccountingStorageEnforce=associations,limits,qos", "AccountingStorageTRES=gres/gpu"),
            *(
                f"NodeName=n{n} NodeHostname=ctl NodeAddr=127.0.0.1 Port={17000 + n} CPUs=16 "
                f"RealMemory=64000 Gres=gpu:h100:8 Features=leaf{(n + 1) // 2}"
                for n in range(1, nodes + 1)
            ),
            "PartitionName=gpu Nodes=ALL Default=YES MaxTime=1-0",
            *(line.replace("{auth}", auth) for line in settings),
        ],
    }
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line.strip()}\n" for line in lines))
    for secret in ("munge.key", "slurmdbd.conf"):
        (folder / secret).chmod(0o600)
