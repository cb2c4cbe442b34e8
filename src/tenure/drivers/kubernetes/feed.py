"""Following one kind of object in a cluster: list, then watch, for ever."""

import logging
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from time import monotonic
from typing import Final, Generic, TypeAlias, TypeVar

import msgspec
from msgspec import Raw, Struct

from tenure.drivers.kubernetes.api import JSON, Api, ApiError, Status, Stream, read

T = TypeVar("T")

PAGE_ITEMS: Final = 500
WATCH_SECONDS: Final = 20
"""The server is asked to end each watch then. One that stays silent for half as long again is dead."""
UNSERVED_SECONDS: Final = 60
"""How often an optional API is asked for."""

_LIST_SECONDS: Final = 60
_PAUSES: Final = (0.1, 0.5, 1, 2, 4)
_LONGEST_PAUSE: Final = 60
_METADATA: Final = JSON + ";as={};g=meta.k8s.io;v=v1"
_LIST_AGAIN: Final = (404, 410, 504)
"""The API is gone; the version is too old; the version is too new, as after etcd is restored."""

log = logging.getLogger(__name__)


class Listed(Struct, Generic[T]):
    """All that there is now. Whatever was told before and is not here has gone."""

    items: list[T]


class Changed(Struct, Generic[T]):
    item: T


class Deleted(Struct, Generic[T]):
    item: T


Change: TypeAlias = Listed[T] | Changed[T] | Deleted[T]


class _Metadata(Struct, rename={"version": "resourceVersion", "more": "continue"}):
    name: str = ""
    namespace: str = ""
    version: str = ""
    more: str = ""


class _Object(Struct):
    metadata: _Metadata


class _Page(_Object):
    items: list[Raw] | None = None


class _Event(Struct):
    type: str
    object: Raw


class Feed(Generic[T]):
    """`tell` is called in the feed's own thread, in order. `optional`: an API that is not served is empty."""

    def __init__(
        self,
        api: Api,
        path: str,
        kind: type[T],
        tell: Callable[[Change[T]], None],
        *,
        params: Mapping[str, str] | None = None,
        metadata_only: bool = False,
        optional: bool = False,
    ) -> None:
        self.path = path
        self.listed = threading.Event()
        """Set once the first list has been told."""
        self.trouble: ApiError | None = None
        self.served = True
        self._api, self._tell, self._params = api, tell, dict(params or {})
        self._decoder = msgspec.json.Decoder(kind)
        self._metadata_only, self._optional = metadata_only, optional
        self._version: str | None = None
        self._behind_since: float | None = monotonic()
        self._stream: Stream | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, name=f"feed {path}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """A list that is under way is not waited for, and is not told."""
        self._closed.set()
        if stream := self._stream:
            stream.interrupt()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(0.5)

    def behind_for(self) -> float:
        """For how many seconds changes may have been missed: 0 while watching."""
        since = self._behind_since
        return 0 if since is None else monotonic() - since

    def _follow(self) -> None:
        failures = 0
        while not self._closed.is_set():
            began, pause = monotonic(), 0.0
            try:
                if self._version is None:
                    self._list()
                self._watch()
            except ApiError as error:
                pause = self._recover(error)
            # Even watches that end well must not follow one another at full speed.
            failures = 0 if monotonic() - began > 1 and not self.trouble else failures + 1
            if failures:
                pause = max(pause, _PAUSES[min(failures, len(_PAUSES)) - 1] * random.uniform(0.5, 1))
            self._closed.wait(pause)

    def _recover(self, error: ApiError) -> float:
        """Returns how long to wait at least."""
        if error.status in _LIST_AGAIN:
            self._version = None
        if error.status == 404 and self._optional:
            if self.served:
                self._say(Listed([]))
            self.served, self.trouble, self._behind_since = False, None, None
            self.listed.set()
            return UNSERVED_SECONDS
        self._behind_since = self._behind_since or monotonic()
        if error.status != 410 and not self._closed.is_set():
            if not self.trouble or self.trouble.status != error.status:
                log.warning("Cannot follow %s, and will keep trying: %s", self.path, error)
            self.trouble = error
        return min(error.retry_after or 0, _LONGEST_PAUSE)

    def _list(self) -> None:
        items: list[T] = []
        params, accept = self._params | {"limit": str(PAGE_ITEMS)}, self._accept("PartialObjectMetadataList")
        while not self._closed.is_set():
            reply = self._api.call("GET", self.path, params=params, accept=accept, timeout=_LIST_SECONDS)
            page = read(reply, _Page)
            if not page.metadata.version:  # Taken for an empty list, it would end every run.
                raise ApiError(None, "it is not what Kubernetes sends: the list has no resourceVersion")
            items += (item for raw in page.items or () for item in self._decoded(raw))
            if not page.metadata.more:
                self._version, self.served = page.metadata.version, True
                self._say(Listed(items))
                self.listed.set()
                return
            params["continue"] = page.metadata.more

    def _watch(self) -> None:
        if self._closed.is_set():
            return
        params = self._params | {
            "watch": "true",
            "resourceVersion": self._version or "",
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        accept, heard = self._accept("PartialObjectMetadata"), monotonic()
        try:
            with self._api.stream(self.path, params=params, accept=accept, silence=WATCH_SECONDS * 1.5) as it:
                if self.trouble:
                    log.info("Following %s again", self.path)
                self._stream, self.trouble, self._behind_since = it, None, None
                for line in () if self._closed.is_set() else it.lines():
                    heard = monotonic()
                    self._apply(read(line, _Event))
                    if self._version is None:
                        return
        except ApiError:
            # A watch that is overdue may have been dead ever since it was last heard.
            if monotonic() - heard > WATCH_SECONDS:
                self._behind_since = self._behind_since or heard
            raise
        finally:
            self._stream = None

    def _apply(self, event: _Event) -> None:
        if event.type == "ERROR":
            status = read(event.object, Status)
            raise ApiError(status.code, status.message)
        self._version = read(event.object, _Object).metadata.version
        if event.type == "BOOKMARK":
            return
        if items := list(self._decoded(event.object)):
            self._say(Deleted(items[0]) if event.type == "DELETED" else Changed(items[0]))
        elif event.type == "DELETED":
            self._version = None  # It may have been readable once, and only a list can say that it has gone.

    def _decoded(self, raw: Raw) -> Iterator[T]:
        """The item, or nothing."""
        try:
            item = self._decoder.decode(raw)
        except (ValueError, RecursionError) as error:
            named = _Metadata()
            with suppress(ApiError):
                named = read(raw, _Object).metadata
            name = f"{named.namespace}/{named.name}".lstrip("/")
            log.warning("Skipped %r in %s, which cannot be read: %s", name, self.path, error)
        else:
            yield item

    def _say(self, change: Change[T]) -> None:
        try:
            if not self._closed.is_set():
                self._tell(change)
        except Exception:
            log.exception("A change in %s was not taken in", self.path)

    def _accept(self, partial: str) -> str:
        return _METADATA.format(partial) if self._metadata_only else JSON
