"""A program that was written against a release keeps working."""

import pytest

from tests.released.snapshots import INTERFACES, breaks, current, recorded

SCHEMAS = "components/schemas"


@pytest.mark.parametrize("name", INTERFACES)
def test_nothing_that_was_released_is_broken(name):
    assert breaks(name, current(name)) == []


def changed(name, where, change):
    part = whole = recorded(name)
    for step in where.split("/") if isinstance(where, str) else where:
        part = part[step]
    change(part)
    return breaks(name, whole)


def setting(**values):
    return lambda part: part.update(values)


def removing(key):
    return lambda part: part.pop(key) if isinstance(part, dict) else part.remove(key)


@pytest.mark.parametrize(
    ("name", "where", "change", "said"),
    [
        ("openapi", "paths", removing("/v1/status"), "GET /v1/status: is gone"),
        ("openapi", f"{SCHEMAS}/Job/properties", removing("runs"), "runs: is gone"),
        ("openapi", f"{SCHEMAS}/Job/required", removing("runs"), "runs: may now be absent"),
        ("openapi", f"{SCHEMAS}/Job/properties/name", setting(type="null"), "name: may now be ['null']"),
        ("openapi", f"{SCHEMAS}/Amendment", setting(required=["pool"]), "pool: is now required"),
        ("openapi", f"{SCHEMAS}/Amendment/properties/agreed", setting(maxItems=9), "has a tighter maxItems"),
        ("openapi", f"{SCHEMAS}/Amendment/properties/dry_run", setting(default=True), "has another default"),
        (
            "openapi",
            f"{SCHEMAS}/Attestation/properties/standing/enum",
            removing("holds"),
            "has lost ['holds']",
        ),
        ("commands", (), removing("token create"), "token create: is gone"),
        ("commands", "rehearse/has", removing("--out"), "rehearse > --out: is gone"),
        ("commands", "rehearse/has/--json", setting(types=["one"]), "may no longer be ['flag']"),
        ("commands", "rehearse/has", setting(more={"required": True}), "more: is new, and required"),
        ("python", "tenure/has/rehearse/has/policy", setting(position=2), "policy: has another position"),
        ("python", "tenure/has/Client/has", removing("submit"), "Client > submit: is gone"),
        ("files", "scenario/properties", removing("faults"), "scenario > faults: is gone"),
        ("files", "event/$defs/RunEnded/properties", removing("ended"), "<run_ended> > ended: is gone"),
    ],
)
def test_a_breaking_change_is_named(name, where, change, said):
    assert said in "\n".join(changed(name, where, change))


@pytest.mark.parametrize(
    ("name", "where", "change"),
    [
        ("openapi", f"{SCHEMAS}/Job/properties", setting(more={"type": "string"})),
        ("openapi", f"{SCHEMAS}/Amendment/properties/agreed", setting(maxItems=10**6)),
        ("openapi", f"{SCHEMAS}/Attestation", setting(required=[])),
        ("commands", (), setting(more={"has": {"--out": {"required": True}}})),
        ("python", "tenure/has/rehearse/has", setting(more={"required": False})),
    ],
)
def test_an_addition_breaks_nothing(name, where, change):
    assert changed(name, where, change) == []
