"""The keys under `contract`."""

import re
from typing import Any, Final

from tenure.formats.document import Node
from tenure.formats.keys.common import (
    DURATION,
    FLAG,
    LABELS,
    MONEY,
    NAME,
    PRIORITY,
    SPAN,
    TEXT,
    defines,
    names_a,
    one_or_more,
    whole,
)
from tenure.formats.keys.pool import BUILT_IN_LEVELS
from tenure.formats.keys.reservations import RESERVATION, reservations_of
from tenure.formats.reading import Reading
from tenure.formats.shapes import Either, Fields, Key, ListOf, MapOf, Record, Scalar, Shape, Then, Words, into
from tenure.formats.spelling import SpellingError, quoted
from tenure.formats.values import parse_name
from tenure.model.contract import (
    Acceptance,
    Billing,
    Contract,
    DataClass,
    Disposition,
    Preemption,
    ServiceClass,
    Sharing,
    Start,
    Tenant,
    Topology,
)

UNSTATED: Final = "unstated"
KINDS: Final = ("class", "data class", "tenant")
"""The kinds of name that a contract defines."""


def _or_unstated(shape: Shape) -> Shape:
    either = Either(Words({UNSTATED: None}), shape)
    either.wanted = shape.wanted
    return either


def _start(fields: Fields) -> Start | None:
    return None if fields["within"] is None else Start(**fields)


def _topology(fields: Fields) -> Topology | None:
    return None if fields.get("within") == UNSTATED else Topology(**fields)


def _level(level: str, node: Node, reading: Reading) -> str:
    if level not in (*BUILT_IN_LEVELS, UNSTATED):
        reading.use("level", level, node)
    return level


def _preemption(fields: Fields) -> Preemption | None:
    return None if fields["notice"] is None else Preemption(**fields)


def _acceptance(fields: Fields) -> Acceptance:
    if len(fields) != 1 or not any(fields.values()):
        raise fields.report("check", "acceptance needs either a check or an approver")
    return Acceptance(rule="check" if "command" in fields else "approver", **fields)


_START: Final = Record(
    "start",
    _start,
    {
        "within": Key(_or_unstated(DURATION), "How soon a job runs once it is due.", required=True),
        "late_credit": Key(_or_unstated(MONEY), "The credit per GPU-hour late. Default: the price."),
    },
)
_TOPOLOGY: Final = Record(
    "topology",
    _topology,
    {
        "within": Key(Then(NAME, _level), "host, a level of the pool, or any (the default)."),
        "network": Key(NAME, "The network that every host must be on."),
    },
)
_PREEMPTION: Final = Record(
    "preemption",
    _preemption,
    {
        "notice": Key(
            _or_unstated(DURATION), "The warning that a run gets before it is stopped.", required=True
        ),
        "min_run": Key(DURATION, "No run is stopped sooner than this. Default: 0s."),
        "checkpoint": Key(
            Words(("tenant", "operator")), "Who pays for checkpoints and lost work. Default: tenant."
        ),
    },
)
_BILLING: Final = Record(
    "billing",
    into(Billing),
    {
        "price": Key(_or_unstated(MONEY), "Per GPU-hour.", required=True),
        "restart": Key(Words(("billed", "credited")), "Whether restarts are paid for. Default: billed."),
        "basis": Key(
            Words(("held", "accepted")), "Pay for time held (the default), or for accepted work only."
        ),
    },
)
_SHARING: Final = Record(
    "sharing",
    into(Sharing),
    {
        "lend": Key(FLAG, "Whether its idle reserved GPUs may be lent. Default: true."),
        "borrow": Key(FLAG, "Whether it may use others' idle reserved GPUs. Default: false."),
        "overflow": Key(
            names_a("class"), "The class that a job may run as when its reservation has no room."
        ),
        "lend_credit": Key(MONEY, "The credit per GPU-hour lent. Default: 0."),
    },
)
_ACCEPTANCE: Final = Record(
    "acceptance",
    _acceptance,
    {
        "check": Key(
            ListOf(TEXT), "A command, as a list of words, that passes a good result.", field="command"
        ),
        "approver": Key(NAME, "The person who accepts a result."),
    },
)


