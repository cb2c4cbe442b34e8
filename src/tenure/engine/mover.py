"""Stages `reassign` and `ready` on one fabric: one effect at a time, each sent on a fresh look."""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from tenure.allocator.allocator import Allocator
from tenure.allocator.records import Phase
from tenure.engine.authority import Authority, inventory_of
from tenure.engine.effects import Effects
from tenure.engine.messages import FabricView, Look, Send
from tenure.engine.outbox import Outbox
from tenure.engine.records import JobState
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.pool import Fabric
from tenure.model.scenario import EffectKind
from tenure.model.time import FOREVER, SECOND, Duration, Instant

LOOK_EVERY: Final = 30 * SECOND
"""While anything is unsettled. A view that takes longer than this to arrive is too old to act on."""


def allowance(usual: Duration) -> Duration:
    """How long a step may take before it has missed its deadline."""
    return 2 * usual + LOOK_EVERY


class Errand(NamedTuple):
    """Leave for one effect that takes an idle GPU towards a host, while no job needs the fabric."""

    gpu: str
    host: str
    expires: Instant


class Mover:
    def __init__(
        self,
        fabric: Fabric,
        outbox: Outbox,
        authority: Authority,
        allocator: Allocator,
        place: Callable[[JobState], None],
    ) -> None:
        self.fabric, self.outbox, self.authority, self.allocator = fabric, outbox, authority, allocator
        self.state, self.place = outbox.state, place
        self.known, self.effects = self.state.fabrics[fabric.name], Effects(outbox, fabric.name)
        self.switch = allocator.hardware.switches[fabric.name]
        self.jobs: dict[JobState, None] = {}
        """Those with a grant that names a GPU of this fabric, until their hosts are ready."""
        self.ready: set[JobState] = set()
        self.errand: Errand | None = None
        self.clearing: str | None = None
        """The host that the next detach waits on. A cluster closes it to new pods meanwhile."""
        self.wants_look = True
        self._look = self.state.epoch << 64 | self.state.revision << 32
        self._asked: Instant = -FOREVER
        self._awaited = False
        self._view: FabricView | None = None
        self._held_back = False

    def take_on(self, job: JobState) -> None:
        self.jobs[job] = None
        self.ready.discard(job)
        self.look_afresh()

    def take_errand(self, errand: Errand) -> None:
        self.errand = errand
        self.look_afresh()

    def look_afresh(self) -> None:
        """Sets aside any view asked for until now: it cannot show what came of a grant or of a fence."""
        self._view, self._awaited, self.wants_look = None, False, True

    def receive(self, view: FabricView) -> None:
        if self._awaited and view.look == self._look and self.state.now <= self._asked + LOOK_EVERY:
            self._awaited = False
            self.effects.read(view)
            self._view = view if view.attached is not None else None

    def check_deadlines(self) -> None:
        now, effect = self.state.now, self.known.effect
        if self._awaited and now > self._asked + LOOK_EVERY:
            self._awaited, self.wants_look = False, True
            self.outbox.set_standing(inventory_of(self.fabric.name), e.Standing.UNVERIFIABLE)
        if effect and not effect.unknown and now >= effect.intent.deadline:
            self.effects.lose_track(effect, "the views did not settle it by its deadline")
            self.wants_look = True

    def next_wake(self) -> Instant:
        effect = self.known.effect
        times = [self._asked + LOOK_EVERY + 1 if self._awaited else FOREVER]
        if effect and not effect.unknown:
            times.append(effect.intent.deadline)
        if self.jobs and not self._awaited:
            times.append(self._asked + LOOK_EVERY)
        return min(times)

    def next_look(self) -> Instant:
        """A look that is only made in case something has changed."""
        in_doubt = self.known.quarantined or inventory_of(self.fabric.name) in self.state.lacking
        return self._asked + LOOK_EVERY if in_doubt and not self._awaited else FOREVER

    def review(self) -> None:
        """Voids grants that cannot go on, and passes those whose GPUs are in place."""
        for job in list(self.jobs):
            if job.stage not in (Stage.DISPATCHED, Stage.REASSIGNED):
                self.drop(job)
            elif objection := self._objection(job):
                self.allocator.revoke(job.spec.name, objection)
            elif self._view and not self._away(job):
                self._await_readiness(job, self._view)

    def drop(self, job: JobState) -> None:
        self.jobs.pop(job, None)
        self.ready.discard(job)

    def _wanted(self, job: JobState) -> Iterator[tuple[str, str]]:
        gpus = job.grant.gpus if job.grant else {}
        return ((gpu, host) for host, names in gpus.items() for gpu in names if gpu in self.known.attached)

    def _away(self, job: JobState) -> list[tuple[str, str]]:
        moving = self.known.effect.intent.gpu if self.known.effect else None
        return [
            (gpu, host)
            for gpu, host in self._wanted(job)
            if self.known.attached[gpu] != host or gpu == moving
        ]

    def _objection(self, job: JobState) -> str | None:
        if job.grant and (objection := self.authority.objection(job.spec, job.grant)):
            return objection
        effect = self.known.effect
        if effect and effect.unknown and not effect.seen:
            # The look that may settle it is still to come.
            return None
        for gpu, _ in self._wanted(job):
            if gpu in self.known.quarantined:
                return f"{gpu} is quarantined"
        return next(filter(None, (self._why_not_move(gpu, host) for gpu, host in self._away(job))), None)

    def _why_not_move(self, gpu: str, to: str | None) -> str | None:
        wiring, model = self.switch.wiring, self.switch.cards[gpu].model
        if gpu == wiring.in_flight and not wiring.frozen:
            return None
        if wiring.frozen:
            return f"moves on {self.fabric.name} are closed"
        for host in filter(None, (self.known.attached[gpu], to)):
            if (host, model) not in wiring.qualified:
                return f"{model} is not qualified on {host}"
            if host in self.allocator.hardware.cut_off:
                return f"{host} is closed"
        return None

    def why_not_shift(self, gpu: str, host: str) -> str | None:
        """Of a move that no job has asked for."""
        card, attached = self.switch.cards[gpu], self.known.attached
        if gpu in self.known.quarantined:
            return f"{gpu} is quarantined"
        if self.known.qualifying:
            return f"a qualification is under way on {self.fabric.name}"
        if objection := self._why_not_move(gpu, host):
            return objection
        if host in self.allocator.hardware.closed:
            return f"{host} is closed"
        if card.holder or card.claimant:
            return f"{gpu} is granted to a job"
        if card.anchored or not self.switch.has_time:
            return "a reservation could not afford the move"
        if not card.movable:
            return f"{gpu} is out of use"
        if sum(at == host for at in attached.values()) >= self.fabric.slots.get(host, 0):
            return f"{host} has no free slot"
        return None

    def _await_readiness(self, job: JobState, view: FabricView) -> None:
        now, unready = self.state.now, []
        for gpu, host in self._wanted(job):
            report = view.hosts.get(host)
            if not report or gpu not in report.ready or gpu in report.busy:
                unready.append((gpu, host))
        if unready:
            self.ready.discard(job)
        else:
            self.ready.add(job)
        self.place(job)
        granted = job.grant.at if job.grant else now
        for gpu, host in unready:
            overdue = now >= max(granted, self.switch.cards[gpu].arrived) + allowance(
                self.fabric.timing.ready
            )
            if overdue and host not in self.state.excluded:
                self.outbox.record_change(
                    e.HostExcluded(now, host, f"it did not show {gpu} ready and idle in time")
                )

    def has_brought(self, job: JobState) -> bool:
        return not self._away(job)

    def act(self) -> None:
        """Sends the next effect, if this step brought a view; and asks for a look if one is needed."""
        view, self._view = self._view, None
        if not (self.errand or self.known.effect or any(map(self._away, self.jobs))):
            self.clearing = None
        if not self.known.effect and (job := self._first_in_line()):
            if view:
                self._send_next(job, view)
            elif self._held_back:
                self.wants_look = True
            self._held_back = False
        elif self.errand and view and not (self.known.effect or self.jobs or self.switch.promised()):
            self._run_errand(self.errand, view)
        now = self.state.now
        if (self.wants_look and not self._awaited) or min(self.next_look(), self._due_for_jobs()) <= now:
            self._look += 1
            self._asked, self._awaited, self.wants_look = now, True, False
            self.outbox.commands.append(Look(self.fabric.name, self._look))

    def _due_for_jobs(self) -> Instant:
        return self._asked + LOOK_EVERY if self.jobs and not self._awaited else FOREVER

    def _first_in_line(self) -> JobState | None:
        """Reservations first, then other promises. Other moves wait while a promise needs the fabric."""
        holds = [(job, self.allocator.tickets[job.spec.name].hold) for job in self.jobs if self._away(job)]
        ranked = [(not h.pledge, not h.firm, h.ready_by, n, job) for n, (job, h) in enumerate(holds) if h]
        if not ranked:
            return None
        outside, unpromised, ready_by, _, job = min(ranked)
        ahead = (h for h in self.switch.promised() if h.phase is Phase.CLAIMED and outside)
        if any(unpromised or each.pledge or each.ready_by < ready_by for each in ahead):
            self._held_back = True
            return None
        return job

    def _send_next(self, job: JobState, view: FabricView) -> None:
        gpu, host = self._away(job)[0]
        attached = self.known.attached
        if host not in view.hosts:
            return  # Nothing could show that the GPU had arrived.
        if attached[gpu] is None and sum(at == host for at in attached.values()) >= self.fabric.slots[host]:
            idle = [card for card in self.switch.cards.values() if card.at == host and card.movable]
            in_the_way = [
                card.name
                for card in idle
                if not card.holder or card.name not in card.holder.gpus.get(host, ())
            ]
            if not in_the_way:
                return
            gpu = min(in_the_way, key=lambda name: self.switch.cards[name].holder is not None)
        self._send_towards(gpu, host, view, job.spec.name)

    def _run_errand(self, errand: Errand, view: FabricView) -> None:
        gpu, host, expires = errand
        if self.state.now < expires and host in view.hosts and not self.why_not_shift(gpu, host):
            self._send_towards(gpu, host, view, "")
        if self.known.effect:
            self.errand = None

    def _send_towards(self, gpu: str, host: str, view: FabricView, job: str) -> None:
        self.clearing = source = self.known.attached[gpu]
        if source:
            report = view.hosts.get(source)
            idle_there = report and not report.crowded and gpu in report.present - report.busy
            if idle_there and not self._why_not_move(gpu, None):
                self.send("detach", gpu, source, job)
        elif not self._why_not_move(gpu, host):
            self.send("attach", gpu, host, job)

    def send(self, kind: EffectKind, gpu: str, host: str, job: str = "") -> e.EffectIntended:
        state, timing = self.state, self.fabric.timing
        deadline = state.now + allowance(timing.attach if kind == "attach" else timing.detach)
        intent = e.EffectIntended(
            state.now,
            state.effects + 1,
            kind,
            self.fabric.name,
            gpu,
            host,
            job,
            state.epoch,
            deadline,
        )
        self.outbox.record_change(intent)
        self.outbox.commands.append(Send(intent))
        return intent
