"""The life of a write: it arrives, may be held, takes effect or not, may be held again, and is answered.

All of it runs under the emulator's one lock, which only a wait lets go of.
"""

import threading
from dataclasses import dataclass
from typing import Final

from tenure.emulators.liqid.director import Director, Part
from tenure.emulators.liqid.envelope import BASE, RefusedError, failure, success
from tenure.emulators.liqid.faults import Aimed, Fault, Hold
from tenure.emulators.liqid.log import Log, Outcome, Write
from tenure.emulators.liqid.logins import Logins
from tenure.emulators.web import Request, Response
from tenure.model.time import SECOND, Duration

_CALLS: Final = {
    ("POST", "fabric/edit"): "edit",
    ("POST", "relate/gpu"): "attach",
    ("DELETE", "relate/gpu"): "detach",
    ("POST", "fabric/reprogram"): "reprogram",
    ("POST", "fabric/edit/cancel"): "cancel",
}
_TASKS: Final = ("task", "vanishing-task")
_PARTS: Final[dict[str, tuple[Part, ...]]] = {"listed": ("listed",), "plugged": ("plugged",)}


@dataclass(eq=False)
class _Flight:
    write: Write
    fault: Fault
    life: int
    """Which of the Director's lives it came to."""
    echo: object = None
    refusal: RefusedError | None = None
    delayed: bool = False
    hurried: bool = False


