"""The emulator whole: its parts under one lock, its routes, and what a test may ask of it."""

import ssl
import threading
from contextlib import AbstractContextManager
from copy import copy
from typing import Any, BinaryIO, Final, Literal

from tenure.emulators import hosts
from tenure.emulators.liqid.director import Director
from tenure.emulators.liqid.envelope import BASE, RefusedError, success
from tenure.emulators.liqid.faults import CALLS, Hold
from tenure.emulators.liqid.log import Log, Write
from tenure.emulators.liqid.logins import Logins
from tenure.emulators.liqid.reads import read
from tenure.emulators.liqid.switches import Parts, throw
from tenure.emulators.liqid.writes import Writes
from tenure.emulators.rack import Rack
from tenure.emulators.web import Request, Response, json_response, problem, serving
from tenure.formats.spelling import quoted, suggestion
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Fabric, PooledGpu, Timing
from tenure.model.time import SECOND

SMALL_FABRIC: Final = Fabric(
    name="emulated",
    slots={"host-1": 2, "host-2": 2},
    gpus=(PooledGpu(name="gpu0", model="L40S", attached="host-1"), PooledGpu(name="gpu1", model="L40S")),
    timing=Timing(detach=SECOND, attach=SECOND, ready=2 * SECOND),
)


class Emulator:
    """Hosts and GPUs go by the pool's names here, and by the fabric's own only on the Director's wire."""

    def __init__(
        self, fabric: Fabric, *, login: tuple[str, str] | None = None, log_file: BinaryIO | None = None
    ) -> None:
        self._lock, self._rack = threading.Condition(), Rack(fabric)
        self._director, self._logins, self._log = Director(fabric, self._rack), Logins(login), Log(log_file)
        self._writes = Writes(self._director, self._logins, self._log, self._lock)

    def serving(
        self, host: str = "127.0.0.1", port: int = 0, *, tls: ssl.SSLContext | None = None
    ) -> AbstractContextManager[str]:
        """Serves from a thread, and yields its URL. Writes that are pending at the end die."""
        return serving(self._answer, self._stop, host, port, tls)

    def switch(self, *switches: str) -> None:
        """Each is `NAME[=VALUE]`. Raises `InputError` at the first that cannot be thrown."""
        parts = Parts(self._director, self._writes, self._logins, self._log, self._lock)
        with self._lock:
            for text in switches:
                throw(parts, text)

    def hold(self, call: str = "write", when: Literal["before", "after"] = "before", nth: int = 1) -> Hold:
        """A gate for the nth such call from now: before it is processed, or between that and its reply."""
        for word, choices in ((call, CALLS), (when, tuple(self._writes.gates))):
            if word not in choices:
                raise InputError(Problem(f"a gate does not know {quoted(word)}", suggestion(word, choices)))
        hold = Hold(self._lock)
        with self._lock:
            self._writes.gates[when].aim(call, nth, hold)
        return hold

    @property
    def uuids(self) -> dict[str, str]:
        with self._lock:
            return {gpu: card.uuid for gpu, card in self._rack.cards.items()}

    @property
    def versions(self) -> dict[str, str]:
        """Of the Director's components."""
        with self._lock:
            return dict(self._director.versions)

    @property
    def log(self) -> list[Write]:
        with self._lock:
            return list(map(copy, self._log.writes))

    def violations(self) -> list[str]:
        with self._lock:
            return list(self._log.violations())

    def hazards(self) -> list[str]:
        with self._lock:
            return list(self._log.hazards())

    def state(self) -> dict[str, Any]:
        with self._lock:
            edit = self._director.edit
            return {
                "listed": self._director.shown(),
                "plugged": self._rack.plugged(),
                "uuids": self.uuids,
                "edit": edit and {"host": edit.host, "foreign": edit.foreign, "staged": dict(edit.staged)},
                "labels": sorted(self._logins.keys),
                "pending": [each.number for each in self._log.writes if each.outcome == "pending"],
                "held": [hold.write for hold in self._writes.held],
                "armed": [each.thing.switch for each in self._writes.faults.waiting],
            }

    def _stop(self) -> None:
        with self._lock:
            self._writes.kill()

    def _answer(self, request: Request) -> Response:
        match request.path:
            case ["emulator", "hosts", host, *rest]:
                return hosts.answer(self._rack, self._lock, request.method, host, rest)
            case ["emulator", name]:
                return self._control(request, name)
            case path if path[: len(BASE)] == BASE:
                with self._lock:
                    try:
                        return self._api(request, path[len(BASE) :])
                    except RefusedError as error:
                        return self._director.settings.refusing(error)
        return problem(404, f"this is an emulated Liqid Director, at /{'/'.join(BASE)}/ and /emulator/")

    def _api(self, request: Request, path: tuple[str, ...]) -> Response:
        match request.method, path:
            case "POST", ["digest", label]:
                self._logins.admit_user(request.headers)
                return success([self._logins.issue(label)])
            case "DELETE", ["digest", label]:
                self._logins.admit(request.headers)
                self._logins.revoke(label)
                return success([label])
            case "GET", ["task", number]:
                self._logins.admit(request.headers)
                return self._writes.task(number)
            case "GET", _:
                self._logins.admit(request.headers)
                return success(read(self._director, path, request.query, self._showed))
        return self._writes.answer(request, "/".join(path))

    def _showed(self) -> None:
        self._log.showed(self._director.shown(), staged=self._director.settings.shows_staged)

    def _control(self, request: Request, name: str) -> Response:
        try:
            self._logins.admit_user(request.headers)
            match request.method, name:
                case "GET", "state":
                    return json_response(self.state())
                case "GET", "log":
                    with self._lock:
                        verdicts = {"violations": self.violations(), "hazards": self.hazards()}
                        return json_response({"writes": self.log, **verdicts})
                case "POST", "switches":
                    match request.document():
                        case {"switch": str(text)}:
                            self.switch(text)
                            return json_response(self.state())
                    return problem(400, 'the body must be {"switch": "NAME[=VALUE]"}')
        except RefusedError as error:
            return problem(error.code, str(error))
        except (InputError, ValueError) as error:
            return problem(400, str(error))
        return problem(404, "the emulator has GET state, GET log, POST switches, and hosts/HOST")
