"""The calls to NVML that both the server and the agent make. Each raises only `NVMLError`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Final

import pynvml as nv  # type: ignore[import-untyped]

LOST: Final = (
    nv.NVML_ERROR_GPU_IS_LOST,
    nv.NVML_ERROR_NOT_FOUND,
    nv.NVML_ERROR_GPU_NOT_FOUND,
    nv.NVML_ERROR_RESET_REQUIRED,
)
LACKING: Final = (nv.NVML_ERROR_NOT_SUPPORTED, nv.NVML_ERROR_FUNCTION_NOT_FOUND)


@contextmanager
def session(*, attach: bool = True) -> Iterator[None]:
    """While it lasts, it misses the cards that come, and holds those that it has."""
    nv.nvmlInitWithFlags(nv.NVML_INIT_FLAG_NO_GPUS | (0 if attach else nv.NVML_INIT_FLAG_NO_ATTACH))
    try:
        yield
    finally:
        with suppress(nv.NVMLError):
            nv.nvmlShutdown()


def if_able(call: Callable[..., Any], *arguments: Any) -> Any:
    """None where the card or the driver has no such thing."""
    try:
        return call(*arguments)
    except nv.NVMLError as error:
        if error.value in LACKING:
            return None
        raise


def pids(listing: Callable[[Any], Any], handle: Any) -> tuple[int, ...]:
    """Of one of NVML's lists of a card's processes."""
    try:
        return tuple(each.pid for each in listing(handle))
    except nv.NVMLLibraryMismatchError:
        # Where the driver is too old for these calls, pynvml raises this, which is no `NVMLError`.
        raise nv.NVMLError(nv.NVML_ERROR_FUNCTION_NOT_FOUND) from None


def name_of(handle: Any) -> str:
    """Empty where the driver's bytes are not text."""
    with suppress(UnicodeError):
        return str(nv.nvmlDeviceGetName(handle)).strip()
    return ""


def slices(card: Any) -> Iterator[Any]:
    """The handle of each MIG slice."""
    for index in range(if_able(nv.nvmlDeviceGetMaxMigDeviceCount, card) or 0):
        with suppress(nv.NVMLError_NotFound):
            yield nv.nvmlDeviceGetMigDeviceHandleByIndex(card, index)


def utilisation(handle: Any) -> int | None:
    """Percent. Neither a slice nor a card that is cut into them has one."""
    with suppress(nv.NVMLError):
        percent: int = nv.nvmlDeviceGetUtilizationRates(handle).gpu
        return percent if percent <= 100 else None
    return None
