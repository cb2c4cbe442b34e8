"""What became of each call to a fabric."""

from msgspec.structs import replace

from tenure.accounting.errors import MalformedStreamError
from tenure.model.events import EffectIntended, EffectReplied, EffectSeen, EffectSettled, EffectUnknown
from tenure.model.statement import Effect

EffectEvent = EffectIntended | EffectReplied | EffectUnknown | EffectSeen | EffectSettled


class Effects:
    def __init__(self, *, keep: bool) -> None:
        self.by_number: dict[int, Effect] = {}
        self._keep = keep
        self._latest = -1

    def record(self, event: EffectEvent, number: int) -> None:
        known = self.by_number.get(event.effect)
        if known is None:
            if isinstance(event, EffectIntended):
                self._intend(event, number)
            elif self._keep or event.effect > self._latest:
                raise MalformedStreamError(number, f"effect {event.effect} was never intended")
            return
        known = replace(known, events=(*known.events, number))
        match event:
            case EffectIntended():
                known = replace(known, sent=(*known.sent, event.at))
            case EffectReplied():
                known = replace(known, reply=event.reply)
            case EffectUnknown():
                known = replace(known, outcome="unknown", unknown_since=event.at, cause=event.cause)
            case EffectSeen():
                known = replace(known, inventory_shows=event.inventory, host_shows=event.host)
            case EffectSettled():
                known = replace(known, outcome=event.outcome, settled=event.at, evidence=event.evidence)
        if known.settled is None or self._keep:
            self.by_number[event.effect] = known
        else:
            del self.by_number[event.effect]

    def _intend(self, event: EffectIntended, number: int) -> None:
        self._latest = max(self._latest, event.effect)
        self.by_number[event.effect] = Effect(
            effect=event.effect,
            kind=event.kind,
            fabric=event.fabric,
            gpu=event.gpu,
            host=event.host,
            job=event.job,
            sent=(event.at,),
            events=(number,),
        )
