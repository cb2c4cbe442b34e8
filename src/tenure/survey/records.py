"""What a survey holds. `Survey` is stored as survey.json, so a change here must still open old files.

In any text, `backticks` mark a name or a key.
"""

from datetime import date
from enum import StrEnum
from typing import Final, Literal

from msgspec import Struct

FORMAT: Final = "tenure-survey"
VERSION: Final = 1

TOPICS: Final = {
    "provisioning": "Provisioning",
    "architecture": "Architecture",
    "abstractions": "Consumer abstractions",
    "usage": "Usage tracking",
    "dashboards": "Dashboards",
    "allocation": "Allocation behind the scenes",
    "quotas": "Quotas, priorities and fairness",
    "preemption": "Preemption and its conditions",
    "partitioning": "Partitioning",
}


class Status(StrEnum):
    OBSERVED = "observed"
    ABSENT = "absent"
    DOCUMENTED = "documented"
    STATED = "stated"
    UNANSWERED = "unanswered"


MEANINGS: Final = {
    Status.OBSERVED: "read from the estate or from a dump of it",
    Status.ABSENT: "looked for, and not there",
    Status.DOCUMENTED: "said by a public page, which is cited",
    Status.STATED: "said by a named person",
    Status.UNANSWERED: "could not be looked up, and nobody has said",
}


class Layer(StrEnum):
    """The bands of the diagram, from the user down to the card. Monitoring stands beside them."""

    REQUEST = "request"
    ADMISSION = "admission"
    PLACEMENT = "placement"
    SOFTWARE = "software"
    HARDWARE = "hardware"
    MONITORING = "monitoring"


class Outcome(StrEnum):
    READ = "read"
    PARTIAL = "partial"
    """Cut off, or only an excerpt."""
    UNRECOGNISED = "unrecognised"
    SKIPPED = "skipped"
    DENIED = "denied"
    FAILED = "failed"


class Source(Struct, kw_only=True, omit_defaults=True):
    id: str
    kind: Literal["file", "cluster", "slurm", "prometheus", "page", "meeting"]
    name: str
    date: date
    """A file's own timestamp if it has one, else the day it was saved; for a page, its last update."""
    outcome: Outcome
    holds: str = ""
    """What it was recognised as."""
    note: str = ""
    url: str | None = None


class Part(Struct, frozen=True):
    """A box in the diagram."""

    layer: Layer
    name: str


class Table(Struct, frozen=True):
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


class Finding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    """`TOPIC.QUESTION.WHAT`. It holds no name from the estate, so it is the same in every survey."""
    topic: str
    status: Status
    text: str
    sources: tuple[str, ...]
    date: date
    table: Table | None = None
    feature: str | None = None
    """Its line in the list of features."""
    parts: tuple[Part, ...] = ()
    value: str | None = None
    """`yes`, `no` or a count: its answer to the question, where the question has one to compare."""
    partial: bool = False
    """It bears on the question and leaves it open."""
    by: str | None = None
    confirmed: bool | None = None
    """Of what is documented: whether the team has confirmed the summary that holds it."""

    @property
    def question(self) -> str:
        return question_of(self.id)


class Side(Struct, frozen=True):
    says: str
    sources: tuple[str, ...]


class Conflict(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    """It changes with what the sides say, so an old settlement cannot hide a new disagreement."""
    about: str
    sides: tuple[Side, ...]
    settled_by: str | None = None
    """The id of the statement that settles it, or says that nobody knows."""

    @property
    def question(self) -> str:
        return question_of(self.id)


class Question(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    title: str
    ask: str
    expects: Literal["text", "yes-no", "count"] = "text"
    layer: Layer | None = None
    """Where an answer stands in the diagram."""
    feature: bool = False
    """Whether an answer belongs in the list of features."""

    @property
    def topic(self) -> str:
        return topic_of(self.id)


class Gpus(Struct, frozen=True, kw_only=True):
    """None is "cannot tell", never zero."""

    cards: int | None = None
    """Physical cards, each once."""
    advertised: int | None = None
    """What schedulers offer: whole cards, slices, replicas and virtual GPUs."""
    exact: bool = False
    """False where `cards` is only what could be counted, or sources disagree."""
    slices: int | None = None
    virtual: int | None = None
    held: int | None = None
    """In the units of `advertised`."""
    busy: int | None = None
    """Cards that were working when they were measured."""
    measured: int | None = None


class SurveyedHost(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    model: str | None = None
    cards: int | None = None
    exact: bool = True
    slices: dict[str, int] = {}
    topology: dict[str, str] = {}
    labels: dict[str, str] = {}
    millicpus: int | None = None
    memory_bytes: int | None = None
    replicas: int = 1


class Consumer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A queue, namespace or account that would be a tenant in a contract."""

    name: str
    system: str
    guaranteed: int | None = None
    limit: int | None = None


class Tier(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A priority class, QOS or way of buying that would be a class in a contract."""

    name: str
    system: str
    priority: int = 0
    note: str = ""


class Survey(Struct, frozen=True, kw_only=True):
    """All that was collected. What people say stays in the answers file."""

    format: str = FORMAT
    version: int = VERSION
    title: str
    collected: date
    provider: str | None = None
    team: str | None = None
    """Who runs the estate, as the provider's profile names them."""
    about: str = ""
    redacted: bool = False
    gpus: Gpus
    questions: tuple[Question, ...]
    """Stored, so that a later release's new questions do not reopen a finished survey."""
    findings: tuple[Finding, ...]
    conflicts: tuple[Conflict, ...] = ()
    sources: tuple[Source, ...] = ()
    hosts: tuple[SurveyedHost, ...] = ()
    consumers: tuple[Consumer, ...] = ()
    tiers: tuple[Tier, ...] = ()


def topic_of(dotted: str) -> str:
    return dotted.partition(".")[0]


def question_of(dotted: str) -> str:
    return ".".join(dotted.split(".")[:2])
