"""Puts the service together from its parts, says where it is, and runs it until a signal."""

import dataclasses
import gc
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

from tenure.cli._cluster import ClusterSetup, first_pool, reaching_the_cluster, webhook
from tenure.cli._demo_hardware import DemoHardware
from tenure.cli._demo_people import sign_ins
from tenure.cli._shared import print_json, read_login
from tenure.cli._state import ledger_location
from tenure.client.wire import NewToken, TokenRequest
from tenure.drivers.kubernetes.api import Api
from tenure.drivers.kubernetes.driver import KubernetesDriver
from tenure.drivers.liqid import Liqid
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus, NvmlGpus
from tenure.drivers.protocol import Driver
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
from tenure.service.observer.driver import ObservingDriver
from tenure.service.opening import check_provenance, opened
from tenure.service.periods import Cadence
from tenure.service.service import Service
from tenure.terms.amendment import NO_CONTRACT

_MARGIN: Final = 2 * SECOND
_FIRST_TERM_S: Final = 5
_ALLOCATIONS_BETWEEN_COLLECTIONS: Final = 50_000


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
    cluster: ClusterSetup | None = None
    new_token: bool
    as_json: bool

    @property
    def observes(self) -> bool:
        return bool(self.cluster and self.cluster.observes)

    @property
    def provenance(self) -> Provenance:
        return Provenance.EMULATED if self.emulated else Provenance.MEASURED


def run(setup: Setup, options: Options) -> None:
    gpus = None if setup.emulated or setup.cluster else _real_gpus(setup)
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
        secrets += setup.cluster.secrets if setup.cluster else []
        local = LocalDriver(state / "runs", gpus or EmulatedGpus(), run_as=setup.run_as, hide=secrets)
        driver: Driver = local
        if cluster := setup.cluster:
            api = stack.enter_context(closing(Api.connect(cluster.kubeconfig, cluster.context)))
            options = dataclasses.replace(options, cluster=api, agent_account=cluster.agent_account)
            with reaching_the_cluster():
                kind = ObservingDriver if cluster.observes else KubernetesDriver
                driver = kind(api, cluster.conventions, setup.provenance, local)
            stack.enter_context(webhook(cluster))
            terms, warnings = (
                (None, []) if opened(ledger) else _terms_of_a_cluster(setup, cluster, api, start)
            )
        else:
            terms, warnings = None if opened(ledger) else _first_terms(setup, gpus, start), local.warnings()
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
        warnings = [each.message for each in service.opening.warnings] + warnings
        if setup.terms and not terms:
            warnings.append(f"{setup.terms} was not read, as the ledger has its terms. Use `tenure apply`.")
        log_to_stderr()
        # A full collection stops every thread for a second or more once there are many jobs.
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        stack.callback(service.stop)
        service.start()
        service.wait_for_a_role(_FIRST_TERM_S)
        warnings += service.objections()
        token = _admin_token(setup, Tokens(ledger))
        _announce(setup, url, ledger, token, sign_ins(ledger) if setup.demo else [], warnings)
        if setup.demo:
            hardware.start_agents(url, options.tls_cert)
            stack.enter_context(Demo(service, tidies=not setup.state))
        serve(service, options, listener, hardware.stopping if setup.demo else None)


def _real_gpus(setup: Setup) -> NvmlGpus:
    """A ledger that is emulated is the likelier mistake, where there is one, than a missing driver."""
    if setup.state and (setup.database or Path(ledger_location(setup.state, None)).exists()):
        with closing(Ledger.open(ledger_location(setup.state, setup.database))) as ledger:
            check_provenance(ledger, Provenance.MEASURED)
    return NvmlGpus(model_of, on_a_fabric=bool(setup.fabrics))


def _director(setup: Setup, fabric: str, url: str) -> Liqid:
    user, password = read_login(setup.logins[fabric]) if fabric in setup.logins else (None, None)
    return Liqid(url, user=user, password=password, ca=setup.fabric_ca)


def _admin_token(setup: Setup, tokens: Tokens) -> str | None:
    """A pod's log is no place for one, and there operators come in by their service accounts."""
    in_a_pod = setup.cluster and not setup.cluster.kubeconfig
    if (first := None if in_a_pod else tokens.first()) or not setup.new_token:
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
    if not pool:
        raise InputError(Problem("--emulate needs a pool to emulate", "Name a file with one, or use --demo."))
    return pool, contract or _first_contract(start)


def _terms_of_a_cluster(
    setup: Setup, cluster: ClusterSetup, api: Api, start: Instant
) -> tuple[tuple[Pool, Contract] | None, list[str]]:
    stated, contract = load_terms(setup.terms, start) if setup.terms else (None, None)
    contract = contract or _first_contract(start)
    pool, warnings = first_pool(api, cluster, stated, contract)
    return (pool, contract), warnings


def _first_contract(start: Instant) -> Contract:
    return _bundled("first-contract.yaml", start)[1] or NO_CONTRACT


def _announce(
    setup: Setup, url: str, ledger: Ledger, token: str | None, others: list[NewToken], warnings: list[str]
) -> None:
    if setup.as_json:
        said = {"url": url, "provenance": setup.provenance, "ledger": ledger.description, "token": token}
        demo = {"demo_tokens": {each.principal: each.secret for each in others}} if setup.demo else {}
        print_json(
            said | {"console": f"{url}/console/", "observes": setup.observes, "warnings": warnings} | demo
        )
        return
    lines = [
        f"Tenure is at {url}. Its ledger is {ledger.description}{'' if setup.state else ', until it stops'}."
    ]
    if setup.observes:
        lines.append("It only observes: the cluster's own scheduler decides, and nothing there is changed.")
    if setup.emulated:
        tenants = ", and its tenants are made up" if setup.demo else ""
        jobs = "" if setup.cluster else " Jobs are real processes."
        lines.append(f"The pool is emulated: its GPUs do not exist{tenants}.{jobs}")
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
    lines.append(f"The console is at {url}/console/." + " These tokens are for other roles:" * bool(others))
    for each in others:
        role = f"{each.role} of {each.tenant}" if each.tenant else each.role
        role += ", for `tenure mcp`" * (each.role == "model")
        lines.append(f"  {each.principal} ({role}): {each.secret}")
    click.echo("\n".join(map(printable, lines)))
