"""`tenure emulate`: stand-ins for hardware, to try Tenure against."""

import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tenure.cli._shared import host_and_port, json_option, print_json, read_login
from tenure.model.errors import InputError, Problem

if TYPE_CHECKING:
    from tenure.emulators.liqid import Emulator
    from tenure.model.pool import Fabric

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group("emulate")
def command() -> None:
    """Run a stand-in for a composable fabric.

    \b
    Examples:
      tenure emulate liqid
      tenure emulate liqid terms.yaml --switch drop-reply
    """


@command.command("liqid")
@click.argument("terms", metavar="[TERMS]", type=click.Path(path_type=Path), required=False)
@click.option("--fabric", "name", metavar="NAME", help="Which one, if TERMS has several.")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:8080",
    show_default=True,
    callback=host_and_port,
    help="Port 0 takes any free one.",
)
@click.option("--switch", "switches", metavar="NAME[=VALUE]", multiple=True, help="A fault or a behaviour.")
@click.option("--login", type=_FILE, help="Require the USER:PASSWORD in this file. By default, no login.")
@click.option("--tls-cert", type=_FILE, help="Serve https with this PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="Its private key, unless that is in the same file.")
@click.option(
    "--log", type=click.Path(dir_okay=False, path_type=Path), help="Append each write here, as JSON lines."
)
@json_option
def liqid(terms: Path | None, name: str | None, switches: tuple[str, ...], **values: Any) -> None:
    """Emulate a Liqid Director and its hosts, until stopped.

    The fabric is that of TERMS, or else two hosts and two GPUs. It has never been compared with a real
    Director, and all of its delays are assumptions. It exits with 1 if a client broke one of its rules.
    The switches are in docs/emulator.md.

    \b
    Examples:
      tenure emulate liqid
      tenure emulate liqid terms.yaml --listen 127.0.0.1:0 --json
      tenure emulate liqid --switch inventory=staged --switch drop-reply=reprogram,2
    """
    from tenure.emulators.liqid import SMALL_FABRIC, Emulator
    from tenure.report.words import printable
    from tenure.server.tls import tls_context

    if values["tls_key"] and not values["tls_cert"]:
        raise click.UsageError("--tls-key needs --tls-cert.")
    if name and not terms:
        raise click.UsageError("--fabric needs TERMS.")
    fabric = _fabric(terms, name) if terms else SMALL_FABRIC
    login = read_login(values["login"]) if values["login"] else None
    tls = tls_context(values["tls_cert"], values["tls_key"]) if values["tls_cert"] else None
    with ExitStack() as stack:
        file = stack.enter_context(values["log"].open("ab", buffering=0)) if values["log"] else None
        emulator = Emulator(fabric, login=login, log_file=file)
        emulator.switch(*switches)
        url = stack.enter_context(emulator.serving(*values["listen"], tls=tls))
        with suppress(KeyboardInterrupt):
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
            _announce(emulator, fabric, url, login is not None, values["as_json"])
            _sleep()
    for kind, found in (("Violation", emulator.violations()), ("Hazard", emulator.hazards())):
        for each in found:
            click.echo(printable(f"{kind}: {each}."), err=True)
    if emulator.violations():
        raise click.exceptions.Exit(1)


def _sleep() -> None:
    while True:
        time.sleep(0.2)  # A signal that reaches another thread is handled only when this one wakes.


def _fabric(terms: Path, name: str | None) -> "Fabric":
    from tenure.formats.spelling import quoted, suggestion
    from tenure.formats.terms import load_terms
    from tenure.model.time import wall_clock

    pool, _ = load_terms(terms, wall_clock())
    fabrics = {fabric.name: fabric for fabric in pool.fabrics} if pool else {}
    if not fabrics:
        raise InputError(Problem("has no fabric", "Add one to its pool, or leave TERMS out.", str(terms)))
    if name is None and len(fabrics) == 1:
        (name,) = fabrics
    if name not in fabrics:
        cause = (
            "has several fabrics, so it needs --fabric" if name is None else f"has no fabric {quoted(name)}"
        )
        raise InputError(Problem(cause, suggestion(name or "", fabrics), str(terms)))
    return fabrics[name]


def _announce(emulator: "Emulator", fabric: "Fabric", url: str, login: bool, as_json: bool) -> None:
    from tenure.model.time import format_duration
    from tenure.report.words import printable

    plugged, uuids = emulator.state()["plugged"], emulator.uuids
    delays = {step: getattr(fabric.timing, step) for step in ("detach", "attach", "ready")}
    if as_json:
        gpus = [{"name": gpu, "uuid": uuids[gpu], "attached": host} for gpu, host in plugged.items()]
        said = {"url": url, "provenance": "emulated", "fabric": fabric.name, "login": login}
        print_json(said | {"hosts": list(fabric.slots), "gpus": gpus, "assumed_delays_ms": delays})
        return
    assumed = ", ".join(f"{step} {format_duration(delay)}" for step, delay in delays.items())
    lines = [
        f"An emulator of a Liqid Director is at {url}. It needs {'a' if login else 'no'} login.",
        f"Its hardware does not exist, and all delays are assumptions: {assumed}.",
        f"Fabric {fabric.name} reaches {', '.join(fabric.slots)}.",
        *(f"  {gpu}  {uuids[gpu]}  {f'in {host}' if host else 'free'}" for gpu, host in plugged.items()),
        f"Its log and verdicts are at {url}/emulator/log. Ctrl-C stops it.",
    ]
    click.echo("\n".join(map(printable, lines)))
