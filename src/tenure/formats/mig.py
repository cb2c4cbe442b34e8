"""Which MIG slices fit on one card together, by the slots that each may take."""

import re
from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from tenure.formats.spelling import SpellingError, listed, quoted


class _Cut(Struct, frozen=True):
    slots: int
    starts: tuple[int, ...]


_SEVEN: Final = (
    ("1g", _Cut(1, (0, 1, 2, 3, 4, 5, 6))),
    ("1g", _Cut(2, (0, 2, 4, 6))),
    ("2g", _Cut(2, (0, 2, 4))),
    ("3g", _Cut(4, (0, 4))),
    ("4g", _Cut(4, (0,))),
    ("7g", _Cut(8, (0,))),
)


def _card(*gigabytes: int) -> dict[str, _Cut]:
    cuts = {f"{compute}.{size}gb": cut for (compute, cut), size in zip(_SEVEN, gigabytes, strict=True)}
    return cuts | {f"1g.{gigabytes[0]}gb+me": _SEVEN[0][1]}


_A30: Final = {"1g.6gb": _Cut(1, (0, 1, 2, 3)), "2g.12gb": _Cut(2, (0, 2)), "4g.24gb": _Cut(4, (0,))}

# By family, then by the card's memory. A name is not a shape: 1g.10gb takes two slots of a 40 GB card and one
# of an 80 GB card. The A100-40 and H100 slots are those that `nvidia-smi mig -lgipp` lists; the other
# seven-slice cards are taken to match, and the A30's come from NVIDIA's go-nvml.
_CARDS: Final = {
    "A30": {24: _A30 | {f"{name}+me": _A30[name] for name in ("1g.6gb", "2g.12gb")}},
    "A100": {40: _card(5, 10, 10, 20, 20, 40), 80: _card(10, 20, 20, 40, 40, 80)},
    "H100": {80: _card(10, 20, 20, 40, 40, 80)},
    "H200": {141: _card(18, 35, 35, 71, 71, 141)},
    "B200": {180: _card(23, 45, 45, 90, 90, 180)},
}
_WITHOUT_MIG: Final = frozenset(("V100", "P100", "T4", "A10", "A10G", "A40", "L4", "L40", "L40S"))
_PROFILE: Final = re.compile(r"([1-47])g\.[0-9]{1,3}gb(?:[-+.][a-z.]{1,8})?")


def parse_profile(text: str) -> str:
    profile = text.strip().lower()
    if not _PROFILE.fullmatch(profile):
        raise SpellingError(f"{quoted(text)} is not a MIG profile", "Write, say, 1g.10gb.")
    # Kubernetes names allow no plus sign.
    return profile.replace("gb.me", "gb+me")


def check_layout(model: str, profiles: Sequence[str]) -> None:
    """Raises `SpellingError` unless one card of the model can be cut so."""
    words = set(re.split(r"[-_ ]", model.upper()))
    if words & _WITHOUT_MIG:
        raise SpellingError(f"{model} cards cannot be cut into MIG slices")
    if not profiles:
        raise SpellingError("a card is cut into no slices", "Leave whole cards out of the list.")
    cards = _cards_named(words) or [_by_compute(profiles)]
    offering = [card for card in cards if card.keys() >= set(profiles)]
    if not offering:
        nearest = max(cards, key=lambda card: len(card.keys() & set(profiles)))
        missing = next(profile for profile in profiles if profile not in nearest)
        raise SpellingError(f"{model} has no profile {missing}", f"It has {listed(nearest)}.")
    if sum(profile.endswith("+me") for profile in profiles) > 1:
        raise SpellingError("only one slice of a card can have the media engines (+me)")
    if not any(_fit([card[profile] for profile in profiles]) for card in offering):
        takes = (f"{each} takes {_describe(offering[0][each])}" for each in dict.fromkeys(profiles))
        raise SpellingError(f"{listed(profiles)} do not fit on one {model}", f"{'; '.join(takes)}.")


def fits(model: str, profiles: Sequence[str]) -> bool:
    try:
        check_layout(model, profiles)
    except SpellingError:
        return False
    return True


def _cards_named(words: set[str]) -> list[dict[str, _Cut]]:
    """Each card that the model's name could mean; none if it is not in the table."""
    for family, cards in _CARDS.items():
        if family in words:
            sizes = {int(word.removesuffix("GB")) for word in words if re.fullmatch(r"\d{2,3}(GB)?", word)}
            if family == "H100" and "NVL" in words:
                return []
            return [card for size, card in cards.items() if not sizes or size in sizes]
    return []


def _by_compute(profiles: Sequence[str]) -> dict[str, _Cut]:
    """For a card that is not in the table: the least room that each profile takes on any seven-slice card."""
    smallest = dict(reversed(_SEVEN))
    return {profile: smallest[profile.partition(".")[0]] for profile in profiles}


def _fit(cuts: list[_Cut], taken: int = 0) -> bool:
    if not cuts:
        return True
    places = ((1 << cuts[0].slots) - 1 << start for start in cuts[0].starts)
    return any(_fit(cuts[1:], taken | place) for place in places if not taken & place)


def _describe(cut: _Cut) -> str:
    starts = " or ".join(map(str, cut.starts))
    return f"{cut.slots} slots from {starts}" if cut.slots > 1 else f"one of slots 0 to {cut.starts[-1]}"
