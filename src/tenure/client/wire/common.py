"""What all requests and answers share."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictInt, computed_field

from tenure.model.refusal import in_words

T = TypeVar("T")

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")]
Word = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
Sentence = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00-\x1f\x7f]+$")]
Argument = Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,199}$")]
Count = Annotated[StrictInt, Field(ge=1, le=1024)]
Role = Literal["operator", "tenant", "acceptor", "auditor", "host", "model"]
Provenance = Literal["simulated", "emulated", "measured"]
Standing = Literal["holds", "failed", "unverifiable"]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class Request(Answer):
    model_config = ConfigDict(extra="forbid")


class Page(Answer, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Give it as `after` for the next page. Null on the last.")


class Problem(Answer):
    """An error, as in RFC 9457."""

    type: str = Field(description="`urn:tenure:problem:` and a stable code.")
    title: str
    status: int
    detail: str
    errors: list[str] = []


class Refusal(Answer):
    reason: str
    clause: str
    needed: str
    found: str

    @computed_field(description="The same, as a sentence.")  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return in_words(self.reason, self.clause, self.needed, self.found)


class Event(Answer):
    number: int
    event: dict[str, Any] = Field(description="As in a packet's events.jsonl.")
