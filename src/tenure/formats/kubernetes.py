"""Kubernetes objects as kubectl writes them: JSON or YAML, lists, single objects, several documents.

A list is read item by item, so a dump of any size costs little more memory than its bytes. Whatever is whole
is yielded before a fault is raised, so a caller may keep what stands above the cut in a file.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import pairwise
from typing import Any, Final

import msgspec
import yaml
from msgspec import Raw, Struct

from tenure.formats.document import parse_documents
from tenure.model.errors import InputError, Problem

_QUANTITY: Final = re.compile(r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)([a-zA-Z]*)")
_SUFFIXES: Final = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}

_OPENS_AS_JSON: Final = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\]])')
_JSON_ITEMS: Final = re.compile(r'(\{[^\[]{0,4000}?"items"\s*:\s*)?\[')
_SURROGATE: Final = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPES: Final = re.compile(rb"(?i)(?P<whole>\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")
_JSON_GAP: Final = re.compile(r"[\s,]*")
_YAML_BREAK: Final = re.compile(rb"\n(?:---|\.\.\.)[ \t]*(?:#[^\n]*)?\r?(?=\n|\Z)")
_YAML_ITEMS: Final = re.compile(rb"^items:[ \t]*\r?(?=\n(?:[ \t]*(?:#.*)?\r?\n)*( *)-\s)", re.MULTILINE)
_YAML_TOP_KEY: Final = re.compile(rb"\n[^\s#-]")
_YAML_ANCHOR: Final = re.compile(rb" &([\w-]+)\s")
_DUMP_AGAIN: Final = "Dump it again."


class KubeObject(Struct, frozen=True, kw_only=True):
    group: str
    """Empty for the core group. Two groups may each have a kind of one name, so key on both."""
    kind: str
    namespace: str | None
    name: str
    body: dict[str, Any]
    line: int | None = None
    """Where it starts; known in YAML only."""
    listed: bool = False


class ListEnd(Struct, frozen=True):
    """A list was read to its end. `kind` is that of its items, or empty for kubectl's mixed `List`."""

    group: str
    kind: str


class Other(Struct, frozen=True):
    """A document, or an item of a list, that is no Kubernetes object."""

    value: Any


Entry = KubeObject | ListEnd | Other


def quantity(value: object) -> Decimal:
    """A resource quantity such as `8`, `8000m` or `128Gi`. Raises ValueError for anything else."""
    found = _QUANTITY.fullmatch(str(value).strip())
    if not found or found[2] not in _SUFFIXES:
        raise ValueError(f"{value!r} is not a Kubernetes quantity")
    amount = Decimal(found[1]) * _SUFFIXES[found[2]]
    return Decimal(int(amount)) if amount == int(amount) else amount.normalize()


def dig(value: Any, *path: str) -> Any:
    """What stands under the keys, or None where one is missing."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def read_objects(data: bytes, file: str) -> Iterator[KubeObject]:
    """The objects in UTF-8 text. Raises InputError where it is cut off, or is neither JSON nor YAML."""
    return (entry for entry in read_entries(data, file) if isinstance(entry, KubeObject))


def read_entries(data: bytes, file: str) -> Iterator[Entry]:
    """Like `read_objects`, with the ends of lists and the documents that are something else."""
    try:
        yield from _json(data, file) if _OPENS_AS_JSON.match(data) else _yaml(data, file)
    except RecursionError:
        raise InputError(Problem("it is nested too deeply to be kubectl's output", file=file)) from None


def _entry(value: Any, head: dict[str, Any] | None, line: int | None = None) -> Entry:
    """The API server's own lists name the kind once, in their head, and leave it out of the items."""
    if not isinstance(value, dict):
        return Other(value)
    kind = value.get("kind") or str(dig(head, "kind") or "").removesuffix("List")
    version = value.get("apiVersion") or dig(head, "apiVersion")
    if not (kind and version and isinstance(kind, str)):
        return Other(value)
    namespace = dig(value, "metadata", "namespace")
    return KubeObject(
        group=str(version).rpartition("/")[0],
        kind=kind,
        namespace=str(namespace) if namespace else None,
        name=str(dig(value, "metadata", "name") or ""),
        body=value,
        line=line,
        listed=head is not None,
    )


def _list(head: dict[str, Any], items: Iterable[tuple[Any, int | None]]) -> Iterator[Entry]:
    for item, line in items:
        yield _entry(item, head, line)
    if not dig(head, "metadata", "continue"):
        group = str(head.get("apiVersion", "")).rpartition("/")[0]
        yield ListEnd(group, str(head.get("kind", "")).removesuffix("List"))


def _document(value: Any, line: int | None = None) -> Iterator[Entry]:
    if isinstance(value, list):
        yield from _list({}, ((item, line) for item in value))
    elif isinstance(value, dict) and "items" in value and isinstance(value["items"], list | None):
        yield from _list(value, ((item, line) for item in value["items"] or ()))
    elif value is not None:
        yield _entry(value, None, line)


class _JsonList(Struct):
    items: list[Raw]
    apiVersion: str = ""  # noqa: N815
    kind: str = ""
    metadata: Any = None


def _json(data: bytes, file: str) -> Iterator[Entry]:
    if _SURROGATE.search(data):  # Half a pair is no character. Kubernetes replaces it too.
        data = _ESCAPES.sub(lambda found: found["whole"] or rb"\ufffd", data)
    try:
        whole = msgspec.json.decode(data, type=_JsonList)
    except (msgspec.DecodeError, UnicodeDecodeError):
        yield from _json_documents(data.decode(errors="replace"), file)
    else:
        yield from _list(msgspec.structs.asdict(whole), ((_item(each, file), None) for each in whole.items))


