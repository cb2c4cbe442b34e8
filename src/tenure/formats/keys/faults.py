"""The keys under `faults` and `actions`."""

from typing import Any, Final

from tenure.formats.keys.common import DURATION, MOMENT, NAME, SPAN, TEXT, names_a, whole
from tenure.formats.shapes import Either, Fields, Key, Kinds, Record, Scalar, Words
from tenure.formats.spelling import quoted
from tenure.formats.times import parse_duration
from tenure.formats.values import parse_flag
from tenure.model import scenario

FOREVER_WORD: Final = "forever"

_AT: Final = {"at": Key(MOMENT, "When. Default: the start.")}
_FOR: Final = {"for": Key(SPAN, "How long it lasts. Default: for ever.")}
_HOST: Final = Key(names_a("host"), "The host.", required=True)
_FABRIC: Final = Key(names_a("fabric"), "The fabric.", required=True)
_GPU: Final = Key(names_a("pooled GPU"), "The pooled GPU.", required=True)
_JOB: Final = Key(names_a("job"), "The job.", required=True)
_EFFECT: Final = Key(
    Words(("detach", "attach")), "Which call it strikes, once: detach or attach.", required=True
)
_BY: Final = Key(NAME, "The operator.", required=True)


def _parse_applied(text: str) -> dict[str, Any]:
    if text[:1].isdigit():
        return {"applied": True, "delay": parse_duration(text)}
    return {"applied": parse_flag(text)}


def _entry(struct: Any, about: str, keys: dict[str, Key], **defaults: Any) -> tuple[str, Record]:
    def build(fields: Fields) -> Any:
        del fields["kind"]
        at = fields.setdefault("at", fields.reading.start)
        if "for" in fields:
            fields["until"] = at + fields.pop("for")
        fields.update(fields.pop("outcome", {}))
        if "approver" in fields and fields["approver"] == fields["by"]:
            cause = f"{quoted(fields['by'])} cannot approve their own resolution"
            raise fields.report("approver", cause, "Name a second person.")
        return struct(**defaults | fields)

    kind = struct.__struct_config__.tag
    when = _AT | _FOR if "until" in struct.__struct_fields__ else _AT
    return kind, Record(kind, build, {"kind": Key(Words([kind]), about, required=True)} | keys | when)


FAULT: Final = Kinds(
    "fault",
    dict(
        [
            _entry(scenario.HostDown, "A host fails.", {"host": _HOST}),
            _entry(
                scenario.GpuDown,
                "Some of a host's GPUs fail.",
                {"host": _HOST, "gpus": Key(whole(1), "How many. Default: 1.")},
            ),
            _entry(
                scenario.SlowExit,
                "A job's process outlives its exit.",
                {
                    "job": _JOB,
                    "by": Key(
                        Either(Words({FOREVER_WORD: None}), DURATION),
                        "By how long, or forever.",
                        required=True,
                    ),
                },
            ),
            _entry(
                scenario.ReplyLost,
                "A call to the fabric gets no reply.",
                {
                    "effect": _EFFECT,
                    "applied": Key(
                        Scalar("true, false or a delay", _parse_applied, {"type": ["boolean", "string"]}),
                        "Whether it landed: true, false, or after what delay.",
                        required=True,
                        field="outcome",
                    ),
                },
            ),
            _entry(
                scenario.ReplyFalse,
                "The fabric says done, and it is not.",
                {
                    "effect": _EFFECT,
                    "host_sees": Key(
                        Words(("nothing", "another")), "What the host then sees. Default: nothing."
                    ),
                },
            ),
            _entry(scenario.CallRefused, "The fabric refuses a call.", {"effect": _EFFECT}),
            _entry(
                scenario.ForeignEdit, "Somebody else has an edit open on the fabric.", {"fabric": _FABRIC}
            ),
            _entry(
                scenario.GpuMoved,
                "Somebody moves a GPU without asking.",
                {"gpu": _GPU, "to": Key(names_a("host"), "Its new host. Default: none.")},
                to=None,
            ),
            _entry(
                scenario.VersionChanged,
                "A component is upgraded.",
                {
                    "fabric": _FABRIC,
                    "component": Key(NAME, "As a configuration's versions name it.", required=True),
                    "version": Key(TEXT, "The new version.", required=True),
                },
            ),
            _entry(
                scenario.PrerequisiteLost,
                "A prerequisite stops holding.",
                {"name": Key(names_a("prerequisite"), "The prerequisite.", required=True)},
            ),
            _entry(scenario.ObserverBlind, "The fabric's inventory cannot be read.", {"fabric": _FABRIC}),
            _entry(scenario.HostNotReady, "A host does not become ready after an attach.", {"host": _HOST}),
            _entry(scenario.AllocatorCrash, "The allocator is down.", {}),
            _entry(scenario.LedgerDown, "The ledger refuses writes.", {}),
        ]
    ),
)
ACTION: Final = Kinds(
    "action",
    dict(
        [
            _entry(
                scenario.Resolve,
                "Two operators fence the fabric and have a quarantined GPU read again.",
                {
                    "gpu": _GPU,
                    "by": _BY,
                    "approver": Key(NAME, "The second operator.", required=True),
                    "fence": Key(TEXT, "The evidence that the call can no longer land.", required=True),
                },
            ),
            _entry(
                scenario.ClearHost, "An operator lets an excluded host back in.", {"host": _HOST, "by": _BY}
            ),
            _entry(scenario.Cancel, "A tenant cancels a job.", {"job": _JOB}),
        ]
    ),
)
