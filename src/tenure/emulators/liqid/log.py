"""The emulator's own record of every write, and its verdicts. Nothing in them is taken on a client's word.

A write is *in doubt* from its arrival until its sender gets a clear reply, or something resolves it: a read
or an accepted edit that shows it landed, or an operator's fence. Its owner holds the lock.
"""

import logging
from collections.abc import Iterator
from typing import BinaryIO, Final, Literal, TypeAlias

import msgspec

from tenure.emulators.rack import Unplugged
from tenure.model.time import Instant, wall_clock

Outcome: TypeAlias = Literal["pending", "applied", "partly applied", "refused", "not applied"]
_DONE_TO_FOREIGN: Final = {"cancel": "cancelled", "reprogram": "committed"}


class Write(msgspec.Struct, kw_only=True):
    number: int
    at: Instant
    call: str
    """`edit`, `attach`, `detach`, `reprogram`, `cancel`, or `other`."""
    sender: str
    host: str | None = None
    gpu: str | None = None
    outcome: Outcome = "pending"
    detail: str = ""
    switch: str | None = None
    reply: str | None = None
    """What got out, if anything: `done`, `refused`, `error` (a 5xx), `garbled` or `task`."""
    resolved: str | None = None
    """What let the sender know the outcome: `reply`, `task`, `inventory`, `edit` or `fence`."""
    repeats: int | None = None
    """The number of a like write that was in doubt when this one came."""
    probe: bool = False
    """It cancels an edit that stayed empty."""
    foreign: bool = False
    """It acted on somebody else's edit."""
    unplugged: tuple[Unplugged, ...] = ()

    @property
    def landed(self) -> bool:
        return self.outcome in ("applied", "partly applied")

    def __str__(self) -> str:
        what = " ".join(filter(None, (self.call, self.gpu, self.host and f"on {self.host}")))
        return f"write {self.number} ({what}, from {self.sender})"


class Log:
    def __init__(self, file: BinaryIO | None) -> None:
        self.writes: list[Write] = []
        self._doubts: dict[int, Write] = {}
        self._fenced: set[int] = set()
        self._file = file

    def arrive(self, call: str, sender: str, host: str | None, gpu: str | None, *, probe: bool) -> Write:
        number = len(self.writes) + 1
        write = Write(
            number=number, at=wall_clock(), call=call, sender=sender, host=host, gpu=gpu, probe=probe
        )
        for earlier in self._doubts.values():
            if (earlier.call, earlier.host, earlier.gpu) == (call, host, gpu):
                write.repeats = earlier.number
        self.writes.append(write)
        self._doubt(write)
        return write

    def end(self, write: Write, outcome: Outcome, detail: str = "") -> None:
        write.outcome, write.detail = outcome, detail
        if write.number in self._fenced:
            write.resolved = write.resolved or "fence"
        self._changed(write)

    def replied(self, write: Write, reply: str | None) -> None:
        write.reply = reply
        if reply in ("done", "refused"):
            write.resolved = "reply"
        elif write.resolved == "reply":
            write.resolved = None
        self._changed(write)
        if (write.call, write.outcome, reply) == ("edit", "applied", "done"):
            # Only one edit can be open, so whatever closed the last one has visibly landed.
            for each in list(self._doubts.values()):
                if each.landed and each.call in ("reprogram", "cancel") and each.number < write.number:
                    self.resolve(each, "edit")

    def showed(self, listing: dict[str, str | None], *, staged: bool) -> None:
        """A listing with staged changes looks the same after a commit, and one without, after a cancel."""
        for write in list(self._doubts.values()):
            if write.gpu:
                visible = listing[write.gpu] == (write.host if write.call == "attach" else None)
            else:
                visible = write.call == ("cancel" if staged else "reprogram")
            if write.landed and visible:
                self.resolve(write, "inventory")

    def fence(self, sender: str | None = None) -> None:
        """It covers a write that is still pending only once that has ended."""
        for write in list(self._doubts.values()):
            if sender in (None, write.sender):
                self._fenced.add(write.number)
                if write.outcome != "pending":
                    self.resolve(write, "fence")

    def resolve(self, write: Write, how: str) -> None:
        if not write.resolved:
            write.resolved = how
            self._changed(write)

    def violations(self) -> Iterator[str]:
        for write in self.writes:
            if write.repeats:
                yield f"{write} repeats write {write.repeats}, whose outcome was unknown"
            if write.foreign:
                yield f"{write} {_DONE_TO_FOREIGN.get(write.call, 'changed')} a foreign edit"
            for each in write.unplugged:
                if each.pids:
                    pids = ", ".join(map(str, each.pids))
                    yield f"{write} unplugged {each.gpu} from {each.host} while process {pids} held it"

    def hazards(self) -> Iterator[str]:
        for write in self.writes:
            for each in write.unplugged:
                if not each.released:
                    yield f"{write} unplugged {each.gpu}, which {each.host} had not released"

    def _doubt(self, write: Write) -> None:
        if write.resolved or write.probe or write.call == "edit" or not write.host:
            self._doubts.pop(write.number, None)
        else:
            self._doubts[write.number] = write

    def _changed(self, write: Write) -> None:
        self._doubt(write)
        if self._file:
            try:
                self._file.write(msgspec.json.encode(write) + b"\n")
                self._file.flush()
            except OSError as error:
                # A full disk must not look to a client like a fault of the Director's.
                logging.getLogger(__name__).warning("The emulator's log file ends here: %s", error.strerror)
                self._file = None
