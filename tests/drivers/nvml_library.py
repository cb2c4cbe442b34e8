"""Stands in for libnvidia-ml beneath the installed `pynvml`, whose own code therefore runs in every test."""

import threading
from dataclasses import dataclass, field

import pynvml as nv

from tenure.model.pool import Host, Pool

LOST = nv.NVML_ERROR_GPU_IS_LOST


def pool_of(gpus=2, model="H100", **more):
    return Pool(hosts=(Host(name="h", gpus=gpus, model=model, **more),))


@dataclass
class Device:
    uuid: str
    name: str = "NVIDIA H100 80GB HBM3"
    slices: "list[Device | None] | None" = None
    pids: list[int] = field(default_factory=list)
    error: int = 0
    utilisation: int | None = None


class Library:
    """It has only calls that read, so any other fails."""

    def __init__(self):
        self.cards, self.handles, self.loaded, self.lacks = [], [], True, set()
        self.answers = threading.Event()
        self.answers.set()

    def _give(self, device, out):
        if not device.error:
            self.handles.append(device)
            nv.cast(out, nv.POINTER(nv.c_size_t))[0] = len(self.handles)
        return device.error

    def _of(self, handle):
        return self.handles[nv.cast(handle, nv.c_void_p).value - 1]

    def call(self, name):
        if name in self.lacks or not hasattr(self, method := name.removeprefix("nvml").lower()):
            raise nv.NVMLError(nv.NVML_ERROR_FUNCTION_NOT_FOUND)
        return lambda *args: getattr(self, method)(*args) or nv.NVML_SUCCESS

    def initwithflags(self, flags):
        return None if self.loaded else nv.NVML_ERROR_DRIVER_NOT_LOADED

    def devicegetcount_v2(self, count):
        count._obj.value = len(self.cards)

    def devicegethandlebyindex_v2(self, index, out):
        return self._give(self.cards[index.value], out)

    def devicegethandlebyuuid(self, uuid, out):
        self.answers.wait()
        for device in (each for card in self.cards for each in (card, *(card.slices or ())) if each):
            if device.uuid.encode() == uuid.value:
                return self._give(device, out)
        return nv.NVML_ERROR_NOT_FOUND

    def devicegetname(self, handle, text, size):
        text.value = self._of(handle).name.encode(errors="surrogateescape")

    def devicegetuuid(self, handle, text, size):
        text.value = self._of(handle).uuid.encode()

    def devicegetmigmode(self, handle, current, pending):
        current._obj.value = self._of(handle).slices is not None
        return nv.NVML_ERROR_NOT_SUPPORTED if "T4" in self._of(handle).name else None

    def devicegetmaxmigdevicecount(self, handle, count):
        count._obj.value = 7

    def devicegetmigdevicehandlebyindex(self, handle, index, out):
        device = dict(enumerate(self._of(handle).slices)).get(index.value)
        return self._give(device, out) if device else nv.NVML_ERROR_NOT_FOUND

    def devicegetutilizationrates(self, handle, rates):
        if (percent := self._of(handle).utilisation) is None:
            return nv.NVML_ERROR_NOT_SUPPORTED
        rates._obj.gpu = percent
        return None

    def devicegetcomputerunningprocesses_v3(self, handle, count, processes):
        if (pids := self._of(handle).pids) is None:
            return nv.NVML_ERROR_NO_PERMISSION
        count._obj.value = len(pids)
        if pids and processes is None:
            return nv.NVML_ERROR_INSUFFICIENT_SIZE
        for index, pid in enumerate(pids):
            processes[index].pid = pid
        return None
