"""A client that sends whatever it is told to, whenever it is told to."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from tenure.model.pool import Fabric, PooledGpu, Timing

FABRIC = Fabric(
    name="f1",
    slots={"a": 2, "b": 1},
    gpus=(
        PooledGpu(name="g0", model="L40S", attached="a", device="gpu0"),
        PooledGpu(name="g1", model="A100", device="gpu1"),
    ),
    timing=Timing(detach=0, attach=0, ready=0),
    machines={"a": "mach-a"},
)
_WRITES = {
    "edit": ("POST", "fabric/edit"),
    "attach": ("POST", "relate/gpu"),
    "detach": ("DELETE", "relate/gpu"),
    "reprogram": ("POST", "fabric/reprogram"),
    "cancel": ("POST", "fabric/edit/cancel"),
}


class Careless:
    def __init__(self, url, **options):
        self.url = url
        self.http = httpx.Client(base_url=f"{url}/liqid/api/v2/", trust_env=False, timeout=60, **options)

    def get(self, path, **query):
        reply = self.http.get(path, params=query or None).raise_for_status().json()["response"]
        assert (reply["errors"], reply["code"]) == (None, 0)
        return reply["data"]

    def login(self, label, auth=None):
        key = self.http.post(f"digest/{label}", auth=auth).json()["response"]["data"][0]["digest_key"]
        self.http.headers["X-API-Key"] = key
        return key

    def body(self, host, gpu=None):
        (machine,) = self.get("machine", mach_name=FABRIC.machines.get(host, host))
        if not gpu:
            return machine
        (status,) = [each for each in self.get("status/gpu") if each["name"] == f"gpu{gpu[1:]}"]
        inner = {"deviceStatus": status, "group": self.get("group")[0]}
        return {"groupDeviceRelator": inner, "machine": machine}

    def send(self, call, body, **options):
        return self.http.request(*_WRITES[call], json=body, **options)

    def write(self, call, host, gpu=None):
        """What it heard, in a word."""
        body = self.body(host, gpu)
        try:
            reply = self.send(call, body)
            errors = reply.json()["response"]["errors"]
        except (httpx.TransportError, ValueError):
            return "lost"
        return "lost" if reply.status_code in (202, 500) else "refused" if errors else "done"

    def stage(self, call, host, gpu):
        assert [self.write("edit", host), self.write(call, host, gpu)] == ["done", "done"]

    def change(self, call, host, gpu):
        self.stage(call, host, gpu)
        return self.write("reprogram", host)

    def listed(self):
        return {each["name"]: each["mname"] for each in self.get("predevice", dev_type="gpu")}

    def host(self, path, method="GET"):
        return self.http.request(method, f"{self.url}/emulator/hosts/{path}")

    def seen(self, host):
        return self.host(host).raise_for_status().json()["gpus"]


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)
    return found


@contextmanager
def holding(devices):
    """A live process that has these GPUs."""
    command = [sys.executable, "-S", "-c", "print(flush=True); open(0).read()"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": devices}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process.pid
