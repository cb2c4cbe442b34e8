"""Puts the service together from its parts, says where it is, and runs it until a signal."""

import os
import signal
import socket
import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

import click
from msgspec.structs import replace

from tenure.cli._demo_hardware import DemoHardware
from tenure.cli._shared import print_json, read_login
from tenure.cli._state import ledger_location
from tenure.client.wire import TokenRequest
from tenure.drivers.liqid import Liqid
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus, NvmlGpus
from tenure.evidence.keys import KEY_VARIABLE, signing_key
from tenure.formats.devices import model_of
from tenure.formats.terms import load_terms
from tenure.ledger import Ledger
from tenure.model.contract import Contract
from tenure.model.errors import InputError, Problem
from tenure.model.events import Provenance
from tenure.model.pool import Pool
from tenure.model.time import SECOND, Instant, wall_clock
from tenure.report.words import printable
from tenure.server.logs import log_to_stderr
from tenure.server.options import Options
from tenure.server.run import listen, serve
from tenure.server.tokens import Tokens
from tenure.service.demo import Demo
from tenure.service.opening import check_provenance, opened
from tenure.service.periods import Cadence
from tenure.service.service import Service

_MARGIN: Final = 2 * SECOND
_FIRST_TERM_S: Final = 5


@dataclass(frozen=True, kw_only=True)
class Setup:
    terms: Path | None
    demo: bool
    emulated: bool
    state: Path | None
    """None for a folder that is thrown away at the end."""
    database: str | None
    address: tuple[str, int]
    run_as: str | None
    cadence: Cadence
    fabrics: dict[str, str]
    logins: dict[str, Path]
    fabric_ca: Path | None
    new_token: bool
    as_json: bool


def run(setup: Setup, options: Options) -> None:
    gpus = None if setup.emulated else _real_gpus(setup)
    with ExitStack() as stack:
        # Until the server takes over the signal, so that a stop while it starts is a clean one too.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: sys.exit()))
        listener = stack.enter_context(listen(*setup.address, options))
        state = setup.state or Path(stack.enter_context(TemporaryDirectory(prefix="tenure-demo-")))
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        ledger = stack.enter_context(closing(Ledger.open(ledger_location(state, setup.database))))
        key = Path(os.environ.get(KEY_VARIABLE) or state / "signing-key.pem")
        secrets = [
            each for each in (state, key, options.tls_key or options.tls_cert, *setup.logins.values()) if each
        ]
        signer, url, start = signing_key(key), _url(listener, options), wall_clock() // SECOND * SECOND
        driver = LocalDriver(state / "runs", gpus or EmulatedGpus(), run_as=setup.run_as, hide=secrets)
        terms = None if opened(ledger) else _first_terms(setup, gpus, start)
        urls = setup.fabrics
        if setup.demo:
            hardware = stack.enter_context(DemoHardware(ledger, terms))
            terms, urls = hardware.terms, hardware.urls
        fabrics = {
            name: stack.enter_context(closing(_director(setup, name, each))) for name, each in urls.items()
        }
        service = Service(
            ledger,
            driver,
            signer,
            fabrics=fabrics,
            address=url,
            terms=terms,
            start=start,
            cadence=setup.cadence,
        )
        warnings = [each.message for each in service.opening.warnings] + driver.warnings()
        if setup.terms and not terms:
            warnings.append(f"{setup.terms} was not read, as the ledger has its terms. Use `tenure apply`.")
        log_to_stderr()
        stack.callback(service.stop)
        service.start()
        service.wait_for_a_role(_FIRST_TERM_S)
        warnings += service.objections()
        _announce(setup, url, ledger, _admin_token(setup, Tokens(ledger)), warnings)
        if setup.demo:
            hardware.start_agents(url, options.tls_cert)
            stack.enter_context(Demo(service, tidies=not setup.state))
        serve(service, options, listener)


def _real_gpus(setup: Setup) -> NvmlGpus:
    """A ledger that is emulated is the likelier mistake, where there is one, than a missing driver."""
    if setup.state and (setup.database or Path(ledger_location(setup.state, None)).exists()):
        with closing(Ledger.open(ledger_location(setup.state, setup.database))) as ledger:
            check_provenance(ledger, Provenance.MEASURED)
    return NvmlGpus(model_of)


def _director(setup: Setup, fabric: str, url: str) -> Liqid:
    user, password = read_login(setup.logins[fabric]) if fabric in setup.logins else (None, None)
    return Liqid(url, user=user, password=password, ca=setup.fabric_ca)


def _admin_token(setup: Setup, tokens: Tokens) -> str | None:
    if (first := tokens.first()) or not setup.new_token:
        return first
    return tokens.issue(TokenRequest(principal="admin", role="operator"), "tenure serve").secret


def _url(listener: socket.socket, options: Options) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"{'https' if options.tls_cert else 'http'}://{host}:{port}"


def _bundled(name: str, start: Instant) -> tuple[Pool | None, Contract | None]:
    with as_file(files("tenure.service").joinpath("data", name)) as path:
        return load_terms(path, start)


def _first_terms(setup: Setup, gpus: NvmlGpus | None, start: Instant) -> tuple[Pool, Contract]:
    pool, contract = load_terms(setup.terms, start) if setup.terms else (None, None)
    if setup.demo:
        pool, contract = _bundled("demo.yaml", start)
    pool = pool or (replace(gpus.discover(), margin=_MARGIN) if gpus else None)
    contract = contract or _bundled("first-contract.yaml", start)[1]
    if not pool or not contract:
        raise InputError(Problem("--emulate needs a pool to emulate", "Name a file with one, or use --demo."))
    return pool, contract


def _announce(setup: Setup, url: str, ledger: Ledger, token: str | None, warnings: list[str]) -> None:
    if setup.as_json:
        provenance = Provenance.EMULATED if setup.emulated else Provenance.MEASURED
        said = {"url": url, "provenance": provenance, "ledger": ledger.description, "token": token}
        print_json(said | {"warnings": warnings})
        return
    lines = [
        f"Tenure is at {url}. Its ledger is {ledger.description}{'' if setup.state else ', until it stops'}."
    ]
    if setup.emulated:
        tenants = ", and its tenants are made up" if setup.demo else ""
        lines.append(f"The pool is emulated: its GPUs do not exist{tenants}. Jobs are real processes.")
    lines += [f"Warning: {each}" for each in warnings]
    if token:
        lines += ["", "This admin token is shown once. In another terminal, with `tenure` on its PATH:", ""]
        lines += [
            f"  export TENURE_URL={url}",
            f"  export TENURE_TOKEN={token}",
            "  tenure status",
            "  tenure jobs",
            "",
        ]
    click.echo("\n".join(map(printable, lines)))
