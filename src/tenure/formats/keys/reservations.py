"""The keys of a reservation."""

from typing import Final

from tenure.formats.hostlist import MAX_HOSTS
from tenure.formats.keys.common import (
    INSTANT,
    LABELS,
    MAX_HOST_GPUS,
    NAME,
    PROFILE,
    SEGMENT,
    names_a,
    settle_window,
    whole,
)
from tenure.formats.shapes import Fields, Key, Record
from tenure.formats.spelling import quoted
from tenure.model.contract import Reservation


def _reservation(fields: Fields) -> Fields:
    settle_window(fields)
    return fields


RESERVATION: Final = Record(
    "a reservation",
    _reservation,
    {
        "name": Key(NAME, "Unique in the contract. Default: TENANT-1, TENANT-2 and so on."),
        "class": Key(
            names_a("class"), "The class whose promises it carries.", required=True, field="service_class"
        ),
        "blocks": Key(whole(1, 10 * MAX_HOSTS), "How many blocks. Default: 1."),
        "gpus": Key(whole(1, MAX_HOST_GPUS), "The GPUs of each block, all on one host.", required=True),
        "model": Key(SEGMENT, "The GPU model. Default: any one model."),
        "slice": Key(PROFILE, "A MIG profile; gpus then counts slices."),
        "data": Key(names_a("data class"), "The data class that its hosts must be fit for."),
        "require": Key(LABELS, "The labels that its hosts must have."),
        "from": Key(INSTANT, "When its window opens. Default: the start.", field="opens"),
        "until": Key(INSTANT, "When its window closes. Default: never.", field="closes"),
    },
)


def reservations_of(tenant: str, terms: Fields) -> tuple[Reservation, ...]:
    """Finishes a tenant's reservations, whose default names depend on the tenant's."""
    reservations = []
    for number, fields in enumerate(terms.get("reservations", ()), 1):
        reservation = Reservation(**{"name": f"{tenant}-{number}", "tenant": tenant, "blocks": 1, **fields})
        name = reservation.service_class
        if name not in terms.get("classes", (name,)):
            cause = f"tenant {quoted(tenant)} reserves class {quoted(name)}, which it may not use"
            fields.report("class", cause, "Add it to the tenant's `classes`.")
        fields.reading.define("reservation", reservation.name, fields.place("name"))
        reservations.append(reservation)
    return tuple(reservations)
