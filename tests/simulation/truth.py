"""A simulated world that judges the engine by what is really so, never by what the engine believes."""

from random import Random

from msgspec.structs import replace

from tenure.accounting import Accountant
from tenure.engine import messages as m
from tenure.model import events as e
from tenure.model import scenario as s
from tenure.model.refusal import Reason
from tenure.model.time import MINUTE, SECOND, or_forever
from tenure.rehearsal.world import World

NOTICED_WITHIN = 2 * MINUTE
"""A change on the fabric can reach the engine only through a view, which may be slow."""


class JudgedWorld(World):
    """With a `seed`, views also arrive late, and the leader dies before or after it stores a step."""

    def __init__(self, scenario, *, policy="contract", seed=None):
        self.events = []
        self.random = None if seed is None else Random(f"world {seed}")
        self.sent, self.unanswered, self.steps = set(), {}, 0
        super().__init__(scenario, self.events.extend, policy=policy)
        self.ledger = []
        self.calm_from = max(
            (or_forever(f.until) for f in scenario.faults if f.until), default=scenario.start
        )
        for fabric in self.fabrics.values():
            fabric.plug = self._watch(fabric, fabric.plug)

    def _unlucky(self, chance):
        return self.random and self.agenda.now < self.calm_from and self.random.random() < chance

    def step(self, engine, news):
        self.steps += 1
        assert self.steps < 200_000, "the rehearsal does not end"
        events, commands = engine.step(self.agenda.now, news)
        if self.ledger and self._unlucky(0.03 if commands else 0.002):
            if self.random.random() < 0.5:
                self.deliver(events, commands[: sum(self.random.random() < 0.5 for _ in commands)])
            else:
                self.agenda.news[:0] = news
            self.engine = self.new_engine()
        else:
            self.deliver(events, commands)

    def obey(self, command):
        if isinstance(command, m.Look) and self._unlucky(0.1):
            view = self.fabrics[command.fabric].view(command.look)
            delay = self.random.choice([1, 20, 45]) * SECOND
            self.agenda.at(self.agenda.now + delay, lambda: self.agenda.news.append(view))
            return
        if isinstance(command, m.Place):
            self._judge_placement(command.grant)
        elif isinstance(command, m.Send):
            self._judge_call(command.effect)
        super().obey(command)

    def _judge_placement(self, grant):
        granted = [gpu for names in grant.gpus.values() for gpu in names]
        assert len(set(granted)) == len(granted), f"{grant.job} was granted a GPU twice"
        assert not set(granted) & self.hosts.busy(), f"a GPU granted to {grant.job} has two owners"
        assert not any(self._closed(host) for host in grant.gpus), f"{grant.job} was placed while closed"
        for host in grant.gpus:
            if total := self.site.hosts[host].millicpus:
                jobs = [each.grant for each in self.hosts.processes.values()] + [grant]
                specs = {each.job.name: each.job for each in self.scenario.jobs}
                assert sum(specs[each.job].millicpus for each in jobs if host in each.gpus) <= total

    def _judge_call(self, effect):
        assert effect.effect not in self.sent, f"effect {effect.effect} was sent twice"
        assert effect in self.events, f"effect {effect.effect} was sent before it was stored"
        self.sent.add(effect.effect)
        fabric = self.fabrics[effect.fabric]
        assert not self._closed(effect.host), f"effect {effect.effect} was sent while closed"
        closing = self._holding((s.ForeignEdit, s.ObserverBlind, s.VersionChanged), NOTICED_WITHIN)
        assert not closing, "sent while closed"
        qualified = {(host, each.model) for each in fabric.fabric.configurations for host in each.hosts}
        assert (effect.host, next(g.model for g in fabric.fabric.gpus if g.name == effect.gpu)) in qualified
        if last := self.unanswered.get(effect.fabric):
            earlier, fence = last
            after = earlier.host if earlier.kind == "attach" else None
            moved = any(isinstance(each, s.GpuMoved) for each in self.scenario.faults)
            landed = fabric.plugged[earlier.gpu] == after
            assert landed or moved or fence != fabric.fence, f"effect {earlier.effect} may still land"
        lost = next(
            (f for f in self.call_faults if f.effect == effect.kind and f.at <= effect.at < f.until), None
        )
        self.unanswered[effect.fabric] = (effect, fabric.fence) if isinstance(lost, s.ReplyLost) else None

    def _watch(self, fabric, plug):
        def watched(gpu, host):
            outsider = any(
                isinstance(f, s.GpuMoved) and (f.gpu, f.at) == (gpu, self.agenda.now)
                for f in self.scenario.faults
            )
            assert outsider or gpu not in self.hosts.busy(), f"{gpu} was detached under a live process"
            plug(gpu, host)

        return watched

    def _holding(self, kinds, for_at_least=0):
        now = self.agenda.now
        return [
            f
            for f in self.scenario.faults
            if isinstance(f, kinds) and f.at + for_at_least <= now < or_forever(f.until)
        ]

    def _closed(self, host):
        scopes = {each.name: each.hosts for each in self.scenario.pool.prerequisites}
        return self._holding(s.LedgerDown) or any(
            host in scopes[f.name] for f in self._holding(s.PrerequisiteLost)
        )

    def statement(self):
        accountant = Accountant(self.scenario.pool, self.scenario.contract)
        for event in self.events:
            accountant.record(event)
        return accountant.statement()


def run(scenario, **options):
    world = JudgedWorld(scenario, **options)
    world.close()
    assert not world.hosts.processes, "a process outlived the rehearsal"
    return world


def judge_convergence(world):
    """Once faults have ended and all else is done, a job waits only for an unknown that it names.

    The exception is a job that the contract itself keeps out: it would wait in an idle, healthy pool too,
    or it may not borrow from reservations that never close.
    """
    end, state = world.events[-1].at, world.clerk.state
    assert all(each.effect.unknown for each in state.fabrics.values() if each.effect)
    waiting = {each.job: each.refusal for each in world.events if isinstance(each, e.JobWaiting)}
    in_doubt = any(each.quarantined for each in state.fabrics.values())
    pledged_for_ever = any(each.closes is None for each in world.scenario.contract.reservations)
    for name, job in state.jobs.items():
        reason = waiting[name].reason
        # One that is behind another in line names that job, which is judged in its turn.
        excused = (
            (reason is Reason.UNKNOWN_EFFECT and in_doubt)
            or (reason is Reason.UNSAFE_LOAN and pledged_for_ever)
            or (reason is Reason.BEHIND_IN_LINE and any(other in waiting[name].found for other in state.jobs))
        )
        if not excused:
            assert not _starts_alone(world, job.spec, end), f"{name} waits for {waiting[name]}"


def _starts_alone(world, job, at):
    """GPUs stay where they ended up: one that somebody took from an unqualified host cannot go back."""
    fabrics = tuple(
        replace(
            each.fabric, gpus=tuple(replace(gpu, attached=each.plugged[gpu.name]) for gpu in each.fabric.gpus)
        )
        for each in world.fabrics.values()
    )
    scenario = replace(world.scenario, pool=replace(world.scenario.pool, fabrics=fabrics))
    events, submission = [], s.Submission(at, job, s.Application(runtime=0))
    World(replace(scenario, jobs=(submission,), faults=(), actions=()), events.extend).close()
    return any(isinstance(each, e.RunStarted) for each in events)
