"""The fabric of `serve --demo`: an emulated Director and a real agent for each host, all over real HTTP."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Final, Self
from uuid import uuid4

from msgspec.structs import replace

from tenure.agent import Agent, EmulatedMachine
from tenure.client import Client
from tenure.client.wire import TokenRequest
from tenure.drivers.liqid import Liqid
from tenure.emulators.liqid import Emulator
from tenure.ledger import Ledger
from tenure.model.contract import Contract
from tenure.model.pool import Evidence, Fabric, Pool
from tenure.model.time import SECOND, wall_clock
from tenure.server.tokens import Tokens
from tenure.service.records import Records

_FLAKY: Final = "rack-2"


class DemoHardware:
    def __init__(self, ledger: Ledger, terms: tuple[Pool, Contract] | None) -> None:
        """Without `terms` the ledger has its own, and the GPUs are put where it left them."""
        self._ledger, self.terms, self._stack = ledger, terms, ExitStack()
        self.stopping = threading.Event()
        """Set it before the server stops listening, or the agents will warn that they have lost it."""
        self.urls: dict[str, str] = {}
        self._fabrics = [_enrolled(each) for each in terms[0].fabrics] if terms else _as_left(ledger)

    def __enter__(self) -> Self:
        emulators = {each.name: Emulator(each) for each in self._fabrics}
        self.urls = {name: self._stack.enter_context(each.serving()) for name, each in emulators.items()}
        if self.terms:
            emulators[_FLAKY].switch("never-apply=reprogram")
            threading.Thread(target=self._fence, args=(emulators[_FLAKY],), name="fence", daemon=True).start()
            fabrics = tuple(_taken_as_qualified(each, self.urls[each.name]) for each in self._fabrics)
            self.terms = replace(self.terms[0], fabrics=fabrics), self.terms[1]
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self._stack.close()

    def _fence(self, director: Emulator) -> None:
        """Restarts the Director once it has lost its commit, so that a resolution has a fence to cite."""
        while not self.stopping.wait(0.5):
            if not director.state()["armed"]:
                director.switch("restart")
                return

    def start_agents(self, server: str, ca: Path | None) -> None:
        for fabric in self._fabrics:
            for host in fabric.slots:
                token = Tokens(self._ledger).issue(TokenRequest(principal=host, role="host"), "demo").secret
                agent = Agent(
                    Client(server, token, ca=ca), host, EmulatedMachine(self.urls[fabric.name], host)
                )
                threading.Thread(
                    target=agent.run, args=(self.stopping,), name=f"agent {host}", daemon=True
                ).start()


def _enrolled(fabric: Fabric) -> Fabric:
    return replace(fabric, gpus=tuple(replace(each, uuid=f"GPU-{uuid4()}") for each in fabric.gpus))


def _taken_as_qualified(fabric: Fabric, url: str) -> Fabric:
    """The record says that it is emulated, so it can qualify nothing else."""
    record = {"tested": wall_clock() // SECOND * SECOND, "versions": Liqid(url).inventory().versions}
    qualified = (
        replace(each, evidence=Evidence.QUALIFIED, emulated=True, **record) for each in fabric.configurations
    )
    return replace(fabric, configurations=tuple(qualified))


def _as_left(ledger: Ledger) -> list[Fabric]:
    records = Records()
    records.catch_up(ledger)
    known = records.state.fabrics
    return [
        replace(
            each, gpus=tuple(replace(gpu, attached=known[each.name].attached[gpu.name]) for gpu in each.gpus)
        )
        for each in records.state.site.pool.fabrics
    ]
