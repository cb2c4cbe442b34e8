"""A device is what can be granted: a whole GPU, such as `H100`, or a MIG slice of one, `H100/1g.10gb`."""

from fractions import Fraction
from functools import cache


def device_of(model: str, profile: str | None) -> str:
    return f"{model}/{profile}" if profile else model


@cache
def split(device: str) -> tuple[str, str | None]:
    """The model, and the MIG profile if it is a slice. A model's own name holds no slash."""
    model, _, profile = device.partition("/")
    return model, profile or None


def compute_slices(model: str) -> int:
    """How many compute slices a card that supports MIG has."""
    return 4 if "A30" in model.upper().replace("_", "-").replace(" ", "-").split("-") else 7


@cache
def share(device: str | None) -> Fraction:
    """How much of its card a device is. Caps and bills go by this."""
    model, profile = split(device or "")
    return Fraction(int(profile.partition("g")[0]), compute_slices(model)) if profile else Fraction(1)