def _class(fields: Fields) -> ServiceClass:
    fields["billing"] = fields["billing"] or Billing(price=None)
    terms = ServiceClass(name=fields.reading.parse(parse_name, fields.node.key, fields.node), **fields)
    if terms.sharing.overflow == terms.name:
        fields.report("sharing", f"class {quoted(terms.name)} overflows into itself", "Name another class.")
    for clause in () if fields.reading.draft else terms.unstated:
        cause = f"class {quoted(terms.name)} leaves {clause} unstated"
        fields.report(clause.partition(".")[0], cause, f"Fill it in. {_FILL_IN[clause]}")
    return terms


_FILL_IN: Final = {
    "start": "Write best-effort or, say, {within: 5m}.",
    "topology": "Write any or, say, {within: rack}.",
    "preemption": "Write never or, say, {notice: 2m}.",
    "billing.price": "Write, say, {price: 2.00}.",
}


def _promise(clause: str, record: Record, **words: Any) -> Key:
    meanings = {word.replace("_", "-"): value for word, value in words.items()}
    shape = Either(Words(meanings), record) if words else record
    return Key(_or_unstated(shape), _FILL_IN[clause], required=True)


_CLASS: Final = Record(
    "a class",
    _class,
    {
        "start": _promise("start", _START, best_effort=Start(within=None)),
        "topology": _promise("topology", _TOPOLOGY, any=Topology()),
        "preemption": _promise("preemption", _PREEMPTION, never=Preemption(notice=None)),
        "billing": _promise("billing.price", _BILLING),
        "sharing": Key(_SHARING, "Whether it lends and borrows."),
        "priority": Key(PRIORITY, "Its jobs may preempt those of a lower class. Default: 0."),
        "lease": Key(SPAN, "How long a run goes on without a renewal. Default: 1m."),
        "disposition": Key(
            Words(Disposition), "What becomes of a run whose lease runs out. Default: finish."
        ),
        "acceptance": Key(
            Either(Words({"exit-code": Acceptance()}), _ACCEPTANCE),
            "Who says that a result is good. Default: exit-code.",
        ),
    },
)
_DATA: Final = Record(
    "a data class",
    into(DataClass),
    {
        "require": Key(LABELS, "The labels that a host must have."),
        "networks": Key(one_or_more(NAME), "The networks that a host may be on. Default: any."),
        "fabrics": Key(one_or_more(names_a("fabric")), "The fabrics that may reach a host. Default: any."),
        "isolated": Key(FLAG, "Whether its jobs must be denied all egress. Default: false."),
    },
)


def _tenant(fields: Fields) -> Tenant:
    name = fields.reading.parse(parse_name, fields.node.key, fields.node)
    fields["reservations"] = reservations_of(name, fields)
    return Tenant(name=name, **fields)


_TENANT: Final = Record(
    "a tenant",
    _tenant,
    {
        "classes": Key(one_or_more(names_a("class")), "The classes that it may use. Default: all."),
        "max_gpus": Key(whole(0), "No run starts outside a reservation if the tenant would then hold more."),
        "max_borrowed": Key(whole(0), "The most GPUs that its runs outside reservations may hold."),
        "max_lent": Key(whole(0), "The most of its idle reserved GPUs that may be on loan."),
        "weight": Key(whole(1), "Its share among borrowers. Default: 1."),
        "reservations": Key(ListOf(RESERVATION), "What it has reserved."),
    },
)


def _parse_currency(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise SpellingError(f"{quoted(text)} is not a currency code", "Write its three letters, such as USD.")
    return text.upper()


CONTRACT: Final = Record(
    "the contract",
    into(Contract),
    {
        "currency": Key(
            Scalar("a code, such as USD", _parse_currency, {"type": "string", "pattern": "^[A-Za-z]{3}$"}),
            "Default: USD.",
        ),
        "half_life": Key(SPAN, "How fast fair share forgets past use. Default: 1d."),
        "classes": Key(
            MapOf(defines("class"), _CLASS), "Each class of service, with its four promises.", required=True
        ),
        "data": Key(MapOf(defines("data class"), _DATA), "Each class of data, with where it may go."),
        "tenants": Key(MapOf(defines("tenant"), _TENANT), "Who may submit jobs.", required=True),
    },
)
