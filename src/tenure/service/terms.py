"""Showing the terms in force, and applying new ones."""

from collections.abc import Iterable

from msgspec.structs import asdict, replace

from tenure.client import wire
from tenure.formats.spelling import listed
from tenure.formats.writing import contract_yaml, flat_terms, pool_yaml
from tenure.model import events as e
from tenure.model.answers import Finding
from tenure.model.contract import Contract, Reservation
from tenure.model.pool import Pool
from tenure.model.time import Instant, or_forever, to_datetime
from tenure.service.calls import RejectedError
from tenure.service.leader import Leader
from tenure.service.names import short
from tenure.service.opening import unrunnable
from tenure.service.records import Records
from tenure.service.sold import merged, too_late


def in_force(records: Records, tenant: str | None) -> tuple[int | None, Instant, Pool | None, Contract]:
    """A tenant is shown itself, the classes that it may use or has reserved, and the data that it used."""
    state = records.state
    contract, opened = state.site.contract, state.opened or 0
    if tenant is None:
        return state.revision, opened, state.site.pool, contract
    own = contract.tenants[records.account(tenant).name]
    names = set(contract.classes if own.classes is None else own.classes)
    names |= {each.service_class for each in own.reservations}
    names |= {overflow for name in names if (overflow := contract.classes[name].sharing.overflow)}
    classes = {name: terms for name, terms in contract.classes.items() if name in names}
    return (
        None,
        opened,
        None,
        replace(
            contract,
            classes=classes,
            data=records.account(tenant).accountant.contract.data,
            tenants={tenant: own},
        ),
    )


def as_text(revision: int | None, opened: Instant, pool: Pool | None, contract: Contract) -> wire.Terms:
    """It can be applied again as it is, so it leaves out the reservations that no file could state."""
    tenants = {
        name: replace(
            each,
            reservations=tuple(
                own
                for own in each.reservations
                if own.opens != own.closes and (each.classes is None or own.service_class in each.classes)
            ),
        )
        for name, each in contract.tenants.items()
    }
    return wire.Terms(
        revision=revision,
        start=to_datetime(opened),
        pool=pool_yaml(pool) if pool else None,
        contract=contract_yaml(replace(contract, tenants=tenants)),
    )


def apply(leader: Leader, by: str, asked: wire.Amendment, pool: Pool, contract: Contract) -> wire.Plan:
    state, old = leader.state, leader.state.site
    if asked.revision not in (None, state.revision):
        raise RejectedError(
            "conflict", "stale_revision", f"the terms have changed: this is revision {state.revision}"
        )
    if not asked.dry_run:
        leader.settle_grants()
    pool = old.pool if asked.pool is None else pool
    past = too_late(old.contract, contract, state.now)
    named = {each.name for each in contract.reservations} | set(asked.agreed)
    contract, errors = merged(
        old.contract, old.contract if asked.contract is None else contract, asked.agreed, state.now
    )
    pool = leader.as_found(pool, contract)
    before, after = flat_terms(old.pool, old.contract), flat_terms(pool, contract)
    changes = [
        wire.Change(path=path, before=before.get(path), after=after.get(path))
        for path in before | after
        if before.get(path) != after.get(path)
    ]
    event = e.TermsApplied(
        state.now,
        by,
        pool if pool != old.pool else None,
        contract if contract != old.contract else None,
        agreed=tuple(asked.agreed),
    )
    errors += [
        Finding("driver", "pool", each) for each in unrunnable(pool, leader.driver, leader.fabrics.drivers)
    ]
    found, warnings = leader.examine(event)
    errors += found
    if kept := [
        r.name for r in contract.reservations if r.name not in named and or_forever(r.closes) > state.now
    ]:
        said = f"Reservations that are left out stay sold: {listed(kept)}. To end one, name it with --agreed."
        warnings = [*warnings, Finding("promised", "tenants", said)]
    if applied := bool(changes) and not errors and not asked.dry_run:
        leader.amend(event)
    return wire.Plan(
        applied=applied,
        revision=state.revision,
        changes=changes,
        errors=_said(errors),
        warnings=_said(warnings + past),
    )


def _said(findings: Iterable[Finding]) -> list[wire.Finding]:
    return [wire.Finding(**asdict(each)) for each in findings]


def reservation_of(own: Reservation) -> wire.Reservation:
    window = {"opens": to_datetime(own.opens), "closes": own.closes and to_datetime(own.closes)}
    return wire.Reservation.model_validate(asdict(own) | window | {"name": short(own.name, own.tenant)})
