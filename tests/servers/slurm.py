"""A real Slurm controller with nodes that never come up. It has no accounting database."""

import getpass
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.servers.need import need
from tests.servers.process import free_ports, running


@contextmanager
def slurm_controller(folder, nodes, settings):
    """`nodes` gives each node's GRES. Yields the variables with which Slurm's commands reach it."""
    controller, scontrol = need("slurmctld"), need("scontrol")
    with ExitStack() as stack:
        # The controller calls each node's port, so those are held here and never answered.
        held = {name: stack.enter_context(socket.socket()) for name in nodes}
        for each in held.values():
            each.bind(("127.0.0.1", 0))
        lines = [
            "ClusterName=test",
            "SlurmctldHost=localhost(127.0.0.1)",
            f"SlurmctldPort={free_ports(1)[0]}",
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
            f"SlurmUser={getpass.getuser()}",
            "AuthType=auth/none",
            "CredType=cred/none",
            f"StateSaveLocation={folder}",
            f"SlurmctldPidFile={folder / 'pid'}",
            "MailProg=/bin/true",
            "SelectType=select/cons_tres",
            "GresTypes=gpu",
            *(
                f"NodeName={name} NodeAddr=127.0.0.1 Port={held[name].getsockname()[1]} CPUs=16 Gres={gres}"
                for name, gres in nodes.items()
            ),
            *settings,
        ]
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        variables = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{scontrol.parent}{os.pathsep}{os.environ['PATH']}",
        }
        env = os.environ | variables

        def answers():
            return b"is UP" in subprocess.run([scontrol, "ping"], env=env, capture_output=True).stdout

        stack.enter_context(running([controller, "-D"], folder, ready=answers, env=env))
        yield variables
