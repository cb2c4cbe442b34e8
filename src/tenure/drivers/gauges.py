"""What some drivers can tell beyond `Driver`. It is only shown, and never recorded. Any thread may ask."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, NamedTuple, Protocol, runtime_checkable

import msgspec

from tenure.formats.progress import VERSION
from tenure.model.events import GrantIssued
from tenure.model.job import Job

_Units = Annotated[float, msgspec.Meta(ge=0, lt=1e18)]


class _Line(msgspec.Struct):
    event: str
    v: int = VERSION
    done: _Units | None = None
    total: _Units | None = None


_decode = msgspec.json.Decoder(_Line, strict=False).decode


class Work(NamedTuple):
    """How far a run says that it is, in units of its own choosing."""

    done: float | None = None
    total: float | None = None

    def after(self, lines: bytes) -> "Work":
        """Any line that is not a progress report is passed over."""
        done, total = self
        for line in lines.split(b"\n"):
            with suppress(ValueError, RecursionError):
                if (said := _decode(line)).v == VERSION:
                    done = done if said.done is None else said.done
                    total = total if said.total is None else said.total
        return Work(done, total)


@runtime_checkable
class TellsWork(Protocol):
    def work(self, job: Job, grant: GrantIssued) -> Work:
        """Of a run that goes on."""


@runtime_checkable
class TellsUtilisation(Protocol):
    def devices(self) -> Mapping[str, str]:
        """The UUID behind each of the pool's names."""

    def utilisation(self) -> Mapping[str, int]:
        """Percent, by UUID, for the cards that it has just measured."""
