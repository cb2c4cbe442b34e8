"""The drill's side of the probe: what it is told to do, and what it records."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Final

import msgspec
from msgspec import Meta, Struct

from tenure.drill import probe
from tenure.model.scenario import Application
from tenure.model.time import SECOND, Duration, Instant

BEATS: Final = ("progress", "alive")

_Seconds = Annotated[float, Meta(ge=0, le=1e11)]


class Record(Struct, frozen=True, omit_defaults=True):
    run: int
    worker: int
    n: int
    """Its place among its process's records."""
    t: _Seconds
    """By its host's clock."""
    event: str
    done: int | None = None
    total: int | None = None
    digest: str | None = None
    host: str | None = None
    """What the machine calls itself."""
    node: str | None = None
    """What the scheduler's agent on that machine calls it."""
    gpus: tuple[str, ...] | None = None
    real: bool | None = None
    """Whether there is any real GPU on the machine."""
    by: str | None = None
    given: _Seconds | None = None
    stop_at: _Seconds | None = None
    """What it was `told` of its notice, by the scheduler's clock. Likewise `given`."""

    @property
    def at(self) -> Instant:
        return instant(self.t)


def instant(seconds: float) -> Instant:
    return round(seconds * SECOND)


def parse_records(text: str | bytes) -> Iterator[Record]:
    """Other lines are passed over: a log holds all that a job printed, and its last line may be cut."""
    for line in text.splitlines():
        with suppress(ValueError, RecursionError):
            yield msgspec.json.decode(line, type=Record)


def units(length: Duration) -> int:
    return -(-length // probe.UNIT_MS)


def command(python: str, key: str, application: Application, **settings: Any) -> list[str]:
    """The probe travels in its own arguments, so that nothing need be installed but Python."""
    saving = application.checkpoint
    own = {
        "seed": key,
        "units": units(application.runtime),
        "startup": units(application.startup),
        "every": units(saving.every or 0),
        "takes": units(saving.takes),
        "restore": units(saving.restore),
        "on_notice": saving.on_notice,
        "result": application.result,
    }
    return [python, "-I", "-c", _source(), json.dumps(own | settings)]


@cache
def _source() -> str:
    return (files("tenure.drill") / "probe.py").read_text(encoding="utf-8")


def whole_work(key: str, application: Application, workers: int, records: Iterable[Record]) -> bool:
    """Whether every worker ended on the digest that only all of the work gives."""
    digest = key
    for _ in range(units(application.runtime)):
        digest = probe.link(digest)
    finished = {each.worker for each in records if each.event == "finish" and each.digest == digest}
    return finished >= set(range(workers))
