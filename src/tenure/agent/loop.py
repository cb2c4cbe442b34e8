"""Carry out the last orders, look, and report. Neither the host nor the server can hold up the other."""

import threading
import time
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

from pydantic import ValidationError

from tenure.agent.background import begin
from tenure.agent.complaints import Complaints
from tenure.agent.leases import Leases
from tenure.agent.machine import Machine, MachineError
from tenure.agent.releases import Releases
from tenure.agent.standing import Epochs
from tenure.client import Client, ClientError, wire

PATIENCE_S: Final = 3.0
"""With the host, before reporting without it. Reports must go on, as their answers renew the leases."""
STALE_S: Final = 30.0
"""A look that took longer is not reported."""
RESCAN_S: Final = 5.0

_KEEPS_S: Final = 5.0
_RETRY_S: Final = 0.5
_TICK_S: Final = 0.1
_MOST: Final = 256
_NEWER: Final = ("pod", "utilisation", "model")
_PLAIN_S: Final = 300.0


class _Round(NamedTuple):
    report: wire.HostReport
    ended: float


def _check(orders: wire.HostOrders) -> None:
    """Orders that could not be named in a report would spoil every report after them."""
    try:
        leases = [each.id for each in orders.leases]
        wire.HostReport(after=orders.serial, gpus=None, released=orders.release, enforced=leases)
    except ValidationError:
        raise ClientError("The orders are not ones that Tenure gives, and are ignored.") from None


class Agent:
    def __init__(
        self,
        client: Client,
        host: str,
        machine: Machine,
        *,
        state: Path | None = None,
        rescan: bool = False,
        pod: str | None = None,
    ) -> None:
        """`state` is a folder that exists. Without one, nothing is remembered after a restart.

        `pod` is the UID of the pod that its tokens are bound to.
        """
        self._client, self._host, self._machine, self._pod = client, host, machine, pod
        self._plain_until = 0.0
        self._releases, self._leases = Releases(machine, state), Leases(machine, state)
        self._epochs, self._complaints = Epochs(state), Complaints()
        self._next_rescan = time.monotonic() if rescan else None
        self._orders: wire.HostOrders | None = None
        self._obeyed: str | None = None
        self._round: Future[_Round] | None = None

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. Stopping takes nothing back, and ends no process."""
        enforcing = begin(partial(self._enforce, stop))
        try:
            while not stop.is_set():
                with self._complaints.trying("get orders"):
                    self._exchange(self._report())
                stop.wait(_RETRY_S if "get orders" in self._complaints else 0)
        finally:
            stop.set()
            wait([enforcing], PATIENCE_S)
            if self._round:
                wait([self._round], PATIENCE_S)

    def _enforce(self, stop: threading.Event) -> None:
        while not stop.wait(_TICK_S):
            self._leases.enforce()

    def _exchange(self, report: wire.HostReport) -> None:
        enforced, token = self._leases.enforced()[:_MOST], self._pod or self._client.token_digest()
        orders = self._send(report.model_copy(update={"enforced": enforced}))
        _check(orders)
        self._epochs.admit(token, orders.epoch)
        self._leases.renew(orders.leases, heard=enforced)
        self._orders = orders

    def _send(self, report: wire.HostReport) -> wire.HostOrders:
        """An older server refuses the fields that it does not know, and must still renew the leases."""
        if time.monotonic() >= self._plain_until:
            try:
                return self._client.report(self._host, report)
            except ClientError as error:
                if error.status != 422 or not any(f".{name}: " in str(error) for name in _NEWER):
                    raise
                self._plain_until = time.monotonic() + _PLAIN_S
        gpus = report.gpus and [each.model_copy(update=dict.fromkeys(_NEWER)) for each in report.gpus]
        return self._client.report(self._host, report.model_copy(update={"gpus": gpus}))

    def _report(self) -> wire.HostReport:
        # One that ended while the server was being waited for may be old by now.
        if self._round and self._round.done() and time.monotonic() - self._round.result().ended > _KEEPS_S:
            self._round = None
        self._round = self._round or begin(partial(self._obey_and_look, self._orders))
        with self._complaints.trying("hear from the host"):
            if not wait([self._round], PATIENCE_S).done:
                raise MachineError("a call to the GPUs' driver is taking long")
            report, self._round = self._round.result().report, None
            self._obeyed = report.after
            return report
        return self._blind(self._obeyed)

    def _blind(self, after: str | None) -> wire.HostReport:
        return wire.HostReport(after=after, emulated=self._machine.emulated, gpus=None)

    def _obey_and_look(self, orders: wire.HostOrders | None) -> _Round:
        refused: dict[str, str] = {}
        if orders:
            refused = self._releases.obey(orders.release)
            self._rescan()
        report = self._blind(orders.serial if orders else None).model_copy(update={"unreleased": refused})
        with self._complaints.trying("look"):
            began, view = time.monotonic(), self._machine.look()
            if time.monotonic() - began > STALE_S:
                raise MachineError(f"it took over {STALE_S:g} s")
            unseen = set(self._releases.done()) - {gpu.uuid for gpu in view.gpus} - refused.keys()
            report = wire.HostReport.model_validate(dict(report, **view._asdict(), released=sorted(unseen)))
        return _Round(report, time.monotonic())

    def _rescan(self) -> None:
        if (
            self._next_rescan is not None
            and self._next_rescan <= time.monotonic()
            and self._releases.may_rescan
        ):
            with self._complaints.trying("rescan"):
                self._machine.rescan()
            self._next_rescan = time.monotonic() + RESCAN_S
