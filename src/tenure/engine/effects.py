"""What a fabric's replies and views prove. A reply is a claim, and time alone settles nothing."""

from tenure.engine.authority import edits_of, inventory_of
from tenure.engine.messages import FabricView, Replied
from tenure.engine.outbox import Outbox
from tenure.engine.records import OpenEffect
from tenure.model import events as e
from tenure.model.scenario import Resolve


class Effects:
    def __init__(self, outbox: Outbox, fabric: str) -> None:
        self.outbox, self.state, self.name = outbox, outbox.state, fabric
        self.known = outbox.state.fabrics[fabric]

    def replied(self, effect: OpenEffect, reply: Replied) -> None:
        if reply.reply == "lost":
            self.lose_track(effect, "its reply was lost" + (f" ({reply.detail})" if reply.detail else ""))
        elif not effect.reply:
            self.outbox.record(e.EffectReplied(self.state.now, reply.effect, reply.reply, reply.detail))

    def lose_track(self, effect: OpenEffect, cause: str) -> None:
        if not effect.unknown:
            self.outbox.record_change(e.EffectUnknown(self.state.now, effect.intent.effect, cause))

    def resolve(self, action: Resolve) -> None:
        now, objection = self.state.now, None
        if action.gpu not in self.known.quarantined:
            objection = "it is not quarantined"
        elif is_same_person(action.by, action.approver):
            objection = "the approver must be a second person"
        elif not action.fence.strip():
            objection = "it gives no evidence of a fence"
        if objection:
            self.outbox.record(e.ActionRefused(now, "resolve", action.gpu, objection))
        else:
            self.outbox.record(
                e.ResolutionRecorded(now, action.gpu, action.by, action.approver, action.fence)
            )

    def read(self, view: FabricView) -> None:
        """Takes in a view that was asked for after the open effect, if any, was sent."""
        if view.attached is None:
            self.outbox.set_standing(inventory_of(self.name), e.Standing.UNVERIFIABLE)
            return
        self.outbox.set_standing(inventory_of(self.name), e.Standing.HOLDS)
        self.outbox.set_standing(
            edits_of(self.name), e.Standing.FAILED if view.foreign_edit else e.Standing.HOLDS
        )
        if view.versions != self.known.versions:
            self.outbox.record_change(e.VersionsSeen(self.state.now, self.name, view.versions))
        if self.known.effect:
            self._settle(self.known.effect, view, view.attached)
        for gpu, host in self.known.attached.items():
            if not (self.known.effect and self.known.effect.intent.gpu == gpu):
                self._check_drift(gpu, host, view, view.attached)

    def _settle(self, effect: OpenEffect, view: FabricView, attached: dict[str, str | None]) -> None:
        intent, now = effect.intent, self.state.now
        before, after = (None, intent.host) if intent.kind == "attach" else (intent.host, None)
        listed = attached.get(intent.gpu)
        agreed = not view.edit_open and intent.host in view.hosts and _views_agree(intent.gpu, listed, view)
        inventory = f"{intent.gpu} is {f'attached to {listed}' if listed else 'free on the fabric'}"
        if view.edit_open and listed == after:
            inventory += ", which may be only staged"
        report = view.hosts.get(intent.host)
        host = (
            f"{intent.host} sees {', '.join(sorted(report.present)) or 'no pooled GPU'}"
            if report
            else f"{intent.host} gave no report"
        )
        fenced = intent.gpu in self.known.resolving
        if agreed and listed == after:
            self.outbox.record_change(e.EffectSettled(now, intent.effect, "applied", f"{inventory}; {host}"))
        elif agreed and (fenced or (effect.reply == "refused" and listed == before)):
            proof = (
                "an operator fenced the fabric"
                if fenced
                else self.known.refusal or "the fabric refused the call"
            )
            self.outbox.record_change(
                e.EffectSettled(now, intent.effect, "not_applied", f"{proof}; {inventory}; {host}")
            )
        elif effect.unknown and effect.seen != (inventory, host):
            self.outbox.record(e.EffectSeen(now, intent.effect, inventory, host))

    def _check_drift(
        self, gpu: str, host: str | None, view: FabricView, attached: dict[str, str | None]
    ) -> None:
        listed, now = host if view.staged else attached.get(gpu), self.state.now
        if gpu in view.mistaken:
            if gpu not in self.known.quarantined:
                self.outbox.record_change(e.GpuQuarantined(now, gpu, view.mistaken[gpu]))
        elif gpu in self.known.resolving:
            heard = host is None or host in view.hosts or listed is not None
            if heard and not view.staged and _views_agree(gpu, listed, view):
                self.outbox.record_change(e.GpuLocated(now, gpu, listed))
        elif gpu not in self.known.quarantined:
            elsewhere = sorted(
                name for name, report in view.hosts.items() if gpu in report.present and name != host
            )
            if listed != host or elsewhere:
                found = (
                    f"{elsewhere[0]} sees it"
                    if listed == host
                    else f"the inventory has it at {listed or 'no host'}"
                )
                self.outbox.record_change(
                    e.GpuQuarantined(now, gpu, f"recorded at {host or 'no host'}, but {found}")
                )


def is_same_person(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def _views_agree(gpu: str, listed: str | None, view: FabricView) -> bool:
    """Whether the hosts that see a GPU are exactly the one that the inventory names."""
    return [name for name, report in view.hosts.items() if gpu in report.present] == (
        [listed] if listed else []
    )
