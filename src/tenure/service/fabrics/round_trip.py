"""An idle GPU goes there and back, by the same effects and rules as any move, and a record is made of it."""

from typing import TYPE_CHECKING, Final

from msgspec.structs import replace

from tenure.client import wire
from tenure.engine.messages import HostView
from tenure.engine.mover import allowance
from tenure.model import events as e
from tenure.model.pool import Configuration, Evidence, Timing
from tenure.model.scenario import EffectKind
from tenure.model.time import SECOND, Duration, wall_clock
from tenure.service.amendments import examine
from tenure.service.calls import RejectedError
from tenure.service.fabrics.fabrics import Fabrics
from tenure.service.fabrics.facts import Facts, host_view
from tenure.service.fabrics.fitness import by_serial, check_open, not_now

if TYPE_CHECKING:
    from tenure.service.leader import Leader

_POLL_S: Final = 0.05


class RoundTrip:
    def __init__(self, fabrics: Fabrics, began: e.QualificationBegan, valid_for: Duration) -> None:
        self._fabrics, self._term, self._link = fabrics, fabrics.term, fabrics.links[began.fabric]
        self._began, self._valid_for, self._uuid = began, valid_for, began.uuid
        self._took: dict[str, Duration] = dict.fromkeys(("detach", "attach", "ready"), 0)

    def _facts(self) -> Facts:
        return self._term.ask(lambda leader: Facts.of(leader, self._began.fabric))

    def run(self) -> None:
        first, second = self._began.hosts
        self._link.showed_staged = []
        self._versions = self._facts().known.versions or {}
        try:
            if self._facts().known.attached[self._began.gpu] is None:
                self._first_attach(first)
            for source, target in ((first, second), (second, first)):
                self._move("detach", source)
                self._move("attach", target)
                self._await_readiness(target)
            self._term.ask(self._write_the_record)
        except RejectedError as error:
            failure = "; ".join(error.causes)
            self._term.ask(
                lambda leader: leader.record(
                    e.QualificationEnded(leader.state.now, self._began.fabric, failure)
                )
            )

    def _first_attach(self, host: str) -> None:
        """A card that is not enrolled is the one, if only one, that its host did not have before."""
        report = self._fabrics.agents.fresh([host], 5).get(host)
        if not report or report.gpus is None:
            raise not_now(f"the agent of {host} does not report its GPUs")
        before = {each.uuid for each in report.gpus} | set(self._facts().uuids.values())

        def stranger(at: str, cards: list[wire.GpuReport]) -> dict[str, str]:
            new = [each.uuid for each in cards if each.uuid not in before]
            if at == host and len(new) == 1 and not self._began.uuid:
                self._uuid = new[0]
                return {self._began.gpu: new[0]}
            return {}

        self._link.stranger = stranger
        try:
            self._move("attach", host)
            self._term.ask(
                lambda leader: leader.record(replace(self._began, at=leader.state.now, uuid=self._uuid))
            )
        finally:
            self._link.stranger = lambda *_: {}
        self._await_readiness(host)

    def _move(self, kind: EffectKind, host: str) -> None:
        name, gpu = self._began.fabric, self._began.gpu

        def send(leader: "Leader") -> e.EffectIntended | None:
            check_open(leader, name, gpu, (host,))
            if effect := leader.state.fabrics[name].effect:
                if effect.unknown:
                    raise not_now(f"an effect on {name} is unknown")
                return None
            intent = leader.engine.runs.movers[name].send(kind, gpu, host)
            leader.step([])
            return intent

        while True:
            with self._link.writing:  # No probe is under way.
                if intent := self._term.ask(send):
                    break
            self._term.pause(_POLL_S)
        while (known := self._facts().known).effect and known.effect.intent == intent:
            if wall_clock() > intent.deadline:
                raise not_now(f"the {kind} of {gpu} at {host} is unknown. See `tenure effects`")
            self._term.pause(_POLL_S)
        if known.attached[gpu] != (host if kind == "attach" else None):
            raise not_now(
                f"the {kind} of {gpu} at {host} was not applied: {known.refusal or 'it was fenced'}"
            )
        self._took[kind] = max(self._took[kind], wall_clock() - intent.at)

    def _await_readiness(self, host: str) -> None:
        facts, since, gpu = self._facts(), wall_clock(), self._began.gpu
        while True:
            report = self._fabrics.agents.fresh([host], 5).get(host)
            view = host_view((report and report.gpus) or [], facts.uuids)
            if gpu in view.ready - view.busy and self._is_offered(host, view, facts):
                break
            if wall_clock() > since + allowance(facts.fabric.timing.ready):
                raise not_now(f"{host} did not show {gpu} ready and idle in time")
            self._term.pause(0.25)
        self._took["ready"] = max(self._took["ready"], wall_clock() - since)

    def _is_offered(self, host: str, view: HostView, facts: Facts) -> bool:
        """A node can take much longer to offer a card than its host to see it."""

        def offered(leader: "Leader") -> HostView:
            return leader.cluster.moves.offered(host, view, facts.uuids) if leader.cluster else view

        return self._began.gpu in self._term.ask(offered).ready

    def _write_the_record(self, leader: "Leader") -> None:
        state, began, facts = leader.state, self._began, Facts.of(leader, self._began.fabric)
        fabric, model = facts.fabric, next(each.model for each in facts.fabric.gpus if each.name == began.gpu)
        if changed := [
            part for part, v in self._versions.items() if (facts.known.versions or {}).get(part) != v
        ]:
            raise not_now(f"the version of {changed[0]} changed on the way")
        others_hosts = tuple(f"{host}/" for host in fabric.slots if host not in began.hosts)
        record = Configuration(
            hosts=began.hosts,
            model=model,
            evidence=Evidence.QUALIFIED,
            until=(state.now + self._valid_for) // SECOND * SECOND,
            versions={
                part: v
                for part, v in (facts.known.versions or {}).items()
                if not part.startswith(others_hosts)
            },
            tested=state.now // SECOND * SECOND,
            emulated=self._fabrics.emulated,
            shows_staged=any(self._link.showed_staged),
        )
        kept = [
            each
            for each in fabric.configurations
            if (set(each.hosts), each.model) != (set(began.hosts), model)
        ]
        # Times are the fabric's, so those of another qualified configuration stand unless these are longer.
        floor = fabric.timing if any(each.qualified for each in kept) else Timing(detach=0, attach=0, ready=0)
        timing = Timing(
            **{
                step: max(getattr(floor, step), (took // SECOND + 1) * SECOND)
                for step, took in self._took.items()
            }
        )
        gpus = tuple(
            replace(
                each,
                uuid=self._uuid
                if each.name == began.gpu
                else each.uuid or by_serial(self._fabrics, facts, each.name),
            )
            for each in fabric.gpus
        )
        fabric = replace(fabric, gpus=gpus, timing=timing, configurations=(*kept, record))
        pool = state.site.pool
        pool = replace(
            pool, fabrics=tuple(fabric if each.name == fabric.name else each for each in pool.fabrics)
        )
        event = e.TermsApplied(state.now, began.by, pool)
        leader.settle_grants()
        if errors := examine(leader.engine, state, event, qualifies=True)[0]:
            raise not_now(
                f"the GPU went there and back, but the record cannot be applied: {errors[0].message}"
            )
        leader.amend(event)
        leader.record(e.QualificationEnded(state.now, began.fabric))
