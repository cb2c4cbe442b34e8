"""Promise 2: which hosts may be used, and whether a placement is valid."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from tenure.model.contract import Contract, DataClass, Reservation
from tenure.model.device import device_of, split
from tenure.model.job import Job
from tenure.model.pool import Fabric, Host, Pool
from tenure.model.refusal import Layer
from tenure.terms.selectors import selects


class Needs(Struct, frozen=True, cache_hash=True):
    """What a job or a reservation asks of its hosts, whatever its size."""

    model: str | None
    slice: str | None
    levels: tuple[str, ...]
    """All hosts must share one domain at each of these levels."""
    networks: tuple[str, ...]
    """A host must be on each; two different ones rule out every host."""
    data: str | None
    labels: tuple[tuple[str, str], ...]
    select: tuple[str, ...] = ()
    tolerates: tuple[str, ...] = ()

    def accepts(self, device: str) -> bool:
        model, profile = split(device)
        return self.model in (None, model) and self.slice == profile


def needs_of(asker: Job | Reservation, contract: Contract, running_as: str | None = None) -> Needs:
    """An overflow run (`running_as` another class) owes the topology of both classes."""
    classes = dict.fromkeys((asker.service_class, running_as or asker.service_class))
    promised = [topology for name in classes if (topology := contract.classes[name].topology)]
    return Needs(
        model=asker.model,
        slice=asker.slice,
        levels=tuple(sorted({each.within for each in promised} - {"any"})),
        networks=tuple(sorted({each.network for each in promised if each.network})),
        data=asker.data,
        labels=tuple(sorted(asker.require.items())) if asker.require else (),
        select=asker.select if isinstance(asker, Job) else (),
        tolerates=asker.tolerates if isinstance(asker, Job) else (),
    )


def data_rules(needs: Needs, contract: Contract) -> DataClass:
    return contract.data[needs.data] if needs.data else _ANY_DATA


_ANY_DATA = DataClass()


class Site:
    """A pool's hosts by name, with the rules that say who may use them."""

    def __init__(self, pool: Pool, contract: Contract) -> None:
        self.pool = pool
        self.contract = contract
        self.hosts = {host.name: host for host in pool.hosts}
        self.fabric_of: dict[str, Fabric] = {host: each for each in pool.fabrics for host in each.slots}

    def devices(self) -> set[str]:
        fixed = (name for host in self.pool.hosts for names in host.devices().values() for name in names)
        return {*fixed, *(gpu.name for fabric in self.pool.fabrics for gpu in fabric.gpus)}

    def models_at(self, host: Host) -> dict[str, int]:
        """The most devices of each kind that the host could hold, were every move qualified."""
        most = {device: len(names) for device, names in host.devices().items()}
        if fabric := self.fabric_of.get(host.name):
            for model in dict.fromkeys(gpu.model for gpu in fabric.gpus):
                pooled = sum(gpu.model == model for gpu in fabric.gpus)
                most[model] = most.get(model, 0) + min(pooled, fabric.slots[host.name])
        return most

    def seats(self, host: Host) -> int:
        """How many GPUs the host's CPUs and memory are shared among."""
        fabric = self.fabric_of.get(host.name)
        return host.gpus + (fabric.slots[host.name] if fabric else 0)

    def objection(self, host: Host, needs: Needs) -> tuple[Layer, str] | None:
        """The first network or scope rule that the host fails. Hardware comes before both."""
        data = data_rules(needs, self.contract)
        for network in needs.networks:
            if host.network != network:
                return Layer.NETWORK, f"not on network {network}"
        for level in needs.levels:
            if host.domain(level) is None:
                return Layer.NETWORK, f"in no {level}"
        if data.networks is not None and host.network not in data.networks:
            return Layer.NETWORK, f"on a network that {needs.data} data may not use"
        fabric = self.fabric_of.get(host.name)
        if fabric and data.fabrics is not None and fabric.name not in data.fabrics:
            return Layer.NETWORK, f"on fabric {fabric.name}, which {needs.data} data may not use"
        for key, value in data.require.items():
            if host.labels.get(key) != value:
                return Layer.SCOPE, f"lacks {key}={value}, which {needs.data} data requires"
        for key, value in needs.labels:
            if host.labels.get(key) != value:
                return Layer.SCOPE, f"lacks {key}={value}"
        for selector in needs.select:
            if not selects(selector, host.labels):
                return Layer.SCOPE, f"does not match {selector}"
        if any(each not in needs.tolerates for each in host.taints):
            return Layer.SCOPE, "has a taint that is not tolerated"
        return None

    def violations(self, needs: Needs, hosts: Iterable[str], model: str | None) -> Iterator[str]:
        """What makes a run on these hosts of the pool invalid. An unknown model is not held against it."""
        placed = [self.hosts[name] for name in hosts]
        if model and not needs.accepts(model):
            yield f"ran on {model}, not {device_of(needs.model or split(model)[0], needs.slice)}"
        for host in placed:
            if objection := self.objection(host, needs):
                yield f"{host.name}: {objection[1]}"
        for level in needs.levels:
            domains = sorted({domain for host in placed if (domain := host.domain(level))})
            if len(domains) > 1:
                yield f"spans more than one {level}: {', '.join(domains)}"


def labels_of(needs: Needs, contract: Contract) -> Mapping[str, str]:
    return {**data_rules(needs, contract).require, **dict(needs.labels)}
