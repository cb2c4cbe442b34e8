"""From the events that a job reports to the few steps that the ledger keeps."""

_BURST = 60
_SECONDS_PER_CHECKPOINT = 10
_SIGNS_OF_WORK = ("restore", "progress", "unit", "checkpointing", "checkpoint", "finish")
_SIGNS_OF_LEAVING = ("notice", "signal", "checkpoint", "exit")


class Steps:
    def __init__(self, *, resumes: bool) -> None:
        self._resumes = resumes
        """An earlier run left a checkpoint, so `start` is not yet the end of restoring."""
        self._working = self._saving = self._warned = False
        self._allowance, self._counted = float(_BURST), 0.0
        self.finished = False
        self.heeded = False
        """Since a notice, it has shown that it may leave with work undone."""

    def warn(self) -> None:
        if not self._warned:
            # The checkpoint that answers a notice is recorded, however many came before.
            self._warned, self._allowance = True, max(self._allowance, 2)

    def take(self, event: str, clock: float) -> list[str]:
        if self.finished:
            return []
        self.heeded |= self._warned and event in _SIGNS_OF_LEAVING
        steps = []
        if not self._working and (event in _SIGNS_OF_WORK or (event == "start" and not self._resumes)):
            self._working = True
            steps.append("working")
        if event == "finish":
            self.finished = True
            steps.append("done")
        elif event == "checkpointing" and not self._saving and self._allow(clock):
            self._saving = True
            steps.append("checkpointing")
        elif event == "checkpoint" and (self._saving or self._allow(clock)):
            self._saving = False
            steps.append("checkpointed")
        elif event in ("progress", "unit") and self._saving:
            self._saving = False
            steps.append("working")
        return steps

    def _allow(self, clock: float) -> bool:
        earned = (clock - self._counted) / _SECONDS_PER_CHECKPOINT
        self._allowance, self._counted = min(_BURST, self._allowance + earned), clock
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True
