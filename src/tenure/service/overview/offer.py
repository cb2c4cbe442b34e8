"""What a tenant may ask for, as a form needs it."""

from typing import NamedTuple

from tenure.client.wire.overview import Offer, OfferedClass
from tenure.model.contract import Contract
from tenure.model.pool import Pool
from tenure.report.term_sheet import CLAUSES, term_sheet
from tenure.service.leader import Leader
from tenure.service.overview.holdings import Stamp, stamp
from tenure.service.terms import in_force


class Sight(NamedTuple):
    stamp: Stamp
    contract: Contract
    pool: Pool
    data: list[str]


def look(leader: Leader, tenant: str, *, sees_all: bool) -> Sight:
    *_, contract = in_force(leader.records, tenant)
    known = leader.state.site if sees_all else leader.records.account(tenant).accountant
    return Sight(stamp(leader), contract, known.pool, list(known.contract.data))


def draw(sight: Sight, tenant: str) -> Offer:
    contract, pool, own = sight.contract, sight.pool, sight.contract.tenants[tenant]
    classes = [
        OfferedClass(
            name=name,
            price=contract.classes[name].billing.price,
            may_ask=own.classes is None or name in own.classes,
            reserved=any(each.service_class == name for each in own.reservations),
            clauses=clauses,
        )
        for name, clauses in term_sheet(contract, pool.handover, tenant).classes.items()
    ]
    models = {host.model for host in pool.hosts} | {gpu.model for each in pool.fabrics for gpu in each.gpus}
    return Offer(
        **sight.stamp,
        currency=contract.currency,
        classes=classes,
        labels=CLAUSES,
        data=sight.data,
        models=sorted(filter(None, models)),
        slices=sorted({profile for host in pool.hosts for card in host.mig for profile in card}),
    )
