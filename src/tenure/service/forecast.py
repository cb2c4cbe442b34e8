"""When a waiting job would start if every run lasted to its limit and nothing else arrived."""

from collections.abc import Iterator
from typing import Final

from tenure.engine import messages as m
from tenure.engine.engine import Engine
from tenure.model.events import Event, RunStarted
from tenure.model.time import FOREVER

_MOST_STEPS: Final = 20_000


def settle(engine: Engine, news: list[m.Observation]) -> list[Event]:
    """Steps a copy of the engine through its instant, in a world where all that it asks happens at once."""
    events: list[Event] = []
    while True:
        more, commands = engine.step(engine.state.now, news)
        events += more
        if not (news := list(_answers(commands))):
            return events


def _answers(commands: list[m.Command]) -> Iterator[m.Observation]:
    for command in commands:
        match command:
            case m.Place():
                yield m.Placed(command.grant)
            case m.Warn():
                yield m.Warned(command.job)
            case m.Stop():
                yield m.Exited(command.job)


def first_start(engine: Engine, job: str) -> RunStarted | None:
    """It uses the copy up. None if limits do not say, or it would take too long to find out."""
    now = engine.state.now
    for _ in range(_MOST_STEPS):
        events, commands = engine.step(now)
        for event in (*events, *settle(engine, list(_answers(commands)))):
            if isinstance(event, RunStarted) and event.job == job:
                return event
        if (now := max(now, engine.next_wake())) >= FOREVER or job not in engine.state.jobs:
            break
    return None
