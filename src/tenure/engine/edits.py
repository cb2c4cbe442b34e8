"""What the journal of a fabric's calls says of its edit. A fabric does not say whose an open edit is."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tenure.model.events import CallAnswered, CallIntended, FabricCall

Edit = Literal["closed", "ours", "unclear"]
"""An `unclear` one may be ours, gone, or somebody else's. One that was `ours` may have become so since."""


class Call(NamedTuple):
    intent: CallIntended
    answer: CallAnswered | None = None

    @property
    def reply(self) -> str:
        return self.answer.reply if self.answer else "lost"


@dataclass(slots=True)
class Edits:
    calls: list[Call] = field(default_factory=list)
    """Those of the last effect, and then of the last probe."""
    edit: Edit = "closed"
    host: str | None = None
    """Whose machine the edit is, or was, on."""
    _before: tuple[Edit, str | None] = ("closed", None)

    def begin_effect(self) -> None:
        """A probe may still be waiting for its answer."""
        self.calls = [each for each in self.calls[-1:] if not each.answer and each.intent.effect is None]

    def intend(self, event: CallIntended) -> None:
        """Until it is answered, a call counts as lost."""
        if event.call is FabricCall.OPEN:
            self.calls = [each for each in self.calls if each.intent.effect is not None]
        self.calls.append(Call(event))
        self._before = self.edit, self.host
        if event.call not in (FabricCall.ATTACH, FabricCall.DETACH):
            self.edit, self.host = "unclear", event.host

    def answer(self, event: CallAnswered) -> None:
        call = self.calls[-1].intent.call
        self.calls[-1] = self.calls[-1]._replace(answer=event)
        if event.reply == "done" and call is FabricCall.OPEN:
            self.edit = "ours"
        elif event.reply == "done" and call in (FabricCall.COMMIT, FabricCall.CANCEL):
            self.edit = "closed"
        elif event.reply == "refused" and call is not FabricCall.CANCEL:
            self.edit, self.host = self._before

    def of_the_effect(self) -> list[Call]:
        return [each for each in self.calls if each.intent.effect is not None]

    def never_opened(self) -> bool:
        return all(each.reply == "refused" for each in self.of_the_effect())
