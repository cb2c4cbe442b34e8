"""What a batch Job with a GPU template is given, so that a preemption costs it no retry."""

from typing import Final

from tenure.drivers.kubernetes import names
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
    _copy_marks(job, template)
    warnings = check_marks(template.get("metadata", {}))
    if template["spec"].get("restartPolicy") != "Never":
        return [*warnings, f"{_COSTLY}: set restartPolicy to Never"]
    if _RULE not in _rules(spec) and len(_rules(spec)) >= _MOST_RULES:
        return [*warnings, f"{_COSTLY}: its podFailurePolicy has no room for Tenure's rule"]
    _put_rule_first(spec)
    return warnings


def keep_job(job: Object, old: Object) -> list[str]:
    """What a Job was given is immutable, so applying its first manifest again must not take that away."""
    _copy_marks(old["spec"]["template"], job["spec"]["template"])
    if _rules(old["spec"])[:1] == [_RULE]:
        _put_rule_first(job["spec"])
    return []


def _copy_marks(source: Object, template: Object) -> None:
    for field in ("labels", "annotations"):
        for key, value in source.get("metadata", {}).get(field, {}).items():
            if key.startswith(PREFIX):
                template.setdefault("metadata", {}).setdefault(field, {}).setdefault(key, value)


def _rules(spec: Object) -> list[Object]:
    return spec.get("podFailurePolicy", {}).get("rules") or []


def _put_rule_first(spec: Object) -> None:
    rules = [_RULE, *(each for each in _rules(spec) if each != _RULE)]
    spec.setdefault("podFailurePolicy", {})["rules"] = rules
    # Kubernetes allows no other beside a podFailurePolicy, and filled in its default before there was one.
    spec["podReplacementPolicy"] = "Failed"
