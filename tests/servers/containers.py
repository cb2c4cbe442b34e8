"""What `Kubelets` runs in a container's place: a local process, or nothing at all.

A process has no file system of its own. Its volumes are folders, and a variable or an argument that is a
path under a mount, or is the termination message's path, is rewritten to point there.
"""

import json
import os
import re
import signal
import subprocess
import sys
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

import httpx


class Pretended:
    def __init__(self, ignores_sigterm):
        self._ignores_sigterm, self._result = ignores_sigterm, None

    def result(self):
        """The exit code and the termination message, once it has ended."""
        return self._result

    def exit(self, code, message=""):
        self._result = self._result or (code, message)

    def terminate(self, pod):
        if not self._ignores_sigterm(pod):
            self.exit(143)

    def kill(self):
        self.exit(137)

    def refresh(self, pod):
        """It has no files."""


class Container:
    """The pod's first container. Raises LookupError while something that it needs cannot be had."""

    def __init__(self, plane, pod):
        self._plane, self._pod, self._forced = plane, pod, None
        spec = pod["spec"]["containers"][0]
        folder = plane.folder / "pods" / pod["metadata"]["uid"]
        folder.mkdir(parents=True, exist_ok=True)
        self.log, self._message = folder / "log", folder / "termination-log"
        self._message.write_text("")
        self._paths, self._downward = {spec["terminationMessagePath"]: self._message}, []
        volumes = {each["name"]: each for each in pod["spec"].get("volumes", ())}
        try:
            for mount in spec.get("volumeMounts", ()):
                place = self._mount(volumes[mount["name"]], folder)
                self._paths[mount["mountPath"].rstrip("/")] = place / mount.get("subPath", "")
            self.refresh(pod)
            variables = self._variables(spec)
        except httpx.HTTPError as error:
            raise LookupError from error
        words = [
            self._local(_expand(word, variables)) for word in spec.get("command", []) + spec.get("args", [])
        ]
        # The image is taken to hold this Python and what is installed beside it.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        inherent = {"PATH": path, "HOME": str(folder), "HOSTNAME": pod["metadata"]["name"]}
        with self.log.open("ab") as output:
            self._process = subprocess.Popen(
                # Through `env`, a program that is missing is an exit code and a line in the log.
                ["env", *words] if "command" in spec else ["sleep", "infinity"],
                env=inherent | {name: self._local(value) for name, value in variables.items()},
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def result(self):
        if (code := self._process.poll()) is None:
            return None
        self.kill()  # A container's other processes end with its first.
        return self._forced or (128 - code if code < 0 else code, self._message.read_text()[-4096:])

    def exit(self, code, message=""):
        self._forced = code, message
        self.kill()

    def terminate(self, pod):
        self._process.terminate()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def refresh(self, pod):
        for path, field in self._downward:
            _write(path, _field(pod, field))

    def _local(self, text):
        for inside in sorted(self._paths, key=len, reverse=True):
            if text == inside or text.startswith(f"{inside}/"):
                return f"{self._paths[inside]}{text.removeprefix(inside)}"
        return text

    def _variables(self, spec):
        variables = {}
        for each in spec.get("env", ()):
            match each.get("valueFrom"):
                case None:
                    value = _expand(each.get("value", ""), variables)
                case {"fieldRef": {"fieldPath": field}}:
                    value = _field(self._pod, field)
                case {"configMapKeyRef": source}:
                    value = self._data("configmaps", source["name"])[source["key"]]
                case {"secretKeyRef": source}:
                    value = self._data("secrets", source["name"])[source["key"]]
                case other:
                    raise NotImplementedError(other)
            variables[each["name"]] = value
        return variables

    def _mount(self, volume, folder):
        """A claim's folder is shared by the pods that name it, and outlasts them."""
        place = folder / "volumes" / volume["name"]
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        if claim := volume.get("persistentVolumeClaim"):
            place = self._plane.folder / "claims" / self._pod["metadata"]["namespace"] / claim["claimName"]
        place.mkdir(parents=True, exist_ok=True)
        for source in volume.get("projected", {}).get("sources", [volume]):
            self._project(source, place)
        return place

    def _project(self, source, place):
        match source:
            case {"downwardAPI": {"items": items}}:
                self._downward += [(place / each["path"], each["fieldRef"]["fieldPath"]) for each in items]
            case {"serviceAccountToken": wanted}:
                account = self._pod["metadata"]["namespace"], self._pod["spec"]["serviceAccountName"]
                try:
                    token = self._plane.token_for(*account, audience=wanted.get("audience"), pod=self._pod)
                except AssertionError as error:  # The pod has gone meanwhile.
                    raise LookupError from error
                _write(place / wanted["path"], token)
            case {"configMap": wanted} | {"secret": wanted}:
                kind = "secrets" if "secret" in source else "configmaps"
                data = self._data(kind, wanted.get("name") or wanted["secretName"])
                for each in wanted.get("items") or [{"key": key, "path": key} for key in data]:
                    _write(place / each["path"], data[each["key"]])

    def _data(self, kind, name):
        reply = self._plane.admin.get(
            f"/api/v1/namespaces/{self._pod['metadata']['namespace']}/{kind}/{name}"
        )
        data = reply.raise_for_status().json().get("data", {})
        return {key: b64decode(value).decode() for key, value in data.items()} if kind == "secrets" else data


def _expand(text, variables):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda it: variables.get(it[1], it[0]) if it[1] else "$", text)


def _field(pod, path):
    if found := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
        return pod["metadata"].get(found[1], {}).get(found[2], "")
    section, key = path.split(".")
    value = pod[section].get(key, "127.0.0.1" if key.endswith("IP") else "")
    if isinstance(value, dict):
        return "\n".join(f"{name}={json.dumps(text)}" for name, text in sorted(value.items()))
    return value


def _write(path, text):
    """In one step, as the kubelet does, so that a reader never sees half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"..{path.name}")
    draft.write_text(text)
    draft.replace(path)
