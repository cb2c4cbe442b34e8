"""A comparison as one JSON document. Money is a decimal string, and null is unknown or unbounded."""

from decimal import Decimal
from fractions import Fraction

from tenure.accounting.compared_cost import WholeCost
from tenure.accounting.compared_side import Side
from tenure.accounting.comparison import Comparison, Pair
from tenure.accounting.document import Document, score_document, scorecard_document
from tenure.evidence.verify import Verified
from tenure.model.money import round_total
from tenure.model.time import SECOND
from tenure.report.comparison import View
from tenure.report.comparison_tables import promised, rounded_rate
from tenure.report.comparison_words import Sentences
from tenure.report.verification import signer_document, unsupported_document


def comparison_document(view: View) -> Document:
    comparison, packets = view.comparison, view.packets
    said = Sentences(comparison)
    return {
        "headline": view.headline,
        "cautions": view.cautions,
        "mixed_provenance": comparison.mixed,
        "packets": [_side(side, comparison, packets[side.name]) for side in comparison.sides],
        "pairs": [_pair(pair, comparison, said) for pair in comparison.pairs],
    }


def _side(side: Side, comparison: Comparison, packet: Verified) -> Document:
    places = {measure: by_side[side.name] for measure, by_side in comparison.places.items()}
    contention = scorecard_document(packet.statement.scorecard)["contention"] if side.contention else None
    return {
        "name": side.name,
        "packet": str(packet.path),
        "provenance": side.provenance,
        "scheduler": side.scheduler,
        "tenant": side.tenant,
        "partial": side.partial,
        "signer": signer_document(packet),
        "root": packet.manifest.root,
        "unsupported_lines": unsupported_document(packet.statement, side.tenant),
        "currency": side.currency,
        "period_s": side.period / SECOND,
        "rate": rounded_rate(side),
        "could_be_owed": side.could_be_owed,
        "scorecard": score_document(side.score),
        "terms": {terms.name: promised(terms) | {"price": terms.billing.price} for terms in side.classes},
        "contention": contention,
        "idle": side.idle if side.contention else None,
        "places": {measure: place if isinstance(place, int) else None for measure, place in places.items()},
        "not_ranked": {measure: place for measure, place in places.items() if isinstance(place, str)},
        "whole_cost": _whole_cost(comparison.costs[side.name], side.currency),
    }


def _whole_cost(cost: WholeCost, currency: str) -> Document:
    items = {
        item: {"low": _money(each.low, currency), "high": _money(each.high, currency), "basis": each.basis}
        for item, each in cost.items.items()
    }
    return {"low": _money(cost.low, currency), "high": _money(cost.high, currency), "items": items}


def _pair(pair: Pair, comparison: Comparison, said: Sentences) -> Document:
    currency = next(side.currency for side in comparison.sides if side.name == pair.first)
    obstacles = ((each, said.remedy(each, pair)) for each in pair.obstacles)
    return {
        "first": pair.first,
        "second": pair.second,
        "accepted": {
            "both": pair.both,
            "only_first": pair.only_first,
            "only_second": pair.only_second,
            "neither": pair.neither,
        },
        "verdict": "not established" if pair.cheaper is None else "established",
        "cheaper": pair.cheaper,
        "margin": _money(pair.margin, currency),
        "to_settle": [
            {"obstacle": each.kind, "packet": each.side, "remedy": text} for each, text in obstacles
        ],
    }


def _money(amount: Fraction | None, currency: str) -> Decimal | None:
    return None if amount is None else round_total(amount, currency)
