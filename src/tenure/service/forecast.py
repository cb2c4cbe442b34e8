"""When a waiting job would start if every run lasted to its limit and nothing else arrived."""

from collections.abc import Collection, Iterator
from typing import Final

from tenure.engine import messages as m
from tenure.engine.authority import edits_of, inventory_of
from tenure.engine.engine import Engine
from tenure.engine.state import State
from tenure.model.events import Event, JobDropped, JobRefused, RunStarted
from tenure.model.time import FOREVER
from tenure.service.fabrics.facts import fabric_named
from tenure.service.fabrics.grounds import destination

_MOST_STEPS: Final = 20_000


def settle(engine: Engine, news: list[m.Observation]) -> list[Event]:
    """Steps a copy of the engine through its instant, in a world where all that it asks happens at once."""
    events: list[Event] = []
    while True:
        more, commands = engine.step(engine.state.now, news)
        events += more
        if not (news := list(_answers(engine.state, commands))):
            return events


def _answers(state: State, commands: list[m.Command]) -> Iterator[m.Observation]:
    for command in commands:
        match command:
            case m.Place():
                yield m.Placed(command.grant)
            case m.Warn():
                yield m.Warned(command.job)
            case m.Stop():
                yield m.Exited(command.job)
            case m.Look():
                yield _view(state, command)


def _view(state: State, look: m.Look) -> m.FabricView:
    """An effect lands after its usual time. One that is unknown stays so."""
    fabric, known = fabric_named(state, look.fabric), state.fabrics[look.fabric]
    attached, effect = dict(known.attached), known.effect
    if (
        effect
        and not effect.unknown
        and state.now >= effect.intent.at + getattr(fabric.timing, effect.intent.kind)
    ):
        attached[effect.intent.gpu] = destination(effect.intent)
    present = {host: frozenset(gpu for gpu, at in attached.items() if at == host) for host in fabric.slots}
    hosts = {host: m.HostView(gpus, frozenset(), gpus) for host, gpus in present.items()}
    listed = None if inventory_of(fabric.name) in state.lacking else attached
    return m.FabricView(
        fabric.name, look.look, listed, hosts, known.versions or {}, edits_of(fabric.name) in state.lacking
    )


def first_start(engine: Engine, job: str) -> RunStarted | None:
    """It uses the copy up. None if limits do not say, or it would take too long to find out."""
    return first_starts(engine, [job]).get(job)


def first_starts(engine: Engine, jobs: Collection[str]) -> dict[str, RunStarted]:
    """Likewise, for many jobs at once. Those with no answer are left out."""
    now, waiting, starts = engine.state.now, engine.state.jobs.keys() & jobs, {}
    for _ in range(_MOST_STEPS):
        events, commands = engine.step(now)
        for event in (*events, *settle(engine, list(_answers(engine.state, commands)))):
            if isinstance(event, RunStarted) and event.job in waiting:
                starts[event.job] = event
            if isinstance(event, RunStarted | JobDropped | JobRefused):
                waiting.discard(event.job)
        if (now := max(now, engine.next_wake())) >= FOREVER or not waiting:
            break
    return starts
