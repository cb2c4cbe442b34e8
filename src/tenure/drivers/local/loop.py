"""Brings what happens on other threads and in other processes to the one thread that polls."""

import heapq
import itertools
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

from tenure.model.time import SECOND, Duration

Task: TypeAlias = Callable[[], None]


class Loop:
    def __init__(self, wake: Task) -> None:
        self._wake, self._closed = wake, False
        self._inbox: deque[tuple[float, Task]] = deque()
        self._timers: list[tuple[float, int, Task]] = []
        self._order = itertools.count()
        self._listeners: dict[int, Task] = {}
        self._epoll, self._quit = select.epoll(), os.eventfd(0)
        self._epoll.register(self._quit, select.EPOLLIN)
        self._thread = threading.Thread(target=self._listen, name="tenure-runs", daemon=True)
        self._thread.start()

    def later(self, delay: Duration, task: Task) -> None:
        """From any thread."""
        if not self._closed:
            self._inbox.append((time.monotonic() + delay / SECOND, task))
            if not delay:
                self._wake()

    def listen(self, pipe: int, task: Task) -> None:
        """Takes the pipe over. The task runs whenever it stirs, and perhaps when it has not."""
        self._listeners[pipe] = task
        self._epoll.register(pipe, select.EPOLLIN | select.EPOLLET)

    def drop(self, pipe: int) -> None:
        if self._listeners.pop(pipe, None):
            self._epoll.unregister(pipe)
        os.close(pipe)

    def _listen(self) -> None:
        while not self._closed:
            for pipe, _ in self._epoll.poll():
                if task := self._listeners.get(pipe):
                    self.later(0, task)

    def turn(self) -> None:
        for _ in range(len(self._inbox)):
            due, task = self._inbox.popleft()
            heapq.heappush(self._timers, (due, next(self._order), task))
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()

    def close(self) -> None:
        self._closed = True
        os.eventfd_write(self._quit, 1)
        self._thread.join()
        self._epoll.close()
        for pipe in (self._quit, *self._listeners):
            os.close(pipe)
