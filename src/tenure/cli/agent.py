"""`tenure agent`: one host's own word on its GPUs."""

import logging
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from tenure.cli._server import Server, server_options
from tenure.cli._shared import print_json
from tenure.cli._state import default_state
from tenure.model.extras import needing

if TYPE_CHECKING:
    from tenure.agent.machine import Machine

_RESTARTABLE = (
    "nvidia-device-plugin",
    "gpu-kubelet-plugin",
    "gpu-feature-discovery",
    "dcgm-exporter",
    "nv-hostengine",
)


class _Sources(NamedTuple):
    """Where it learns of the GPUs."""

    emulator: str | None
    kubelet: Path | None
    driver_root: Path | None
    restart: tuple[str, ...]


@click.command("agent")
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default=lambda: default_state().with_name("tenure-agent"),
    help="The agent's folder. Default: $XDG_STATE_HOME/tenure-agent, or ~/.local/state/tenure-agent.",
)
@click.option("--rescan", is_flag=True, help="Rescan the PCI bus, where hot-plug misses an attached GPU.")
@click.option(
    "--kubelet",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="SOCKET",
    help="On a Kubernetes node: the kubelet's PodResources socket, which says which pod holds each GPU.",
)
@click.option(
    "--driver-root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="In a container: where the file system that holds NVIDIA's driver is mounted.",
)
@click.option(
    "--restart",
    type=click.Choice(_RESTARTABLE),
    multiple=True,
    metavar="PROGRAM",
    help="End it when a GPU is to leave or has come, for the kubelet to start it again. Any number of: "
    f"{', '.join(_RESTARTABLE)}.",
)
@click.option("--emulator", metavar="URL", help="Be a host of `tenure emulate liqid`, not this machine.")
@click.option("--host", metavar="NAME", help="With --emulator and --json: which host to look at.")
@server_options
def command(
    server: Server,
    as_json: bool,
    state: Path,
    rescan: bool,
    kubelet: Path | None,
    driver_root: Path | None,
    restart: tuple[str, ...],
    emulator: str | None,
    host: str | None,
) -> None:
    """Report this host's GPUs, release them for moves, and enforce their leases.

    Run it as root, with a token of the role `host`, which says which host this is. With --json it prints one
    report and exits; that needs no server, and changes nothing.

    \b
    Examples:
      tenure agent --json
      tenure agent --json --kubelet /var/lib/kubelet/pod-resources/kubelet.sock
      tenure agent --url https://tenure.example:8642 --token-file /etc/tenure/host.token
    """
    if (host is not None) != (as_json and emulator is not None):
        raise click.UsageError("--emulator with --json needs --host. Otherwise the token names the host.")
    if server.url == "":
        raise click.BadParameter("it is empty", param_hint="--url")
    if emulator is not None and (driver_root or restart):
        raise click.UsageError("--driver-root and --restart are for real GPUs, and not for --emulator.")
    sources = _Sources(emulator, kubelet, driver_root, restart)
    if as_json:
        _print_report(_machine(sources, host or ""))
    else:
        _run(server, state, rescan, sources)


def _machine(sources: _Sources, host: str) -> "Machine":
    machine = _hardware(sources, host)
    if not sources.kubelet:
        return machine
    with needing("agent"):
        from tenure.agent.kubelet import Kubelet
        from tenure.agent.node import NodeMachine
    return NodeMachine(machine, Kubelet(sources.kubelet))


def _hardware(sources: _Sources, host: str) -> "Machine":
    from tenure.agent import EmulatedMachine

    if sources.emulator is not None:
        return EmulatedMachine(sources.emulator, host)
    with needing("agent"):
        from tenure.agent.nvml import NvmlMachine
    return NvmlMachine(driver_root=sources.driver_root, restart=sources.restart)


def _print_report(machine: "Machine") -> None:
    from tenure.agent.background import begin
    from tenure.agent.complaints import log
    from tenure.agent.loop import STALE_S
    from tenure.agent.machine import MachineError, sentence
    from tenure.client import wire

    complaints = logging.StreamHandler()
    complaints.setFormatter(logging.Formatter("It %(message)s: %(cause)s"))
    log.addHandler(complaints)
    click.get_current_context().call_on_close(lambda: log.removeHandler(complaints))
    try:
        report = wire.HostReport(emulated=machine.emulated, **begin(machine.look).result(STALE_S)._asdict())
    except (MachineError, OSError, ValueError) as error:
        cause = "the driver does not answer" if isinstance(error, TimeoutError) else sentence(error)
        click.echo(f"The GPUs cannot be seen: {cause}", err=True)
        report = wire.HostReport(emulated=machine.emulated, gpus=None)
    print_json(report.model_dump(mode="json"))
    if report.gpus is None:
        raise click.exceptions.Exit(1)


def _run(server: Server, state: Path, rescan: bool, sources: _Sources) -> None:
    from tenure.agent import Agent
    from tenure.agent.complaints import log
    from tenure.agent.standing import host_of, pod_of
    from tenure.agent.state import owning
    from tenure.client import Client
    from tenure.server.logs import log_to_stderr

    # What is wrong here shows before any wait for the server.
    _machine(sources, "any")
    log_to_stderr()
    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        # Not in the handler itself, which may interrupt a wait that holds the event's lock.
        signal.signal(each, lambda *_: threading.Thread(target=stop.set).start())
    client = Client(server.url, token_file=server.token_file, ca=server.ca, timeout=5, patience=0)
    with client, owning(state):
        if host := host_of(client, state, stop):
            machine, pod = _machine(sources, host), pod_of(server.token_file)
            agent = Agent(client, host, machine, state=state, rescan=rescan, pod=pod)
            log.info("started", extra={"host": host, "emulated": machine.emulated})
            agent.run(stop)
