"""Made-up tenants for `serve --demo`. Their jobs are real processes, which only sleep."""

import asyncio
import threading
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from itertools import count
from secrets import token_hex
from typing import Final, NamedTuple

from tenure.client import wire
from tenure.service.calls import Caller, RejectedError, UnavailableError
from tenure.service.demo_planner import Planner
from tenure.service.service import Service

_WHO: Final = Caller("demo")
_UNFINISHED: Final = ("waiting", "running")


class _Habit(NamedTuple):
    tenant: str
    name: str
    service_class: str
    seconds: int
    every: int
    first: int
    gpus: int = 1
    most: int = 1
    """It submits nothing while its tenant has this many jobs of the class under way, or to be judged."""
    needs: Mapping[str, object] = {}


_HABITS: Final = (
    _Habit(
        "interns", "sweep", "burst", gpus=8, seconds=45, every=2, first=0, most=3, needs={"model": "H100"}
    ),
    _Habit("interns", "report", "reviewed", gpus=2, seconds=5, every=60, first=0),
    _Habit("speech", "tune", "reserved", gpus=4, seconds=20, every=15, first=3, most=2),
    _Habit("vision", "pretrain", "reserved", gpus=8, seconds=20, every=60, first=10, needs={"workers": 2}),
    _Habit("research", "fold", "burst", seconds=90, every=5, first=1, needs={"require": {"scratch": "nvme"}}),
    _Habit("hospital", "triage", "urgent", seconds=10, every=60, first=20, needs={"data": "patient"}),
    _Habit("robotics", "grasp", "burst", seconds=60, every=2, first=1, needs={"require": {"rig": "arm"}}),
)


class Demo:
    def __init__(self, service: Service, *, tidies: bool) -> None:
        """With `tidies`, every job is cancelled at the end, since no later server will look for them."""
        self._service, self._tidies = service, tidies
        self._script = files(__package__).joinpath("data", "loop.sh").read_text()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="demo", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    async def _run(self) -> None:
        planner = Planner(self._service)
        for second in count():
            for habit in (each for each in _HABITS if second % each.every == each.first % each.every):
                with suppress(UnavailableError, RejectedError):
                    await self._submit(habit)
            if second % 30 == 2:
                with suppress(UnavailableError, RejectedError):
                    await planner.propose()
            if self._stopping.wait(1):
                break
        if self._tidies:
            with suppress(UnavailableError):
                await self._cancel_all()

    async def _submit(self, habit: _Habit) -> None:
        jobs = await self._service.jobs(habit.tenant, (*_UNFINISHED, "finished"), None, 100)
        if sum(job.service_class == habit.service_class for job in jobs.items) < habit.most:
            name = f"{habit.name}-{token_hex(2)}"
            command = ["sh", "-c", self._script, "loop.sh", str(habit.seconds), "1"]
            asked = {"name": name, "class": habit.service_class, "gpus": habit.gpus, "command": command}
            await self._service.submit(
                _WHO, habit.tenant, wire.Submission.model_validate({**asked, **habit.needs})
            )

    async def _cancel_all(self) -> None:
        for _ in range(50):
            if not (jobs := (await self._service.jobs(None, _UNFINISHED, None, 1000)).items):
                return
            for job in jobs:
                with suppress(RejectedError):
                    await self._service.cancel(_WHO, job.tenant, job.name)
            await asyncio.sleep(0.1)
