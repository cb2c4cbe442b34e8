"""All that a leader does for a cluster, beyond running the jobs that it has granted."""

import time
from typing import TYPE_CHECKING, Final

from tenure.drivers.kubernetes import matching
from tenure.drivers.kubernetes.driver import KubernetesDriver
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.run import Run
from tenure.engine import messages as m
from tenure.engine.authority import CLUSTER
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.service.cluster.following import Following
from tenure.service.cluster.intake import Intake
from tenure.service.cluster.limits import Limits
from tenure.service.cluster.moves import LEAVING, Moves
from tenure.service.cluster.rollouts import Rollouts
from tenure.service.cluster.voice import Voice

if TYPE_CHECKING:
    from tenure.service.leader import Leader

STALE_AFTER_S = 15.0
"""How long the cluster may go unheard before nothing more is started in it."""

ISOLATION: Final = "network-isolation"
_CHANGED: Final = "its node has changed, and the pool follows once no job is there"
_RUNS_EVERY_S: Final = 1.0


class Governor:
    def __init__(self, leader: "Leader", driver: KubernetesDriver) -> None:
        self._leader, self.driver, cluster = leader, driver, driver.cluster
        self._view, self._voice = cluster.view, Voice(leader, cluster)
        self.following = Following(leader, cluster)
        self.intake = Intake(leader, driver, self.following, self._voice)
        self._limits, self.moves = Limits(leader, driver), Moves(leader, cluster)
        self._rollouts = Rollouts(leader, cluster)
        self._stirred: set[str] = set()
        """Hosts whose pods have changed."""
        self._revision, self._looked_at_runs = -1, 0.0
        self._exposed: dict[str, int] = {}
        """Since when each run that must be isolated has not been."""
        self._view.pods.listeners.append(self._pod_changed)
        self._view.claims.listeners.append(lambda *_: self._stirred.update(leader.state.site.fabric_of))
        leader.guards.append(self._heard)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for pod in filter(None, (old, new)):
            if pod.host and (pod.host in self._leader.state.site.fabric_of or not self.driver.governs(pod)):
                self._stirred.add(pod.host)

    def _heard(self, leader: "Leader", events: list[e.Event]) -> None:
        for event in events:
            self.intake.heard(event)
            if isinstance(event, e.HostLimited):
                (self.driver.cluster.closed.add if event.closed else self.driver.cluster.closed.discard)(
                    event.host
                )
            elif isinstance(event, e.StopOrdered) and (run := self.driver.runs.get(event.job)):
                run.stopped_for = event.cause
            elif isinstance(event, e.HostCleared):
                self._limits.trust(event.host)
                self._stirred.add(event.host)

    def added_to(self, news: list[m.Observation]) -> list[m.Observation]:
        """How the cluster stands. A fabric's views are set against its nodes."""
        standing = e.Standing.UNVERIFIABLE if self._view.behind_for() > STALE_AFTER_S else e.Standing.HOLDS
        news = [self.moves.as_offered(each) if isinstance(each, m.FabricView) else each for each in news]
        return [*news, m.PrerequisiteSeen(CLUSTER, standing), *self._of_hosts()]

    def _of_hosts(self) -> list[m.Observation]:
        state, driver, following = self._leader.state, self.driver, self.following
        for host in driver.vanished:
            self._limits.doubt(host)
        following.look(following.changed | (driver.vacated & following.draining))
        changed = self._stirred | following.changed | driver.vacated | driver.vanished
        if self._revision != state.revision:
            self._revision = state.revision
            driver.cluster.closed = self._leader.engine.authority.closed_by_the_cluster()
            changed |= state.site.hosts.keys() | driver.cluster.down
        fabrics = {fabric.name for host in changed if (fabric := state.site.fabric_of.get(host))}
        news: list[m.Observation] = []
        for name in sorted(changed | self._limits.watched):
            closed = (
                LEAVING
                if name in driver.cluster.leaving
                else _CHANGED
                if name in following.draining
                else None
            )
            if name in state.site.hosts:
                news += [
                    each for each in self._limits.of(state.site.hosts[name], closed) if self._is_news(each)
                ]
            else:
                self._limits.forget(name)
        for each in (self._stirred, following.changed, driver.vacated, driver.vanished):
            each.clear()
        return news + [m.FabricStirred(name) for name in sorted(fabrics)]

    def _is_news(self, seen: m.Observation) -> bool:
        return not isinstance(seen, m.HostSeen) or seen.up == (seen.host in self._leader.state.down)

    def turn(self) -> None:
        """After the engine has caught up."""
        self._stirred |= self.moves.turn()
        self.following.turn()
        self.intake.turn()
        self._voice.turn(self.intake.workloads)
        self._rollouts.turn(self.intake.workloads)
        if time.monotonic() >= self._looked_at_runs + _RUNS_EVERY_S:
            self._looked_at_runs = time.monotonic()
            self._look_at_runs()

    def _look_at_runs(self) -> None:
        leader, exposed = self._leader, {}
        for name, run in list(self.driver.runs.items()):
            if not (job := leader.state.jobs.get(name)) or job.stage is not Stage.RUNNING:
                continue
            if not job.uuids and (uuids := run.uuids or self._cards_of(run)):
                leader.note(e.GpusIdentified(leader.state.now, name, uuids))
            if run.order.isolated and any(
                matching.why_not_isolated(self._view, x) for x in run.pods.values()
            ):
                exposed[name] = self._exposed.get(name, leader.state.now)
                if leader.state.now >= exposed[name] + job.terms.lease:
                    leader.lapse(name, ISOLATION)
        self._exposed = exposed

    def _cards_of(self, run: Run) -> dict[str, tuple[str, ...]] | None:
        """By its claims or its hosts' agents. None until all of them are known."""
        found = {}
        for host, granted in run.order.grant.gpus.items():
            report, by_dra = self._leader.fabrics.agents.latest(host), bool(self._view.claimed)
            if not report and not by_dra:
                return None
            pods = [each for each in run.pods.values() if each.host == host]
            names = {f"{each.metadata.namespace}/{each.metadata.name}" for each in pods}
            reported = [each.uuid for each in (report and report.gpus) or () if each.pod in names]
            found[host] = tuple(sorted(self._limits.cards_claimed_by(pods, host) or reported))
            if len(found[host]) != len(granted):
                return None
        return found
