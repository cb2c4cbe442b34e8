"""From an AdmissionReview to its answer."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any, Final

import msgspec

from tenure.model.errors import InputError
from tenure.server.webhook.jobs import govern_job, keep_job
from tenure.server.webhook.pods import Object, Settings, govern_pod


class _Kind(msgspec.Struct):
    kind: str
    group: str = ""


class _Request(msgspec.Struct, rename="camel"):
    uid: str
    kind: _Kind
    operation: str
    object: msgspec.Raw
    old_object: Object | None = None


class _Review(msgspec.Struct):
    request: _Request


_HEAD: Final = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}


class NotAReviewError(Exception):
    """No API server sent this."""


def answer(body: bytes, settings: Settings) -> bytes:
    try:
        request = msgspec.json.decode(body, type=_Review).request
        response = {"uid": request.uid} | _respond(request, settings)
    except (ValueError, msgspec.DecodeError, LookupError, TypeError, AttributeError, RecursionError) as error:
        # An API server sends only objects that it has decoded, whose fields have their types.
        raise NotAReviewError(f"{type(error).__name__}: {error}") from None
    return msgspec.json.encode(_HEAD | {"response": response})


def _respond(request: _Request, settings: Settings) -> Object:
    before, after = msgspec.json.decode(request.object), msgspec.json.decode(request.object)
    try:
        match request.kind.group, request.kind.kind, request.operation:
            case "", "Pod", "CREATE":
                warnings = govern_pod(after, settings)
            case "batch", "Job", "CREATE":
                warnings = govern_job(after)
            case "batch", "Job", "UPDATE" if request.old_object:
                warnings = keep_job(after, request.old_object)
            case _:
                warnings = []
    except InputError as error:
        message = " ".join(str(each) if each.remedy else f"{each}." for each in error.problems)
        return {"allowed": False, "status": {"code": 400, "message": message}}
    response: Object = {"allowed": True, "warnings": [f"Tenure: {each}" for each in warnings]}
    if patch := list(_differences(before, after, "")):
        response |= {"patchType": "JSONPatch", "patch": b64encode(msgspec.json.encode(patch)).decode()}
    return response


def _differences(before: Any, after: Any, path: str) -> Iterator[Object]:
    """A JSON patch. A list that differs is replaced whole."""
    if before == after:
        return
    if not (isinstance(before, dict) and isinstance(after, dict)):
        yield {"op": "replace", "path": path, "value": after}
        return
    for key in before | after:
        inner = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
        if key not in after:
            yield {"op": "remove", "path": inner}
        elif key not in before:
            yield {"op": "add", "path": inner, "value": after[key]}
        else:
            yield from _differences(before[key], after[key], inner)
