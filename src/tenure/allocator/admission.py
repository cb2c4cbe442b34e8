"""Stage `admit`: which hosts a job may use, and whether it could ever run. Hardware, network, then scope."""

from collections import Counter
from collections.abc import Hashable
from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.hardware import Hardware
from tenure.allocator.records import Want, size_of
from tenure.model.job import Job
from tenure.model.refusal import Exclusion, Layer, Reason, Refusal
from tenure.model.time import or_forever
from tenure.terms.amount import BYTE, GPU, MILLICPU, UNLIMITED, count, fits
from tenure.terms.eligibility import Needs, needs_of
from tenure.terms.notice import may_borrow

_REMEMBERED: Final = 50_000
"""Kinds of job. Where every job has a limit of its own, nearly each is a new kind."""

Screening = tuple[Exclusion, ...]


class Admission:
    def __init__(self, hardware: Hardware, *, lends: bool, counts_only: bool) -> None:
        self.hardware, self.capacity, self.site = hardware, hardware.capacity, hardware.capacity.site
        classes = self.site.contract.classes
        lenders = [classes[name] for name in {each.service_class for each in self.site.contract.reservations}]
        self._borrowers = {
            name
            for name, terms in classes.items()
            if counts_only
            or (lends and any(may_borrow(terms, each, self.capacity.handover) for each in lenders))
        }
        self._lends = lends
        self._wants: dict[Hashable, Want] = {}
        self._screenings: dict[tuple[Needs, int], Screening] = {}
        self._screened: dict[Want, Screening] = {}
        self._fits: dict[Hashable, bool] = {}

    def forget(self) -> None:
        """Call when a qualification begins or lapses."""
        self._screenings.clear()
        self._screened.clear()
        self._fits.clear()

    def want(self, job: Job) -> Want:
        labels = tuple(job.require.items()) if job.require else None
        hardware = (job.workers, job.model, job.slice, job.millicpus, job.memory_bytes)
        key = (
            job.service_class,
            job.limit,
            job.priority,
            job.data,
            labels,
            job.select,
            job.tolerates,
            hardware,
        )
        if not (want := self._wants.get(key)):
            if len(self._wants) >= _REMEMBERED:
                self._wants.clear()
                self._fits.clear()
                self._screened.clear()
            want = self._wants[key] = self._want(job, job.service_class)
            if overflow := want.terms.sharing.overflow:
                want.overflow = self._want(job, overflow)
        return want

    def _want(self, job: Job, running_as: str) -> Want:
        terms, needs = self.site.contract.classes[running_as], needs_of(job, self.site.contract, running_as)
        hosts = self.capacity.eligible(needs)
        # A run with a limit can also borrow by ending in time.
        ends_in_time = self._lends and terms.sharing.borrow and job.limit is not None
        workers = tuple(sorted(job.workers, reverse=True))
        each = job.millicpus * MILLICPU + job.memory_bytes * BYTE
        return Want(
            shape=(running_as, needs, workers, each),
            terms=terms,
            needs=needs,
            workers=workers,
            gpus=job.gpus,
            each=each,
            limit=or_forever(job.limit),
            rank=(terms.priority, job.priority),
            hosts=hosts,
            size=job.gpus * max(map(size_of, hosts), default=0),
            may_borrow=running_as in self._borrowers or ends_in_time,
        )

    def screen(self, want: Want) -> Screening:
        if want not in self._screened:
            self._screened[want] = self._screen(want.needs, want.workers[-1])
        return self._screened[want]

    def _screen(self, needs: Needs, gpus: int) -> Screening:
        key = (needs, gpus)
        if key not in self._screenings:
            excluded: dict[tuple[Layer, str], list[str]] = {}
            for bin in self.capacity.bins:
                lacks = self._lacks(bin, *key)
                objection = (
                    (Layer.HARDWARE, lacks) if lacks else bin.host and self.site.objection(bin.host, key[0])
                )
                if objection:
                    excluded.setdefault(objection, []).append(bin.name)
            self._screenings[key] = tuple(Exclusion(*why, tuple(hosts)) for why, hosts in excluded.items())
        return self._screenings[key]

    def _lacks(self, bin: Bin, needs: Needs, gpus: int) -> str | None:
        devices = [each for each in bin.units if needs.accepts(each)]
        if not devices:
            return f"has no {' '.join(filter(None, (needs.model, needs.slice))) or 'whole GPU'}"
        if any(sum(self._offer(bin, each)) >= gpus for each in devices):
            return None
        if bin.host and any(self.site.models_at(bin.host)[each] >= gpus for each in devices):
            return "has no qualified configuration to bring it enough GPUs"
        return f"cannot hold {gpus} GPUs"

    def _offer(self, bin: Bin, device: str) -> tuple[int, int]:
        """The most fixed GPUs and the most pooled ones that a host could have, were nothing down."""
        fixed = len(bin.host.devices().get(device, ())) if bin.host else 0
        if not (switch := self.hardware.switch_of.get(bin)):
            return fixed, 0
        cards = [card for card in switch.cards.values() if card.model == device]
        qualified = switch.wiring.qualified
        if (bin.name, device) not in qualified:
            return fixed + sum(card.at == bin.name for card in cards), 0
        movable = sum(card.at is None or (card.at, device) in qualified for card in cards)
        return fixed, min(movable, switch.fabric.slots[bin.name])

    def objection(self, job: Job, want: Want, *, covered: bool) -> Refusal | None:
        """Why no amount of waiting could start the job."""
        allowed = self.site.contract.tenants[job.tenant].classes
        if allowed is not None and job.service_class not in allowed:
            clause = f"tenants.{job.tenant}.classes"
            return Refusal(Reason.CLASS_NOT_ALLOWED, clause, job.service_class, ", ".join(allowed) or "none")
        if self._could_fit(want):
            return None
        screening, clause = self.screen(want), f"classes.{want.terms.name}.topology"
        if sum(len(each.hosts) for each in screening) == len(self.capacity.bins):
            # The screening names the hosts. This names none, so that a tenant may be told it.
            found = (
                "that each fails one: " + "; ".join(each.reason for each in screening)
                if screening
                else "no hosts"
            )
            return Refusal(Reason.NO_ELIGIBLE_HOST, clause, "a host that passes every rule", found)
        if covered:
            return None
        return Refusal(Reason.NEVER_FITS, clause, describe(want), "no such room, even in an empty pool")

    def _could_fit(self, want: Want) -> bool:
        if (known := self._fits.get(want.shape)) is None:
            known = self._fits[want.shape] = any(
                self._fits_among(want, device, hosts & domain)
                for device, hosts in want.hosts.items()
                for domain in self.capacity.domains(want.needs.levels, hosts)
            )
        return known

    def _fits_among(self, want: Want, device: str, hosts: int) -> bool:
        workers, drawn = Counter(want.workers), dict[object, int]()
        for bin in self.capacity.members(hosts):
            fixed, pooled = self._offer(bin, device)
            switch = self.hardware.switch_of.get(bin)
            if switch:
                cards = sum(card.model == device for card in switch.cards.values())
                pooled = min(pooled, cards - drawn.get(switch, 0))
            stated = (bin.host.millicpus, bin.host.memory_bytes) if bin.host else (0, 0)
            millicpus, memory = (UNLIMITED if each is None else each for each in stated)
            room = fixed + pooled + millicpus * MILLICPU + memory * BYTE
            for gpus in workers:
                while workers[gpus] and fits(gpus + want.each, room):
                    room -= gpus + want.each
                    workers[gpus] -= 1
            drawn[switch] = drawn.get(switch, 0) + max(0, pooled - count(room, GPU))
            if not workers.total():
                return True
        return False


def describe(want: Want) -> str:
    """Such as `2 x 8 GPUs in one rack`."""
    workers = want.workers
    device = f"{want.needs.slice} slice" if want.needs.slice else "GPU"
    if len(workers) == 1:
        return f"{workers[0]} {device}s on one host" if workers[0] > 1 else f"1 {device}"
    sizes = " + ".join(map(str, workers)) if workers[0] != workers[-1] else f"{len(workers)} x {workers[0]}"
    domain = f" in one {' and one '.join(want.needs.levels)}" if want.needs.levels else ""
    return f"{sizes} {device}s{domain}"
