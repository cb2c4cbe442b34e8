"""What may be done right now. A prerequisite that does not hold closes its own scope, and nothing else."""

from collections.abc import Iterable, Iterator
from typing import Final

from msgspec.structs import replace

from tenure.allocator.pooled import Wiring
from tenure.engine.state import State
from tenure.model.events import GrantIssued, PrerequisiteChanged
from tenure.model.job import Job
from tenure.model.pool import Configuration, Fabric, Prerequisite
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import Instant, or_forever

LEDGER: Final = "ledger"
CLUSTER: Final = "kubernetes:api"
"""Holds while what is known of a cluster is fresh."""
NO_LEADER: Final = Refusal(Reason.PREREQUISITE, "prerequisites.leader", "a live allocator", "none")


def inventory_of(fabric: str) -> str:
    return f"inventory:{fabric}"


def edits_of(fabric: str) -> str:
    """Holds while nobody else has an edit open. It bears on moves alone."""
    return f"edits:{fabric}"


class Authority:
    def __init__(self, state: State) -> None:
        self.state, self.pool = state, state.site.pool
        built_in = [Prerequisite(name=LEDGER), Prerequisite(name=CLUSTER)]
        built_in += [
            Prerequisite(name=inventory_of(each.name), fabric=each.name) for each in self.pool.fabrics
        ]
        self.scopes = {each.name: each for each in (*built_in, *self.pool.prerequisites)}

    def _lacking(self) -> Iterator[Prerequisite]:
        return (self.scopes[name] for name in self.state.lacking if name in self.scopes)

    def cut_off(self) -> set[str]:
        """Hosts that take no work, and that no GPU may leave."""
        hosts = set(self.state.down)
        for scope in self._lacking():
            hosts.update(self.state.site.hosts if _is_global(scope) else scope.hosts)
        return hosts

    def closed_by_the_cluster(self) -> set[str]:
        return {host for host, limit in self.state.limits.items() if limit.closed}

    def closed_data(self) -> set[str]:
        return {scope.data for scope in self._lacking() if scope.data}

    def over(self, job: Job, gpus: dict[str, tuple[str, ...]]) -> PrerequisiteChanged | None:
        """The longest-lost prerequisite whose scope takes in a job on these GPUs."""
        fabrics = self.state.fabrics
        for scope in self._lacking():
            pooled = fabrics[scope.fabric].attached if scope.fabric else ()
            if (
                _is_global(scope)
                or (scope.data and scope.data == job.data)
                or any(host in gpus for host in scope.hosts)
                or any(gpu in pooled for names in gpus.values() for gpu in names)
            ):
                return self.state.lacking[scope.name]
        return None

    def objection(self, job: Job, grant: GrantIssued) -> str | None:
        """Why a grant can no longer be acted on."""
        state = self.state
        if grant.epoch != state.epoch:
            return "the leader that issued it is gone"
        if grant.expires < state.now:
            return "it expired"
        if lost := self.over(job, grant.gpus):
            return f"prerequisite {lost.name} does not hold"
        for host, names in grant.gpus.items():
            if host in state.down or host in state.excluded:
                return f"{host} is {'down' if host in state.down else 'excluded'}"
            if failed := [name for name in names if name in state.failed]:
                return f"{failed[0]} failed"
        return None

    def blocker(self, job: Job, hosts: list[str], otherwise: Refusal) -> Refusal:
        """Names any unknown effect, quarantine, prerequisite or outage that keeps a job from these hosts."""
        state = self.state
        fabrics = {fabric.name: None for host in hosts if (fabric := state.site.fabric_of.get(host))}
        for name in fabrics:
            known, clause = state.fabrics[name], f"fabrics.{name}"
            if known.effect and known.effect.unknown:
                intent = known.effect.intent
                found = (
                    f"the {intent.kind} of {intent.gpu} at {intent.host} (effect {intent.effect}) is unknown"
                )
                return Refusal(
                    Reason.UNKNOWN_EFFECT, clause, "both views to show it applied, or a resolution", found
                )
            for gpu, reason in known.quarantined.items():
                return Refusal(
                    Reason.UNKNOWN_EFFECT, clause, "a resolution", f"{gpu} is quarantined: {reason}"
                )
        pooled = tuple(gpu for name in fabrics for gpu in state.fabrics[name].attached)
        # A GPU is also out of reach where the host that it is attached to is closed.
        sources = [host for name in fabrics for host in state.fabrics[name].attached.values() if host]
        edits = (state.lacking[edits_of(name)] for name in fabrics if edits_of(name) in state.lacking)
        if lost := self.over(job, dict.fromkeys([*hosts, *sources], pooled)) or next(edits, None):
            return Refusal(
                Reason.PREREQUISITE,
                f"prerequisites.{lost.name}",
                f"{lost.name} holding",
                f"{lost.name} {lost.standing}",
            )
        for lost_hosts, why in (
            (set(state.excluded), "excluded until an operator clears it"),
            (state.down, "down"),
            (self.closed_by_the_cluster() - state.down, "closed by the cluster"),
        ):
            if out := [host for host in hosts if host in lost_hosts]:
                more = f", as are {len(out) - 1} more" if out[1:] else ""
                otherwise = replace(otherwise, found=f"{otherwise.found}; {out[0]} is {why}{more}")
        return otherwise

    def wirings(self) -> dict[str, Wiring]:
        return {fabric.name: self.wiring(fabric) for fabric in self.pool.fabrics}

    def wirings_as_built(self) -> dict[str, Wiring]:
        """As if nothing were amiss. A layout lasts, so it must not be shaped by a fault that may soon end."""
        return {
            each.name: Wiring(
                dict(self.state.fabrics[each.name].attached), self._qualified(each.configurations)
            )
            for each in self.pool.fabrics
        }

    def _qualified(self, configurations: Iterable[Configuration]) -> dict[tuple[str, str], Instant]:
        lasting = sorted((or_forever(c.until), c.model, c.hosts) for c in configurations if c.qualified)
        return {
            (host, model): until
            for until, model, hosts in lasting
            if until > self.state.now
            for host in hosts
        }

    def wiring(self, fabric: Fabric) -> Wiring:
        state = self.state
        known = state.fabrics[fabric.name]
        unusable = {
            gpu
            for gpu in known.attached
            if gpu in known.quarantined or gpu in state.failed or gpu == known.qualifying
        }
        if any(scope.fabric == fabric.name for scope in self._lacking()):
            unusable = set(known.attached)
        return Wiring(
            attached=dict(known.attached),
            qualified=self._qualified(self.current(fabric)),
            unusable=frozenset(unusable),
            in_flight=known.effect.intent.gpu if known.effect else None,
            frozen=bool(known.effect and known.effect.unknown) or edits_of(fabric.name) in state.lacking,
        )

    def current(self, fabric: Fabric) -> list[Configuration]:
        """Those that are qualified, and have not lapsed."""
        lasting = (c for c in fabric.configurations if c.qualified and or_forever(c.until) > self.state.now)
        return [each for each in lasting if self._same_versions(fabric, each)]

    def _same_versions(self, fabric: Fabric, configuration: Configuration) -> bool:
        """One that names no versions was qualified with those that the fabric first reported."""
        known = self.state.fabrics[fabric.name]
        seen = known.versions or {}
        if not configuration.versions:
            return seen == known.first_versions
        return all(seen.get(part, pinned) == pinned for part, pinned in configuration.versions.items())

    def expiries(self) -> Iterable[int]:
        return {each.until for fabric in self.pool.fabrics for each in fabric.configurations if each.until}


def _is_global(scope: Prerequisite) -> bool:
    return not (scope.hosts or scope.fabric or scope.data)
