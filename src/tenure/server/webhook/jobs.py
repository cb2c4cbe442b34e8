"""What a batch Job with a GPU template is given, so that a preemption costs it no retry."""

from collections.abc import Iterator
from typing import Final

from tenure.drivers.kubernetes import names
from tenure.formats.kubernetes import dig
from tenure.server.webhook.marks import PREFIX, check_marks
from tenure.server.webhook.pods import Object, asks_for_gpus

_RULE: Final = {
    "action": "Ignore",
    "onPodConditions": [{"type": each, "status": "True"} for each in ("DisruptionTarget", names.INTERRUPTED)],
}
_MOST_RULES: Final = 20
_COSTLY: Final = "a preemption may count against this Job's backoffLimit"


def govern_job(job: Object) -> list[str]:
    """Changes a new Job in place. Returns warnings, and raises InputError to refuse it."""
    spec = job["spec"]
    template = spec["template"]
    if not asks_for_gpus(template["spec"]):
        return []
    for mark in _marks(job):
        _mark(template, *mark)
    warnings = check_marks(template.get("metadata", {}))
    if template["spec"].get("restartPolicy") != "Never":
        return [*warnings, f"{_COSTLY}: set restartPolicy to Never"]
    if _RULE not in _rules(spec) and len(_rules(spec)) >= _MOST_RULES:
        return [*warnings, f"{_COSTLY}: its podFailurePolicy has no room for Tenure's rule"]
    _put_rule_first(spec)
    return warnings


def keep_job(job: Object, old: Object) -> list[str]:
    """What a Job was given is immutable, so applying its first manifest again must not take that away."""
    for field, key, _ in _marks(job):
        if (copied := dig(old, "spec", "template", "metadata", field, key)) is not None:
            _mark(job["spec"]["template"], field, key, copied)
    if _rules(old["spec"])[:1] == [_RULE]:
        _put_rule_first(job["spec"])
    return []


def _marks(job: Object) -> Iterator[tuple[str, str, str]]:
    for field in ("labels", "annotations"):
        for key, value in job.get("metadata", {}).get(field, {}).items():
            if key.startswith(PREFIX):
                yield field, key, value


def _mark(template: Object, field: str, key: str, value: str) -> None:
    """The template's own value wins."""
    template.setdefault("metadata", {}).setdefault(field, {}).setdefault(key, value)


def _rules(spec: Object) -> list[Object]:
    return spec.get("podFailurePolicy", {}).get("rules") or []


def _put_rule_first(spec: Object) -> None:
    rules = [_RULE, *(each for each in _rules(spec) if each != _RULE)]
    spec.setdefault("podFailurePolicy", {})["rules"] = rules
    # Kubernetes allows no other beside a podFailurePolicy, and filled in its default before there was one.
    spec["podReplacementPolicy"] = "Failed"
