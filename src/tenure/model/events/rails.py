"""AI models: their rails, and what they proposed."""

from typing import TypeAlias

from tenure.model.events.stream import Record


class ModelRefused(Record, frozen=True, tag="model_refused"):
    model: str


RailEvent: TypeAlias = ModelRefused
