"""The terms that are in force after an amendment."""

from typing import Final

from msgspec.structs import replace

from tenure.model.contract import Contract
from tenure.model.events import TermsApplied
from tenure.model.pool import Pool

NO_POOL: Final = Pool(hosts=())
NO_CONTRACT: Final = Contract(classes={}, tenants={})
"""What a live stream begins with."""


def amended(pool: Pool, contract: Contract, event: TermsApplied) -> tuple[Pool, Contract]:
    pool, contract = event.pool or pool, event.contract or contract
    if event.hosts:
        pool = replace(pool, hosts=pool.hosts + event.hosts)
    for each in event.reservations:
        tenant = contract.tenants[each.tenant]
        tenant = replace(tenant, reservations=(*tenant.reservations, each))
        contract = replace(contract, tenants={**contract.tenants, tenant.name: tenant})
    return pool, contract
