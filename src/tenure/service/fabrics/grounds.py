"""What one reading of an inventory can prove, and whether a probe is needed before it may count."""

from dataclasses import dataclass

from tenure.model.events import EffectIntended, FabricCall
from tenure.service.fabrics.facts import Facts


def destination(effect: EffectIntended) -> str | None:
    return effect.host if effect.kind == "attach" else None


@dataclass(frozen=True)
class Grounds:
    facts: Facts
    listed: dict[str, str | None]
    no_edit_open: bool
    """A probe has just passed, or the fabric has no edits at all."""

    @property
    def committed(self) -> bool:
        """Whether the inventory shows nothing that is only staged."""
        return self.no_edit_open or self.facts.shows_committed

    @property
    def _shows_applied(self) -> bool:
        effect = self.facts.known.effect
        return bool(effect and self.listed[effect.intent.gpu] == destination(effect.intent))

    @property
    def _could_settle(self) -> bool:
        known = self.facts.known
        return bool(
            known.effect and (self._shows_applied or known.effect.reply == "refused" or known.resolving)
        )

    @property
    def untouched(self) -> bool:
        """The open effect was refused, and no call of it was ever accepted."""
        known = self.facts.known
        return bool(known.effect and known.effect.reply == "refused" and known.edits.never_opened())

    @property
    def settles(self) -> bool:
        """Whether the open effect may be settled by this reading, if the hosts agree with it."""
        closed = self.facts.known.edits.edit == "closed"
        shown = (closed and self.committed) or (self.untouched and not self._shows_applied)
        return self._could_settle and (self.no_edit_open or shown)

    @property
    def needs_a_probe(self) -> bool:
        known, edits = self.facts.known, self.facts.known.edits
        if self.no_edit_open:
            return False
        if known.resolving or (self._could_settle and not self.settles):
            return True
        if edits.edit != "closed":
            # With an unknown effect that nothing could settle yet, a probe would only be refused.
            return not known.effect
        in_doubt = {*known.quarantined, known.effect.intent.gpu if known.effect else ""}
        drifts = any(self.listed[gpu] != host for gpu, host in known.attached.items() if gpu not in in_doubt)
        turned_away = any(
            call.intent.call is FabricCall.OPEN and call.reply == "refused" for call in edits.calls[-1:]
        )
        return (drifts and not self.committed) or self.facts.foreign_edit or turned_away
