"""The keys of a reservation."""

from typing import Final

from tenure.formats.hostlist import MAX_HOSTS
from tenure.formats.keys.common import (
    LABELS,
    MAX_HOST_GPUS,
    NAME,
    PROFILE,
    SEGMENT,
    names_a,
    whole,
)
from tenure.formats.keys.windows import WINDOW_KEYS, take_windows
from tenure.formats.shapes import Fields, Key, Record
from tenure.formats.spelling import quoted
from tenure.model.contract import Reservation


def _reservation(fields: Fields) -> Fields:
    fields["windows"] = take_windows(fields)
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
        **WINDOW_KEYS,
    },
)


def reservations_of(tenant: str, terms: Fields) -> tuple[Reservation, ...]:
    """Finishes a tenant's reservations, whose default names depend on the tenant's."""
    reservations = []
    for number, fields in enumerate(terms.get("reservations", ()), 1):
        name, windows = fields.pop("name", f"{tenant}-{number}"), fields.pop("windows")
        reserved = fields["service_class"]
        if reserved not in terms.get("classes", (reserved,)):
            cause = f"tenant {quoted(tenant)} reserves class {quoted(reserved)}, which it may not use"
            fields.report("class", cause, "Add it to the tenant's `classes`.")
        fields.setdefault("blocks", 1)
        for suffix, (opens, closes) in windows.items():
            fields.reading.define("reservation", name + suffix, fields.place("name"))
            reservations.append(
                Reservation(name=name + suffix, tenant=tenant, opens=opens, closes=closes, **fields)
            )
    return tuple(reservations)
