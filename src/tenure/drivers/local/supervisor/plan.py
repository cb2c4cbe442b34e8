"""What a supervisor is told at its start. The supervisor imports this only for type checking."""

from typing import TypedDict


class User(TypedDict):
    uid: int
    gid: int
    groups: list[int]


class Walls(TypedDict):
    user: User | None
    """Whom to become. None: stay the server's user."""
    hide: list[str]
    namespaces: bool
    landlock: int
    """The kernel's version of it; 0 for none."""


class Plan(TypedDict):
    folder: str
    """The run's records. Whoever makes this name exist has claimed the grant."""
    grant: bytes
    expires: int
    mark: int
    detach: bool
    command: list[str]
    directory: str
    env: dict[str, str]
    workers: list[dict[str, str]]
    """What each adds to `env`."""
    walls: Walls
    work: str | None
    exchange: str | None
    """The folder of the progress and notice files, beside `work`. Checks and probes have none."""
    signal: int
    lease: tuple[int, int] | None
    """How long it lasts, and the notice at its end. None where the run may finish without one."""
    limit: int | None
    grace: int
    """How long a limit or a notice's deadline is left to a live leader."""
    log_bytes: int
