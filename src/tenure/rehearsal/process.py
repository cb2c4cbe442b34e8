"""One simulated application: it starts up, works, checkpoints, and leaves when it is warned or stopped."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Literal

from tenure.engine.messages import Exited, Reported
from tenure.model.events import GrantIssued, Step
from tenure.model.scenario import Application
from tenure.model.time import Duration, Instant
from tenure.rehearsal.agenda import Agenda


class _Doing(Enum):
    STARTING = auto()
    WORKING = auto()
    SAVING = auto()
    LEAVING = auto()


class Process:
    """One run. `saved` is the work that its job's checkpoints hold."""

    __slots__ = (
        "agenda",
        "application",
        "doing",
        "done",
        "grant",
        "lapsed",
        "leave",
        "saved",
        "since",
        "turn",
        "warned",
    )

    def __init__(
        self,
        agenda: Agenda,
        grant: GrantIssued,
        application: Application,
        saved: Duration,
        leave: Callable[["Process", Exited], None],
    ) -> None:
        self.agenda, self.grant, self.application, self.leave = agenda, grant, application, leave
        self.saved = self.done = saved
        self.doing, self.warned, self.lapsed = _Doing.STARTING, False, False
        self.since: Instant = agenda.now
        self.turn = 0
        """Counts changes of plan, so that a step that was planned before one is dropped."""

    def start(self) -> None:
        restore = self.application.checkpoint.restore if self.saved else 0
        self._after(self.application.startup + restore, Process._begin)

    def _after(self, delay: Duration, step: Callable[["Process"], None]) -> None:
        self.turn += 1
        if delay:
            self.agenda.at(self.agenda.now + delay, self._take, step, self.turn)
        else:
            step(self)

    def _take(self, step: Callable[["Process"], None], turn: int) -> None:
        if turn == self.turn:
            step(self)

    def _report(self, step: Step) -> None:
        self.agenda.news.append(Reported(self.grant.job, step))

    def _begin(self) -> None:
        self._report(Step.WORKING)
        self._work()

    def _work(self) -> None:
        self.doing, self.since = _Doing.WORKING, self.agenda.now
        left, every = self.application.runtime - self.done, self.application.checkpoint.every
        if every and every < left:
            self._after(every, Process._save)
        else:
            self._after(left, Process._finish)

    def _save(self) -> None:
        self.done += self.agenda.now - self.since
        self.doing = _Doing.SAVING
        self._report(Step.CHECKPOINTING)
        self._after(self.application.checkpoint.takes, Process._saved)

    def _saved(self) -> None:
        self.saved = self.done
        self._report(Step.CHECKPOINTED)
        if self.warned:
            self.stop()
        else:
            self._work()

    def _finish(self) -> None:
        self._report(Step.DONE)
        self._exit(Exited(self.grant.job, self.application.result))

    def warn(self) -> None:
        if not self.application.checkpoint.on_notice or self.warned or self.doing is _Doing.LEAVING:
            return
        self.warned = True
        if self.doing is _Doing.WORKING and self.agenda.now > self.since:
            self._save()
        elif self.doing is not _Doing.SAVING:
            self.stop()

    def stop(self, killed_by: Literal["hardware"] | None = None) -> None:
        if self.doing is not _Doing.LEAVING:
            self._exit(Exited(self.grant.job, None, killed_by or ("lease" if self.lapsed else None)))

    def lose_lease(self, notice: Duration) -> None:
        self.lapsed = True
        if notice:
            self.warn()
        self.agenda.at(self.agenda.now + notice, self.stop)

    def freeze(self) -> None:
        """From now on it neither ends nor leaves unless it is stopped."""
        if self.doing is not _Doing.LEAVING:
            self.turn += 1
            self.warned = True

    def _exit(self, exited: Exited) -> None:
        self.doing = _Doing.LEAVING
        self.turn += 1
        self.leave(self, exited)
