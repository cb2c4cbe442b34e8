"""The file that states a model's rails."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, Final

from tenure.formats.document import parse_document
from tenure.formats.keys.common import MONEY, NAME, one_or_more, whole
from tenure.formats.reading import Reading, UnreadableError
from tenure.formats.shapes import Fields, Key, Record, Scalar, Shape, entries_of
from tenure.formats.spelling import SpellingError, quoted, suggestion
from tenure.formats.text import MIB, read_text
from tenure.model.rails import (
    ACTIONS,
    CALLS_A_MINUTE,
    DEEDS,
    MOST_CALLS_A_MINUTE,
    MOST_COUNT,
    MOST_SPEND,
    Rails,
)

_WITHOUT_A_TENANT: Final = ("read_pool", "move")
_DEFAULTS: Final[dict[str, Any]] = {
    **dict.fromkeys(("tenants", "classes", "data"), ()),
    "gpus": 0,
    "spend": Decimal(0),
    "preemptions": 0,
    "calls_a_minute": CALLS_A_MINUTE,
    "approval": DEEDS,
}


def _one_of(noun: str, choices: tuple[str, ...]) -> Shape:
    def parse(text: str) -> str:
        if (word := text.strip().lower()) not in choices:
            raise SpellingError(f"{quoted(text)} is no {noun}", suggestion(text, choices))
        return word

    return one_or_more(Scalar(f"a list, such as [{choices[0]}]", parse, {"enum": list(choices)}))


def _rails(fields: Fields) -> Rails:
    rails = Rails(**_DEFAULTS | fields)
    if not rails.actions:
        raise fields.report("actions", "actions is empty, so the model could do nothing")
    if rails.spend > MOST_SPEND or rails.spend != round(rails.spend, 4):
        raise fields.report("spend", f"spend must be at most {MOST_SPEND:,}, with at most 4 decimals")
    # An action that could never be used is a slip.
    for action in rails.actions:
        needs = [] if action in _WITHOUT_A_TENANT else ["tenants"]
        needs += ["classes"] if action in ("quote", "submit", "reserve", "cancel") else []
        needs += ["gpus"] if action in ("submit", "reserve") else []
        if lacking := [key for key in needs if not getattr(rails, key)]:
            cause = f"{action} is allowed, but with no {' and no '.join(lacking)} it could never be used"
            raise fields.report("actions", cause, f"Add {' and '.join(lacking)}.")
    return rails


RAILS: Final = Record(
    "a model's rails",
    _rails,
    {
        "actions": Key(_one_of("action of a model", ACTIONS), "What it may read, quote and propose.", True),
        "tenants": Key(one_or_more(NAME), "Whom it may act for. Default: nobody."),
        "classes": Key(one_or_more(NAME), "The service classes that it may ask for. Default: none."),
        "data": Key(one_or_more(NAME), "The data classes that it may touch. Default: none."),
        "gpus": Key(whole(0, MOST_COUNT), "The most that it may have at once. Default: 0."),
        "spend": Key(MONEY, "The most that it may spend in all, in the contract's currency. Default: 0."),
        "preemptions": Key(whole(0, MOST_COUNT), "The most notices that it may cause in all. Default: 0."),
        "calls_a_minute": Key(whole(1, MOST_CALLS_A_MINUTE), f"Default: {CALLS_A_MINUTE}."),
        "approval": Key(_one_of("kind of proposal", DEEDS), "What waits for a person. Default: everything."),
    },
)


def load_rails(path: Path) -> Rails:
    reading = Reading()
    root = parse_document(read_text(path, limit_bytes=MIB), str(path), reading.problems)
    with suppress(UnreadableError):
        rails: Rails = RAILS.read(root, reading)
    if (approval := entries_of(root).get("approval")) and approval.value is None:
        reading.report(approval, "approval is empty", "Write [] if nothing is to wait for a person.")
    reading.finish()
    return rails