def _item(item: Raw, file: str) -> Any:
    try:
        return json.loads(bytes(item).decode(errors="replace"))
    except ValueError:
        raise InputError(Problem("it holds a number of thousands of digits", _DUMP_AGAIN, file)) from None


def _json_documents(text: str, file: str) -> Iterator[Entry]:
    """One document after another, as `cat` and `kubectl cluster-info dump` join them."""
    decode, at = json.JSONDecoder().raw_decode, 0
    while (at := _past_gap(text, at)) < len(text):
        try:
            value, at = decode(text, at)
        except ValueError as error:
            yield from _whole_items(text, at)
            stop = getattr(error, "pos", at)
            rest = text[stop:].strip()
            cut = "\n" not in rest and not rest.endswith(("}", "]")) and text[at] in "{["
            cause = "the JSON is cut off" if cut else f"this is not JSON ({getattr(error, 'msg', error)})"
            raise InputError(Problem(cause, _DUMP_AGAIN, file, text.count("\n", 0, stop) + 1)) from None
        yield from _document(value)


def _past_gap(text: str, at: int) -> int:
    gap = _JSON_GAP.match(text, at)
    return gap.end() if gap else at


def _whole_items(text: str, at: int) -> Iterator[Entry]:
    """The items that stand before the fault in a broken list."""
    if not (opening := _JSON_ITEMS.match(text, at)):
        return
    decode, at = json.JSONDecoder().raw_decode, opening.end()
    try:
        head = json.loads(opening[1] + "null}") if opening[1] else {}
        while True:
            item, at = decode(text, _past_gap(text, at))
            yield _entry(item, head)
    except ValueError:
        return


def _yaml(data: bytes, file: str) -> Iterator[Entry]:
    # rapidyaml would give a document that opens with a marker as a list of documents.
    opening = _YAML_BREAK.match(b"\n" + data[:1000])
    line, first = 1, opening.end() - 1 if opening else 0
    for start, end in pairwise([first, *(found.end() for found in _YAML_BREAK.finditer(data)), len(data)]):
        text = data[start:end]
        yield from _yaml_document(text.rpartition(b"\n")[0] + b"\n" if end < len(data) else text, file, line)
        line += text.count(b"\n")


def _yaml_document(text: bytes, file: str, line: int) -> Iterator[Entry]:
    items = _YAML_ITEMS.search(text)
    # An anchor may be used by any later item, so such a list cannot be read in pieces.
    if not items or _has_alias(text):
        blank = len(text) - len(text.lstrip())
        yield from _document(_load(text, file, line), line + text.count(b"\n", 0, blank))
        return
    after = _YAML_TOP_KEY.search(text, items.end())
    end = after.start() + 1 if after else len(text)
    dash = re.compile(rb"\n" + items[1] + rb"-\s")
    starts = [found.start() + 1 for found in dash.finditer(text, items.end(), end)]
    try:
        head = _load(text[: items.start()] + text[end:], file, line)
    except InputError:
        head = None

    def pieces(edges: list[int]) -> Iterator[tuple[Any, int]]:
        here = line + text.count(b"\n", 0, starts[0])
        for start, stop in pairwise(edges):
            if not isinstance(piece := _load(text[start:stop], file, here), list):
                raise InputError(Problem("is not valid YAML: the list breaks off", _DUMP_AGAIN, file, here))
            yield from ((item, here) for item in piece)
            here += text.count(b"\n", start, stop)

    if str(dig(head, "kind")).endswith("List"):
        yield from _list(head, pieces([*starts, end]))
        return
    # kubectl writes `kind: List` last. Without it the last item may be half of one.
    yield from (_entry(item, {}, at) for item, at in pieces([*starts, end] if after else starts))
    last = line + text.rstrip().count(b"\n")
    raise InputError(Problem("the list is cut off: it does not end in `kind: List`", _DUMP_AGAIN, file, last))


def _has_alias(text: bytes) -> bool:
    """An ampersand alone proves nothing: pods' shell commands are full of them."""
    return any(b"*" + name in text for name in set(_YAML_ANCHOR.findall(text)))


def _load(text: bytes, file: str, line: int) -> Any:
    """rapidyaml is much the faster. PyYAML resolves anchors and explains mistakes."""
    import ryml  # type: ignore[import-untyped]

    if text.strip() and not _has_alias(text):
        try:
            with _standard_error_shut():
                return msgspec.json.decode(ryml.emit_json(ryml.parse_in_arena(text)))
        except Exception:  # Its errors share no narrower base.
            pass
    return _load_carefully(text, file, line)


def _load_carefully(data: bytes, file: str, line: int) -> Any:
    text = data.decode(errors="replace")
    try:
        # It refuses more nesting or aliases than anything could walk through.
        parse_documents(text, file, [])
        return yaml.safe_load(text)
    except InputError:
        parse_documents("\n" * (line - 1) + text, file, [])  # Again, for the lines of the whole file.
        raise
    except (
        yaml.YAMLError,
        ValueError,
        LookupError,
        AttributeError,
    ) as error:  # A tag can raise any of these.
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "a bad value"
        problem = Problem(f"is not valid YAML: {cause}", None, file, line + (mark.line if mark else 0))
        raise InputError(problem) from None


@contextmanager
def _standard_error_shut() -> Iterator[None]:
    """rapidyaml prints each error from C before it raises it."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
