"""What a live stream tells one tenant of the terms: each part just before its events first rest on it.

So what a tenant has been told never depends on what it does later, and its stream only ever grows.
"""

from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import fields

from tenure.evidence.tenant_terms import Used, plain_host, tenant_terms
from tenure.model.contract import Contract
from tenure.model.events import JobSubmitted, RunStarted, TermsApplied
from tenure.model.pool import Pool
from tenure.terms.amendment import NO_CONTRACT, NO_POOL
from tenure.terms.eligibility import Site

_fields = cache(fields)
_DISCLOSED = "disclosure"
"""Stands for an author where nothing changed but how much the tenant is shown."""


class Disclosure:
    def __init__(self, tenant: str) -> None:
        self._tenant, self._used = tenant, Used()

    def amended(self, old: Site, new: Site, event: TermsApplied) -> TermsApplied | None:
        if not (tenant := new.contract.tenants.get(self._tenant)):
            return None
        before = self._part(old)
        self._used.add_tenant(tenant)
        agreed = tuple(each.name for each in tenant.reservations if each.name in event.agreed)
        return _difference(TermsApplied(event.at, event.by, agreed=agreed), before, self._part(new))

    def before(self, site: Site, event: JobSubmitted | RunStarted) -> TermsApplied | None:
        used, told = self._used, TermsApplied(event.at, _DISCLOSED)
        if used.covers(event):
            return None
        if isinstance(event, RunStarted) and event.service_class in used.classes and not site.fabric_of:
            hosts = [site.hosts[name] for name in event.hosts if name not in used.hosts]
            used.add(event)
            labels = used.labels_tested(site.contract)
            return TermsApplied(event.at, _DISCLOSED, hosts=tuple(plain_host(h, labels) for h in hosts))
        before = self._part(site)
        used.add(event)
        return _difference(told, before, self._part(site))

    def _part(self, site: Site) -> tuple[Pool, Contract]:
        tenant = site.contract.tenants.get(self._tenant)
        return tenant_terms(site, tenant, self._used) if tenant else (NO_POOL, NO_CONTRACT)


def _difference(
    event: TermsApplied, before: tuple[Pool, Contract], after: tuple[Pool, Contract]
) -> TermsApplied | None:
    if before == after:
        return None
    pool, contract = after[0] if after[0] != before[0] else None, after[1] if after[1] != before[1] else None
    return TermsApplied(event.at, event.by, _settled(pool), _settled(contract), agreed=event.agreed)


def _settled(value: Any) -> Any:
    """msgspec leaves out a default only if it is that very object, so equal terms could differ in bytes."""
    if isinstance(value, Struct):
        own = ((each, getattr(value, each.name)) for each in _fields(type(value)))
        return type(value)(**{each.name: _settled(has) for each, has in own if has != each.default})
    if isinstance(value, dict):
        return {key: _settled(each) for key, each in value.items()}
    return tuple(map(_settled, value)) if isinstance(value, tuple) else value
