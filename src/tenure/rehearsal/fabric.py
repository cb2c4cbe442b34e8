"""A simulated fabric. It keeps the truth, which the engine can learn only by looking."""

from collections import Counter

from tenure.engine.messages import FabricStirred, FabricView, HostView, Replied
from tenure.model.events import EffectIntended
from tenure.model.pool import Fabric
from tenure.model.scenario import CallRefused, ReplyFalse, ReplyLost, VersionChanged
from tenure.model.time import Instant, or_forever
from tenure.rehearsal.agenda import Agenda
from tenure.rehearsal.hosts import Hosts

CallFault = ReplyLost | ReplyFalse | CallRefused


class SimulatedFabric:
    def __init__(self, fabric: Fabric, agenda: Agenda, hosts: Hosts, call_faults: list[CallFault]) -> None:
        self.fabric, self.agenda, self.hosts = fabric, agenda, hosts
        self.call_faults = call_faults
        """Shared among fabrics. Each strikes one call, and is then gone."""
        self.listed = {gpu.name: gpu.attached for gpu in fabric.gpus}
        """The inventory."""
        self.plugged = dict(self.listed)
        """Where each GPU really is."""
        self.strangers: dict[str, set[str]] = {}
        """GPUs that a host sees in place of one that it was sent."""
        self.ready_at: dict[str, Instant] = {}
        self.never_ready: Counter[str] = Counter()
        self.versions = {part: v for each in fabric.configurations for part, v in each.versions.items()}
        self.upgrades: list[VersionChanged] = []
        self.blind = self.foreign_edits = 0
        self.fence = 0
        """A call that was sent before the last fence cannot land."""

    def stir(self) -> None:
        self.agenda.news.append(FabricStirred(self.fabric.name))

    def view(self, look: int) -> FabricView:
        busy, reports = self.hosts.busy(), {}
        for host in self.fabric.slots:
            if host not in self.hosts.down:
                present = {gpu for gpu, at in self.plugged.items() if at == host}
                ready = frozenset(gpu for gpu in present if self._is_ready(gpu, host))
                reports[host] = HostView(
                    frozenset(present | self.strangers.get(host, set())), frozenset(present & busy), ready
                )
        versions = self.versions | {each.component: each.version for each in self.upgrades}
        listed = None if self.blind else dict(self.listed)
        return FabricView(self.fabric.name, look, listed, reports, versions, self.foreign_edits > 0)

    def _is_ready(self, gpu: str, host: str) -> bool:
        if gpu in self.hosts.failed:
            return False
        return gpu not in self.ready_at or (
            self.ready_at[gpu] <= self.agenda.now and not self.never_ready[host]
        )

    def call(self, effect: EffectIntended) -> None:
        now, timing = self.agenda.now, self.fabric.timing
        usual = now + (timing.attach if effect.kind == "attach" else timing.detach)
        fault = next(
            (f for f in self.call_faults if f.effect == effect.kind and f.at <= now < or_forever(f.until)),
            None,
        )
        if fault:
            self.call_faults.remove(fault)
        if isinstance(fault, ReplyLost):
            if fault.applied:
                self.agenda.at(
                    usual if fault.delay is None else now + fault.delay, self._land, effect, self.fence, None
                )
            self.agenda.at(usual, self._reply, Replied(effect.effect, "lost"))
        elif isinstance(fault, CallRefused) or self.foreign_edits:
            self.agenda.at(usual, self._reply, Replied(effect.effect, "refused"))
        else:
            self.agenda.at(usual, self._answer, effect, self.fence, fault)

    def _reply(self, reply: Replied) -> None:
        self.agenda.news.append(reply)

    def _answer(self, effect: EffectIntended, fence: int, fault: ReplyFalse | None) -> None:
        if fence != self.fence:
            self._reply(Replied(effect.effect, "lost"))
        else:
            self._reply(Replied(effect.effect, "done" if self._land(effect, fence, fault) else "refused"))

    def _land(self, effect: EffectIntended, fence: int, fault: ReplyFalse | None) -> bool:
        gpu, host = effect.gpu, effect.host
        before, after = (None, host) if effect.kind == "attach" else (host, None)
        full = after and sum(at == host for at in self.listed.values()) >= self.fabric.slots[host]
        if fence != self.fence or self.listed[gpu] != before or full:
            return False
        self.listed[gpu] = after
        if not fault:
            self.plug(gpu, after)
        elif fault.host_sees == "another" and after:
            self.strangers.setdefault(host, set()).add(f"not-{gpu}")
        return True

    def plug(self, gpu: str, host: str | None) -> None:
        self.hosts.kill_users_of({gpu})
        self.listed[gpu] = self.plugged[gpu] = host
        if host:
            self.ready_at[gpu] = self.agenda.now + self.fabric.timing.ready
            self.agenda.at(self.ready_at[gpu], self.stir)

    def fence_off(self, gpu: str) -> None:
        """An operator's fence restarts the fabric's controller: pending calls die, and it lists the truth."""
        self.fence += 1
        self.listed[gpu] = self.plugged[gpu]
        for seen in self.strangers.values():
            seen.discard(f"not-{gpu}")
