"""The events and commands of the step under way. Every event changes the state as it is recorded."""

from tenure.engine.messages import Command
from tenure.engine.state import FOLDS, State
from tenure.model.events import Event, PrerequisiteChanged, Standing


class Outbox:
    def __init__(self, state: State) -> None:
        self.state = state
        self.events: list[Event] = []
        self.commands: list[Command] = []
        self.hardware_changed = False
        """Something bearing on capacity was recorded, and the allocator has yet to hear of it."""

    def record(self, event: Event) -> None:
        if fold := FOLDS.get(type(event)):
            fold(self.state, event)
        self.events.append(event)

    def record_change(self, event: Event) -> None:
        self.record(event)
        self.hardware_changed = True

    def set_standing(self, name: str, standing: Standing) -> None:
        lacking = self.state.lacking.get(name)
        if standing is not (lacking.standing if lacking else Standing.HOLDS):
            self.record_change(PrerequisiteChanged(self.state.now, name, standing))

    def take(self) -> tuple[list[Event], list[Command]]:
        taken = self.events, self.commands
        self.events, self.commands = [], []
        return taken