class Writes:
    def __init__(self, director: Director, logins: Logins, log: Log, lock: threading.Condition) -> None:
        self._director, self._logins, self._log, self._lock = director, logins, log, lock
        self.faults: Aimed[Fault] = Aimed()
        self.gates: dict[str, Aimed[Hold]] = {"before": Aimed(), "after": Aimed()}
        self.held: list[Hold] = []
        self._pending: dict[int, _Flight] = {}
        self._tasks: dict[str, Write] = {}
        self._life = 0

    def answer(self, request: Request, path: str) -> Response:
        call = _CALLS.get((request.method, path), "other")
        flight = self._arrive(request, call)
        before, after = (None if call == "other" else gate.take(call) for gate in self.gates.values())
        if self._passes(flight, before):
            self._process(flight, request)
        else:
            self._end(flight, "not applied", "dropped at the gate")
            return Response(None)
        if not self._passes(flight, after):
            return Response(None)
        reply, response = self._reply(flight, request)

        def sent(out: bool) -> None:
            with self._lock:
                self._log.replied(flight.write, reply if out else None)

        return response._replace(sent=sent)

    def task(self, number: str) -> Response:
        if not (write := self._tasks.get(number)):
            raise RefusedError("there is no such task", 404)
        if write.outcome == "pending":
            return success([{"command_execution_state": "Pending"}])
        self._log.resolve(write, "task")
        return success([{"command_execution_state": "SUCCESS" if write.landed else "FAILURE"}])

    def land(self) -> None:
        """Cuts every delay short, and returns when those writes have ended."""
        flights = [each for each in self._pending.values() if each.delayed]
        for flight in flights:
            flight.hurried = True
        self._lock.notify_all()
        self._lock.wait_for(lambda: all(each.write.outcome != "pending" for each in flights))

    def kill(self) -> None:
        self._life += 1
        self._tasks.clear()
        for flight in list(self._pending.values()):
            self._end(flight, "not applied", "the Director stopped")
        self._lock.notify_all()

    def _arrive(self, request: Request, call: str) -> _Flight:
        catalogue, last = self._director.catalogue, self._director.last_edit
        host = gpu = echo = refusal = None
        try:
            if call == "other":
                raise RefusedError("the emulator has no such write", 404)
            echo = request.document()
            if call in ("attach", "detach"):
                host, gpu = catalogue.echoed_relator(echo)
            else:
                host = catalogue.echoed_machine(echo)
        except ValueError as error:
            refusal = RefusedError(str(error))
        except RefusedError as error:
            refusal = error
        probe = call == "cancel" and last is not None and last.host == host and not last.used
        write = self._log.arrive(call, self._logins.sender(request.headers), host, gpu, probe=probe)
        fault = (None if refusal else self.faults.take(call)) or Fault()
        write.switch = fault.switch
        flight = self._pending[write.number] = _Flight(write, fault, self._life, echo, refusal)
        return flight

    def _passes(self, flight: _Flight, hold: Hold | None) -> bool:
        passes = True
        if hold:
            self.held.append(hold)
            passes = hold.catch(flight.write.number, lambda: flight.life != self._life)
            self.held.remove(hold)
        return passes and flight.life == self._life

    def _process(self, flight: _Flight, request: Request) -> None:
        fault = flight.fault
        if fault.effect == "revoked":
            self._logins.keys.pop(flight.write.sender, None)
            flight.refusal = RefusedError("the key is not valid", 401)
        elif fault.effect == "refused":
            flight.refusal = RefusedError("refused by a switch", 409)
        try:
            # Only now, so that revoking a key stops a write that was held on its way.
            self._logins.admit(request.headers)
        except RefusedError as error:
            flight.refusal = error
        if flight.refusal:
            self._end(flight, "refused", str(flight.refusal))
        elif fault.effect == "none":
            self._end(flight, "not applied", "discarded by a switch")
        elif fault.late is None and fault.reply not in _TASKS:
            self._apply(flight)
        else:
            self._apply_behind(flight)

    def _apply_behind(self, flight: _Flight) -> None:
        """Returns once the write has got as far as its first wait, so that nothing overtakes its start."""
        begun = threading.Event()

        def run() -> None:
            with self._lock:
                begun.set()
                self._lock.notify_all()
                if flight.write.outcome == "pending":
                    self._apply(flight)

        threading.Thread(target=run, name="emulator write", daemon=True).start()
        self._lock.wait_for(begun.is_set)

    def _apply(self, flight: _Flight) -> None:
        write, director, host = flight.write, self._director, flight.write.host or ""
        try:
            if write.call == "reprogram":
                self._commit(flight, host)
                return
            if not self._outlives(flight, flight.fault.late or 0):
                return
            edit = director.edit
            if write.call == "edit":
                director.open(host)
            elif write.gpu:
                director.stage(host, write.gpu, attach=write.call == "attach")
            else:
                director.cancel(host, close=flight.fault.effect != "left-open")
            write.foreign = bool(edit and edit.foreign)
            self._end(flight, "partly applied" if flight.fault.effect == "left-open" else "applied")
        except RefusedError as error:
            flight.refusal = error
            self._end(flight, "refused", str(error))

    def _commit(self, flight: _Flight, host: str) -> None:
        write, effect = flight.write, flight.fault.effect
        edit, takes = self._director.begin_commit(host)
        write.foreign = edit.foreign
        if not self._outlives(flight, takes + (flight.fault.late or 0)):
            return
        if not edit.committing:
            raise RefusedError("the edit was cancelled", 409)
        parts = _PARTS.get(effect, ("listed", "plugged"))
        write.unplugged = tuple(self._director.commit(edit, parts, close=effect != "left-open"))
        self._end(flight, "applied" if effect == "whole" else "partly applied")

    def _outlives(self, flight: _Flight, delay: Duration) -> bool:
        flight.delayed = True
        self._lock.wait_for(lambda: flight.hurried or flight.life != self._life, delay / SECOND)
        return flight.life == self._life

    def _end(self, flight: _Flight, outcome: Outcome, detail: str = "") -> None:
        if self._pending.pop(flight.write.number, None):
            self._log.end(flight.write, outcome, detail)
            self._lock.notify_all()

    def _reply(self, flight: _Flight, request: Request) -> tuple[str | None, Response]:
        match flight.fault.reply:
            case "dropped" | "silent" as reply:
                return None, Response(None, linger=reply == "silent")
            case "garbled":
                return "garbled", Response(200, b'{"response":{"data":[{"mach_')
            case "error":
                return "error", failure(RefusedError("internal error", 500))
            case "task" | "vanishing-task" as reply if not (flight.refusal and flight.refusal.code == 401):
                number = str(flight.write.number)
                if reply == "task":
                    self._tasks[number] = flight.write
                href = "/".join((request.origin, *BASE, "task", number))
                return "task", success([{"links": [{"rel": "self", "href": href}]}], 202)
        if not flight.refusal:
            return "done", success([flight.echo])
        response = self._director.settings.refusing(flight.refusal)
        return "error" if (response.status or 0) >= 500 else "refused", response
