"""Models and proposals, as much of them as a viewer may see."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from tenure.client import wire
from tenure.model.money import round_total
from tenure.model.rails import Cancel, Deed, Move, Reserve, Submit, kind_of, tenant_in
from tenure.model.time import SECOND, format_duration, format_instant, to_datetime
from tenure.report.words import about, count
from tenure.service.calls import Caller
from tenure.service.leader import Leader
from tenure.service.names import short, tenant_of
from tenure.service.rails import launches
from tenure.service.rails.register import Model, Proposal


def of_model(leader: Leader, model: Model) -> wire.Model:
    now, currency, given = leader.state.now, leader.state.site.contract.currency, model.set
    state: Literal["active", "expired", "revoked"] = "active"
    if not model.is_active(now):
        state = "revoked" if model.revoked and model.revoked.by else "expired"
    return wire.Model(
        name=given.model,
        state=state,
        token=given.token,
        set_by=given.by,
        expires=to_datetime(given.expires),
        currency=currency,
        rails=wire.Rails.model_validate(msgspec.structs.asdict(given.rails)),
        used=wire.Used(
            gpus=model.gpus(now),
            spent=round_total(model.spent, currency),
            committed=round_total(model.committed, currency),
            preemptions=model.notices,
            preemptions_committed=model.notices_committed(now),
            refusals=model.refusals + leader.warden.meter.unrecorded(given.model),
        ),
        refused=[
            wire.RefusedCall(
                at=to_datetime(x.at), rail=x.rail, action=x.action, detail=x.detail, count=x.count
            )
            for x in reversed(model.refused)
        ],
    )


def of_proposals(
    leader: Leader, who: Caller, proposals: list[Proposal], *, commands: bool = True
) -> list[wire.Proposal]:
    asked, currency = launches.of(leader, proposals if commands else ()), leader.state.site.contract.currency
    return [
        wire.Proposal(
            id=(made := each.made).proposal,
            model=made.model,
            kind=kind_of(made.deed),
            tenant=tenant_in(made.deed),
            subject=_subject(made.deed),
            summary=_summary(made.deed),
            reason=made.reason,
            submit=asked.get(made.proposal),
            prediction=_prediction(each, who, currency),
            digest=each.digest,
            state=each.state,
            cause=each.cause,
            proposed=to_datetime(made.at),
            expires=to_datetime(each.expires),
            approved_by=each.approved_by,
            ended_by=each.ended_by,
        )
        for each in proposals
    ]


def _subject(deed: Deed) -> str:
    return deed.gpu if isinstance(deed, Move) else short(deed.spec.name, deed.spec.tenant)


def _summary(deed: Deed) -> str:
    if isinstance(deed, Move):
        return f"Move {deed.gpu} to {deed.host}"
    spec = deed.spec
    unit = " ".join(filter(None, (spec.model, f"{spec.slice} slice" if spec.slice else "GPU")))
    needs = [f"class {spec.service_class}", *([f"data {spec.data}"] if spec.data else [])]
    needs += [f"on hosts with {key}={value}" for key, value in (spec.require or {}).items()]
    if isinstance(deed, Reserve):
        window = f"from {format_instant(deed.spec.opens)} until {format_instant(deed.spec.closes or 0)}"
        size = f"{count(deed.spec.blocks, 'block')} of {count(deed.spec.gpus, unit)}"
        return f"Reserve {_subject(deed)} for {spec.tenant}: {', '.join([size, *needs, window])}"
    if isinstance(deed, Submit):
        needs += [count(len(deed.spec.workers), "worker")] if len(deed.spec.workers) > 1 else []
        needs += ["a service"] if deed.spec.kind == "service" else []
        needs += [f"priority {deed.spec.priority}"] if deed.spec.priority else []
        needs += [f"limit {format_duration(deed.spec.limit or 0)}"]
    whose = f"Submit {_subject(deed)} for" if isinstance(deed, Submit) else f"Cancel {_subject(deed)} of"
    return f"{whose} {spec.tenant}: {', '.join([count(deed.spec.gpus, unit), *needs])}"


def _prediction(proposal: Proposal, who: Caller, currency: str) -> wire.Prediction:
    """As in its stream, a tenant is told neither another's jobs nor where a GPU comes from."""
    deed, whole = proposal.made.deed, proposal.made.prediction
    preempts = [
        wire.Preempted(job=short(each.name, owner), tenant=owner, gpus=each.gpus)
        if (owner := tenant_of(each.name)) == tenant_in(deed) or who.sees_all
        else wire.Preempted(job=None, tenant=None, gpus=None)
        for each in whole.preempts
    ]
    moves = [
        wire.Moved(gpu=each.gpu, source=each.source, host=each.host)
        if who.sees_all or isinstance(deed, Move)
        else wire.Moved(gpu=None, source=None, host=each.host)
        for each in whole.moves
    ]
    shown = wire.Prediction(
        preempts=preempts,
        most_preemptions=whole.most_preemptions,
        moves=moves,
        gpus=whole.gpus,
        most_cost=whole.most_cost,
        currency=currency,
        start=None if whole.start is None else to_datetime(whole.start),
        sentences=[],
    )
    return shown.model_copy(update={"sentences": list(_sentences(proposal, shown))})


def _sentences(proposal: Proposal, shown: wire.Prediction) -> Iterator[str]:
    deed, start = proposal.made.deed, proposal.made.prediction.start
    if isinstance(deed, Cancel):
        yield "It is running, and is stopped with no notice." if shown.preempts else "It has not started."
        return
    named = [f"{x.job} of {x.tenant} ({count(x.gpus or 0, 'GPU')})" for x in shown.preempts if x.job]
    if others := len(shown.preempts) - len(named):
        named.append(f"{count(others, 'job')} of others")
    yield f"It preempts {', '.join(named)}." if named else "It preempts nobody."
    if shown.most_preemptions > len(shown.preempts):
        yield f"Work that starts before it opens could bring that to {count(shown.most_preemptions, 'job')}."
    for each in shown.moves:
        moved = f"{each.gpu} from {each.source or 'its fabric'}" if each.gpu else "a GPU"
        yield f"It moves {moved} to {each.host}."
    if not shown.moves:
        yield "It moves no GPU."
    money = f"{shown.most_cost:,} {shown.currency}"
    if isinstance(deed, Reserve):
        yield f"It costs at most {money}, used or not."
    elif isinstance(deed, Submit):
        yield f"A run costs at most {money}. If interrupted it runs again, while the model's cap allows."
        if start is None:
            yield "It would wait, and nothing says for how long."
        elif (wait := start - proposal.made.at) < SECOND:
            yield "It would start at once."
        else:
            yield f"It would start in about {about(wait)}."
