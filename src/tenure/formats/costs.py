"""The costs file of `tenure compare`: what each arrangement costs beyond what its packet shows."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Final, Literal, TypeAlias

from tenure.formats.document import Node, parse_document
from tenure.formats.keys.common import MONEY, NAME
from tenure.formats.reading import Reading, UnreadableError
from tenure.formats.shapes import Either, Fields, Key, MapOf, Record, Shape, Then, Words, entries_of
from tenure.formats.spelling import quoted, suggestion
from tenure.formats.text import MIB, read_text
from tenure.formats.values import parse_text
from tenure.model.costs import Estimate, Item, StatedCosts, Unit

_Stated: TypeAlias = dict[str, Estimate | Literal["billed", "unstated"]]

_ABOUT: Final = {
    Item.HARDWARE: "GPUs and hosts; `billed` takes the packet's bill.",
    Item.FABRIC: "The fabric or network.",
    Item.LICENCES: "Software and support.",
    Item.POWER: "Power and cooling.",
    Item.STAFF: "Staff time.",
    Item.MOVES: "Moving GPUs between hosts.",
    Item.LOST_WORK: "Work that interruptions threw away.",
    Item.CREDITS: "Credits paid to tenants. Default: those in the packet.",
    Item.QUARANTINE: "GPUs that stood in quarantine.",
    Item.UNREPORTED: "GPU time of which no report says how it was spent.",
}


def _estimate(fields: Fields) -> Estimate:
    per = fields.get("per", Unit.PERIOD)
    if ("cost" in fields) == ("low" in fields or "high" in fields):
        raise fields.report("cost", "give either cost, or low and high")
    if "cost" in fields:
        return Estimate(fields["cost"], fields["cost"], per)
    low, high = fields.get("low", Decimal(0)), fields.get("high")
    if high is not None and high < low:
        raise fields.report("high", f"high, {high}, is below low, {low}", "Swap them.")
    return Estimate(low, high, per)


# A range is no list, because `[1,200]` would be read as one.
_ESTIMATE: Final = Record(
    "a cost",
    _estimate,
    {
        "cost": Key(MONEY, "The amount, where it is known exactly."),
        "low": Key(MONEY, "The least that it could be. Default: 0."),
        "high": Key(MONEY, "The most that it could be. Default: unbounded."),
        "per": Key(Words(Unit), "What the amounts are for. Default: the packet's whole period."),
    },
)


def _cost(item: Item) -> Shape:
    words = Words(("billed", "unstated") if item is Item.HARDWARE else ("unstated",))
    return Either(words, Then(MONEY, lambda amount, *_: Estimate(amount, amount)), _ESTIMATE)


_ITEMS: Final = Record(
    "a packet's costs", dict, {item.value: Key(_cost(item), _ABOUT[item]) for item in Item}
)
COSTS: Final = Record(
    "a costs file",
    dict,
    {
        "currency": Key(NAME, "The currency of every amount. It must be the packets'."),
        "all": Key(_ITEMS, "Costs that hold for every packet that does not state its own."),
        "packets": Key(MapOf(NAME, _ITEMS), "Each packet's own costs, by its name in the comparison."),
    },
)


def load_costs(path: Path, currencies: Mapping[str, str]) -> dict[str, StatedCosts]:
    """`currencies` has that of each packet that is compared, by name. The file may describe others too."""
    reading = Reading()
    root = parse_document(read_text(path, limit_bytes=MIB), str(path), reading.problems)
    fields = {}
    with suppress(UnreadableError):
        fields = COSTS.read(root, reading)
    own: dict[str, _Stated] = fields.get("packets", {})
    _check_names(entries_of(entries_of(root).get("packets")), list(currencies), reading)
    for name, currency in currencies.items():
        if fields.get("currency", currency).upper() != currency.upper():
            cause = (
                f"these costs are in {quoted(fields['currency'])}, and {quoted(name)} in {quoted(currency)}"
            )
            reading.report(entries_of(root)["currency"], cause, "State them in the packets' currency.")
    reading.finish()
    return {name: _stated(fields.get("all", {}) | own.get(name, {})) for name in currencies}


def _check_names(described: dict[str, Node], compared: list[str], reading: Reading) -> None:
    """A spare entry beside a packet that has none is a slip, and `all` would hide it."""
    entries = {parse_text(name.strip()): node for name, node in described.items() if name.isprintable()}
    if undescribed := [name for name in compared if name not in entries]:
        for name in entries.keys() - compared:
            reading.report(entries[name], f"no packet is named {quoted(name)}", suggestion(name, undescribed))


def _stated(items: _Stated) -> StatedCosts:
    estimates = {Item(item): each for item, each in items.items() if isinstance(each, Estimate)}
    return StatedCosts(items=estimates, billed=items.get(Item.HARDWARE) == "billed")
