"""What a model's rails do not allow. Each answer names the rail, and both sides of the comparison."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import Final, NamedTuple

from tenure.accounting.billing import weight
from tenure.engine.records import JobState
from tenure.engine.stages import Stage
from tenure.engine.state import State
from tenure.formats.spelling import quoted
from tenure.model.device import share
from tenure.model.job import Job
from tenure.model.money import cost, minor_digits, round_total, to_decimal
from tenure.model.rails import DEEDS, Cancel, Deed, Move, Prediction, Rails, Reserve, Submit, kind_of
from tenure.model.time import format_instant
from tenure.service.rails.register import Model, Proposal

MOST_PENDING: Final = 20
ITS_OWN: Final = ("whoami", "read_rails", "read_proposals", "propose")
"""What every model may ask. What it proposes is checked in its turn."""


class Breach(NamedTuple):
    rail: str
    detail: str


def of_standing(model: Model, token: str, now: int) -> Breach | None:
    if now >= model.set.expires:
        return Breach("expiry", f"it expired at {format_instant(model.set.expires)}")
    if model.revoked or token != model.set.token:
        return Breach("revoked", "its token was revoked or replaced")
    return None


def of_call(rails: Rails, action: str, tenant: str | None) -> Breach | None:
    """A tenant that does not exist gets the same answer as one that does."""
    if action in DEEDS:
        return Breach("actions", f"a model does not `{action}`; it may only propose that")
    if action not in ITS_OWN and action not in rails.actions:
        return Breach("actions", f"its rails do not allow `{action}`")
    if tenant is None and action not in (*ITS_OWN, "read_pool"):
        return Breach("tenants", "it reaches only the routes of its rails' tenants")
    return _unlisted("tenants", tenant, rails.tenants)


def of_needs(rails: Rails, service_class: str | None, data: str | None) -> Breach | None:
    return _unlisted("classes", service_class, rails.classes) or _unlisted("data", data, rails.data)


def _unlisted(rail: str, name: str | None, allowed: tuple[str, ...]) -> Breach | None:
    if name is None or name in allowed:
        return None
    return Breach(rail, f"{quoted(name)} is not among its {rail}: {', '.join(allowed[:20]) or 'it has none'}")


def of_kind(rails: Rails, kind: str) -> Breach | None:
    return None if kind in rails.actions else Breach("actions", f"its rails do not allow `{kind}`")


def of_deed(rails: Rails, deed: Deed) -> Breach | None:
    if (breach := of_kind(rails, kind_of(deed))) or isinstance(deed, Move):
        return breach
    spec = deed.spec
    if breach := _unlisted("tenants", spec.tenant, rails.tenants) or of_needs(
        rails, spec.service_class, spec.data
    ):
        return breach
    if isinstance(deed, Submit) and deed.spec.limit is None:
        return Breach("spend", "nothing bounds the cost of a job without a `limit`")
    if isinstance(deed, Reserve) and deed.spec.closes is None:
        return Breach("spend", "nothing bounds the cost of a reservation without an `until`")
    return None


def needs_a_person(model: Model, deed: Deed) -> bool:
    anothers = isinstance(deed, Cancel) and deed.spec.name not in model.jobs
    return anothers or isinstance(deed, Move) or kind_of(deed) in model.set.rails.approval


def of_caps(model: Model, state: State, asked: Prediction, *, counted: bool = False) -> Breach | None:
    """With `counted`, what is asked is already part of what the model holds."""
    rails, now, currency = model.set.rails, state.now, state.site.contract.currency
    more = Prediction() if counted else asked
    if asked.gpus and (gpus := model.gpus(now) + more.gpus) > rails.gpus:
        return Breach("gpus", f"its GPUs would come to {gpus:,}, and its cap is {rails.gpus:,}")
    spend = model.spent + model.committed + Fraction(more.most_cost)
    if asked.most_cost and spend > rails.spend:
        total, cap = round_up(spend, currency), round_total(Fraction(rails.spend), currency)
        return Breach("spend", f"its spend could come to {total} {currency}, and its cap is {cap}")
    notices = model.notices + model.notices_committed(now) + more.most_preemptions
    if asked.most_preemptions and notices > rails.preemptions:
        said = f"its preemptions could come to {notices:,}, and its cap is {rails.preemptions:,}"
        return Breach("preemptions", said)
    return None


def round_up(amount: Fraction, currency: str) -> Decimal:
    digits = minor_digits(currency)
    return to_decimal(Fraction(ceil(amount * 10**digits), 10**digits), digits)


def most_cost(state: State, job: Job, device: str | None = None) -> Decimal | None:
    """Of one run to its limit, all of it outside a reservation if it may run there. None if unbounded."""
    contract = state.site.contract
    own = contract.classes[job.service_class]
    outside = own.sharing.overflow if (job.tenant, own.name) in state.dues.lines else own.name
    price = contract.classes[outside].billing.price if outside else Decimal(0)
    if price is None or job.limit is None:
        return None
    each = share(device) if device else weight(job, state.site.pool)
    return round_up(cost(job.gpus * each * job.limit, price), contract.currency)


def of_prediction(then: Prediction, now: Prediction) -> Breach | None:
    """Whether it has grown worse."""
    for what, was, is_now in zip(_MEASURES, _measures(then), _measures(now), strict=True):
        if is_now > was:
            return Breach("prediction", what)
    return None


_MEASURES: Final = (
    "it would now preempt more jobs than was predicted",
    "it would now take more GPUs from others than was predicted",
    "it would now move more GPUs than was predicted",
    "it could now cost more than was predicted",
)


def _measures(each: Prediction) -> Iterator[int | Decimal]:
    yield max(each.most_preemptions, len(each.preempts))
    yield sum(victim.gpus for victim in each.preempts)
    yield len(each.moves)
    yield each.most_cost


def of_authority(model: Model, proposal: Proposal, now: int, *, begun: bool = False) -> Breach | None:
    """Whether the rails and the approval still stand behind it. Once it has `begun`, no approval expires."""
    deed = proposal.made.deed
    if breach := of_standing(model, model.set.token, now) or of_deed(model.set.rails, deed):
        return breach
    if not proposal.approved_by and needs_a_person(model, deed):
        return Breach("approval", "it needs a person's approval, and has none")
    if proposal.approved_by and not begun and now >= proposal.expires:
        return Breach("approval", f"its approval expired at {format_instant(proposal.expires)}")
    return None


def at_dispatch(model: Model, proposal: Proposal, state: State, job: JobState) -> Breach | None:
    """Of a job that waits, or has a grant. Of one that runs, only the price of what it was demoted to."""
    then, grant = proposal.made.prediction, job.grant
    if job.stage >= Stage.RUNNING:
        whole = round_up(proposal.rate * (job.spec.limit or 0), state.site.contract.currency)
        return of_prediction(then, Prediction(most_cost=whole))
    begun = proposal.started or bool(grant and grant.at < proposal.expires)
    if breach := of_authority(model, proposal, state.now, begun=begun):
        return breach
    if (most := most_cost(state, job.spec, grant.model if grant else None)) is None:
        return Breach("spend", "no price is stated, so nothing bounds its cost")
    away = [
        gpu
        for host, gpus in (grant.gpus if grant else {}).items()
        for gpu in gpus
        if gpu in state.fabric_of and state.fabric_of[gpu].attached[gpu] != host
    ]
    if len(away) > len(then.moves):
        return Breach("prediction", _MEASURES[2])
    return of_prediction(then, Prediction(most_cost=most)) or of_caps(model, state, then, counted=True)
