"""What the names of GPUs and their resources mean."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import product as pairings
from typing import Final

from tenure.formats.mig import check_layout, parse_profile
from tenure.formats.spelling import SpellingError

WHOLE: Final = frozenset(
    ("nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "gpu.intel.com/i915", "gpu.intel.com/xe")
)
MAX_PER_HOST: Final = 4096

_OTHER_UNITS: Final = re.compile(
    r"nvidia\.com/(gpu\.shared|mig-.+|gpu-.+|(tesla|grid|nvidia)[-_].+|[a-z]{1,2}\d+\w*([-.].+)?)"
    r"|volcano\.sh/vgpu-number|amd\.com/[a-z]px_nps\d",
    re.IGNORECASE,
)
_PROFILE: Final = re.compile(r"(?<![a-z0-9])(\dc\.)?\dg\.\d+gb([+.]me)?", re.IGNORECASE)
_FAMILY: Final = re.compile(r"(?:G?[ABH]|[KLMPTV]|MI)\d{1,3}[A-Z]?|GAUDI\d")
_MAKERS: Final = frozenset(("NVIDIA", "TESLA", "GRID", "AMD", "INSTINCT", "GEFORCE", "INTEL", "SHARED"))
_VIRTUAL: Final = re.compile(r"^GRID[-_ ]|[A-Z0-9]-(\d-)?\d{1,3}[ABCQ](-SHARED)?$", re.IGNORECASE)
_UUID: Final = re.compile(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@cache
def is_gpu(resource: str) -> bool:
    """Whether a Kubernetes resource counts GPUs, slices or replicas, and not their memory or cores."""
    return resource in WHOLE or bool(_OTHER_UNITS.fullmatch(resource))


def profile_in(name: str) -> str | None:
    found = _PROFILE.search(name)
    return found[0].lower().replace(".me", "+me") if found else None


def is_virtual(product: str) -> bool:
    return bool(_VIRTUAL.search(product))


def card_id(text: object) -> str | None:
    """A card's UUID. One that was blanked out before sharing identifies nothing."""
    uuid = str(text).strip().lower()
    return uuid if _UUID.fullmatch(uuid) and len(set(uuid[4:])) > 2 else None


@cache
def model_of(product: str) -> str | None:
    """`NVIDIA-H100-80GB-HBM3`, `NVIDIA H100 80GB HBM3` and Slurm's `h100` are all `H100`."""
    bare = _PROFILE.sub("", re.split(r"[-_ ]MIG\b", product, flags=re.IGNORECASE)[0])
    words = [word for word in re.split(r"[-_ /`]+", bare.upper()) if word and word not in _MAKERS]
    if not words or is_virtual(product) or not (family := family_of("-".join(words))):
        return "-".join(words) or None
    # These variants are cut into different MIG profiles.
    variants = [word for word in words if word == "NVL" or (family == "A100" and word in ("40GB", "80GB"))]
    return "-".join([family, *variants])


def family_of(model: str | None) -> str | None:
    first = (model or "").partition("-")[0]
    return first if _FAMILY.fullmatch(first) else None


def one_model(products: list[str]) -> str | None:
    """The model of a host's cards; where they differ, all of them, joined by ` + `."""
    return " + ".join(sorted({model for each in products if (model := model_of(each))})) or None


def fits(model: str | None, profiles: tuple[str, ...]) -> bool:
    try:
        check_layout(model or "", [parse_profile(each) for each in profiles])
    except SpellingError:
        return False
    return True


def has_known_geometry(model: str | None) -> bool:
    """A card that is in no table is allowed any profile."""
    return not fits(model, ("1g.999gb",))


def least_cards(model: str | None, slices: Mapping[str, int]) -> int:
    """No fewer cards could hold these slices. For slices of one profile, just so many do."""
    compute = sum(int(profile[0]) * number for profile, number in slices.items() if profile[0].isdecimal())
    by_profile = (-(-number // _most_on_a_card(model, profile)) for profile, number in slices.items())
    return max(1, -(-compute // 7), *by_profile)


@cache
def _most_on_a_card(model: str | None, profile: str) -> int:
    return next((number for number in range(7, 0, -1) if fits(model, (profile,) * number)), 7)


def pack(model: str | None, slices: Mapping[str, int], cards: int) -> tuple[tuple[str, ...], ...]:
    """A way to cut the slices from as few of the cards as it finds; nothing if it finds none."""
    return _pack(
        model, tuple(sorted(Counter(slices).elements(), reverse=True)), least_cards(model, slices), cards
    )


@lru_cache(256)
def _pack(model: str | None, slices: tuple[str, ...], least: int, most: int) -> tuple[tuple[str, ...], ...]:
    if not all(fits(model, (each,)) for each in set(slices)):
        return ()
    # Cards are most often cut alike, which dealing to the emptiest finds and filling the fullest misses.
    for count, choose in pairings(range(least, min(most, len(slices), 2 * least) + 1), (min, max)):
        cards: list[tuple[str, ...]] = [()] * count
        for profile in slices:
            if not (room := [card for card in dict.fromkeys(cards) if fits(model, (*card, profile))]):
                break
            cards[cards.index(choose(room, key=lambda card: sum(int(each[0]) for each in card)))] += (
                profile,
            )
        else:
            return tuple(filter(None, cards))
    return ()


def bounded(count: object) -> int:
    """A count of devices on one host. Raises ValueError for one that no host could have."""
    number = int(str(count))
    if not 0 <= number <= MAX_PER_HOST:
        raise ValueError("not a count of devices")
    return number
