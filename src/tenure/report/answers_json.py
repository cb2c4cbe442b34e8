"""A quote as JSON: times in ISO 8601, lengths in seconds, money as decimal strings."""

from msgspec import to_builtins

from tenure.model.answers import Quote
from tenure.model.time import SECOND, Duration, Instant, format_instant


def _time(at: Instant | None) -> str | None:
    return None if at is None else format_instant(at)


def _seconds(length: Duration | None) -> float | None:
    return None if length is None else length / SECOND


def quote_document(quote: Quote) -> dict[str, object]:
    kind = "promise" if quote.promised is not None else "estimate" if quote.estimate is not None else None
    stop, window = quote.interruption, quote.earliest
    return {
        "provenance": "simulated",
        "offered": quote.offered,
        "reason": to_builtins(quote.refusal),
        "class": quote.service_class,
        "reservation": quote.reservation,
        "start": {
            "kind": kind,
            "promised": _time(quote.promised),
            "estimate": _time(quote.estimate),
            "within_s": _seconds(quote.within),
        },
        "closes": _time(quote.closes),
        "topology": {"within": quote.levels, "networks": quote.networks},
        "interruption": stop
        and {
            "notice_s": _seconds(stop.notice),
            "min_run_s": _seconds(stop.min_run),
            "by": stop.by,
            "lost_work": stop.lost_work,
            "restart": stop.restart,
        },
        "cost": {
            "currency": quote.currency,
            "best": quote.best,
            "worst": quote.worst,
            "basis": quote.cost_basis,
        },
        "earliest": window and {"from": _time(window[0]), "until": _time(window[1])},
    }
