"""The emulated hosts, as their agents reach them under /emulator/hosts/."""

import threading

from tenure.emulators.rack import Rack, holders
from tenure.emulators.web import Response, json_response, problem
from tenure.formats.spelling import quoted


def answer(rack: Rack, lock: threading.Condition, method: str, host: str, path: list[str]) -> Response:
    if host not in rack.hosts:
        return problem(404, f"the fabric has no host {quoted(host)}")
    held = holders()  # Slow, so not under the lock.
    with lock:
        if rack.hosts[host].blind:
            return problem(503, "the host's GPU driver does not answer (emulated)")
        match method, path:
            case "GET", []:
                return json_response(rack.view(host, held))
            case "POST", ["rescan"]:
                for each in rack.within(host):
                    each.released = False
                return json_response({})
            case "POST", ["gpus", uuid, "release"]:
                card = next((each for each in rack.within(host) if each.uuid == uuid), None)
                if not card:
                    return problem(404, f"{host} has no GPU {quoted(uuid)}")
                if pids := held.get(uuid):
                    return problem(409, f"it is held by process {', '.join(map(str, pids))}")
                card.released = True
                return json_response({})
    return problem(404, "an emulated host has no such call")
