"""Mistakes in what a user gave us."""

from collections.abc import Iterable

from msgspec import Struct


class Problem(Struct, frozen=True):
    """One mistake: what is wrong, what to do about it, and where it stands."""

    cause: str
    remedy: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        where = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        text = f"{where}: {self.cause}" if where else self.cause
        return f"{text.rstrip('.')}. {self.remedy}" if self.remedy else text


class InputError(Exception):
    """Input that cannot be used, with every mistake that was found in it."""

    def __init__(self, problems: Problem | Iterable[Problem]) -> None:
        self.problems = (problems,) if isinstance(problems, Problem) else tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))
