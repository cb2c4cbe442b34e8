"""The keys of a job, which are also the columns of a jobs table."""

from typing import Final

from tenure.formats.keys.common import (
    CPUS,
    DURATION,
    FLAG,
    LABELS,
    MAX_HOST_GPUS,
    MEMORY,
    MOMENT,
    PRIORITY,
    PROFILE,
    SEGMENT,
    SPAN,
    defines,
    names_a,
    whole,
)
from tenure.formats.shapes import Either, Fields, Key, ListOf, Record, Scalar, Words, into
from tenure.formats.values import parse_whole
from tenure.model.job import Job
from tenure.model.scenario import Application, Checkpointing, Submission

MAX_WORKERS: Final = 100_000


def _parse_gpus(text: str) -> tuple[int, ...]:
    return tuple(parse_whole(part, least=1, most=MAX_HOST_GPUS) for part in text.split("+"))


_GPUS: Final = Either(
    Scalar(
        "a whole number", _parse_gpus, {"type": ["integer", "string"], "minimum": 1, "pattern": r"^[0-9+ ]+$"}
    ),
    ListOf(whole(1, MAX_HOST_GPUS)),
)


def _workers(fields: Fields) -> tuple[int, ...]:
    sizes: tuple[int, ...] = fields.pop("gpus")
    count: int = fields.get("workers", len(sizes))
    if not sizes:
        raise fields.report("gpus", "gpus is an empty list", "Give the GPUs of each worker.")
    if len(sizes) not in (1, count):
        raise fields.report(
            "workers", f"workers is {count}, and gpus lists {len(sizes)}", "Leave workers out."
        )
    return sizes * count if len(sizes) == 1 else sizes


def _submission(fields: Fields) -> Submission:
    fields["workers"] = _workers(fields)
    fields["require"] = fields.get("require") or None
    at = fields.pop("at", fields.reading.start)
    application = Application(
        **{key: fields.pop(key) for key in Application.__struct_fields__ if key in fields}
    )
    return Submission(at, Job(**fields), application)


CHECKPOINT: Final = Record(
    "checkpoint",
    into(Checkpointing),
    {
        "every": Key(SPAN, "The work between checkpoints. Default: it writes none by the clock."),
        "takes": Key(DURATION, "The time to write one. Default: 0s."),
        "restore": Key(DURATION, "The time to read one back. Default: 0s."),
        "on_notice": Key(FLAG, "Whether it saves and leaves when warned. Default: false."),
    },
)
JOB: Final = Record(
    "a job",
    _submission,
    {
        "name": Key(defines("job"), "Unique in the scenario.", required=True),
        "tenant": Key(names_a("tenant"), "Who submits it.", required=True),
        "class": Key(names_a("class"), "The class that it asks for.", required=True, field="service_class"),
        "at": Key(MOMENT, "When it is submitted. Default: the start."),
        "workers": Key(whole(1, MAX_WORKERS), "How many workers start together. Default: 1."),
        "gpus": Key(_GPUS, "The GPUs of each worker, or a list for unequal ones.", required=True),
        "runtime": Key(DURATION, "The work that it has to do. The allocator never sees this.", required=True),
        "kind": Key(Words(("batch", "service")), "A service has no result. Default: batch."),
        "model": Key(SEGMENT, "The GPU model. Default: any one model."),
        "slice": Key(PROFILE, "A MIG profile; gpus then counts slices."),
        "data": Key(names_a("data class"), "The class of its data."),
        "require": Key(LABELS, "The labels that its hosts must have."),
        "cpus": Key(CPUS, "The CPUs of each worker.", field="millicpus"),
        "memory": Key(MEMORY, "The memory of each worker.", field="memory_bytes"),
        "priority": Key(PRIORITY, "Higher goes first in line. Default: 0."),
        "limit": Key(SPAN, "The longest that a run may last."),
        "startup": Key(DURATION, "From each start until the application works. Default: 0s."),
        "checkpoint": Key(CHECKPOINT, "How the application saves its work."),
        "result": Key(Words(("accepted", "rejected", "failed")), "How it turns out. Default: accepted."),
    },
)
