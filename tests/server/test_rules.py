"""Access rules, without a server."""

from importlib.resources import files

import pytest

from tenure.model.errors import InputError
from tenure.server.access import Access
from tenure.server.identity import Identity
from tenure.server.problems import ProblemError

ALICE = Identity("alice", "tenant", "a")
OPERATOR = Identity("olga", "operator", None)
JOB = {"class": "reserved", "gpus": 8, "workers": 1, "kind": "batch", "priority": 0}


@pytest.fixture
def access(tmp_path):
    def load(text):
        (tmp_path / "site.cedar").write_text(text)
        return Access(tmp_path / "site.cedar")

    return load


def objection(access, who, action, tenant=None, context=None):
    try:
        access.check(who, action, tenant, context or {})
    except ProblemError as error:
        return error.causes[0]
    return None


def test_a_forbid_is_named_and_sees_the_request(access):
    rules = access(
        '@id("small") forbid (principal, action == Action::"submit", resource) when { context.gpus > 8 };'
    )
    assert objection(rules, ALICE, "submit", "a", JOB) is None
    assert objection(rules, ALICE, "submit", "a", JOB | {"gpus": 9}).endswith("forbids `submit`: small")


def test_a_permit_adds_to_a_role(access):
    rules = access(
        'permit (principal == User::"probe", action == Action::"attest", resource)\n'
        'when { context.prerequisite == "sealed" };'
    )
    probe = Identity("probe", "auditor", None)
    assert objection(rules, probe, "attest", None, {"prerequisite": "sealed"}) is None
    assert objection(rules, probe, "attest", None, {"prerequisite": "other"})
    assert objection(rules, probe._replace(name="other"), "attest", None, {"prerequisite": "sealed"})


def test_a_forbid_that_fails_denies_though_cedar_would_skip_it(access, caplog):
    rules = access(
        'forbid (principal, action == Action::"submit", resource)\n'
        "when { context.gpus * 9223372036854775807 < 0 };"
    )
    assert objection(rules, ALICE, "submit", "a", JOB | {"gpus": 1}) is None
    assert "could not be evaluated" in objection(rules, ALICE, "submit", "a", JOB)
    assert "overflow" in caplog.records[0].errors[0]


def test_a_request_that_the_schema_does_not_know_is_denied():
    assert objection(Access(), OPERATOR, "no_such_action")
    assert objection(Access(), OPERATOR, "submit", "a", {"gpus": "many"})


@pytest.mark.parametrize("role", ["tenant", "acceptor"])
@pytest.mark.parametrize(("action", "tenant"), [("read_jobs", "b"), ("read_jobs", None), ("read_pool", None)])
def test_no_rule_lets_one_tenant_see_another(access, role, action, tenant):
    rules = access("permit (principal, action, resource);")
    assert "only its own tenant" in objection(rules, ALICE._replace(role=role), action, tenant)


def test_names_are_never_read_as_cedar(access):
    name = 'x" || true || "\\'
    rules = access(
        "forbid (principal, action, resource is Tenant)\n"
        "unless { principal has tenant && principal.tenant == resource };"
    )
    assert objection(rules, Identity(name, "tenant", name), "read_jobs", name) is None
    assert objection(rules, Identity(name, "operator", None), "read_jobs", name)


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("forbid (principal, action, resource)\nwhen { principal.nme == 'x' ;", "parse error"),
        ('forbid (principal, action, resource)\nwhen { principal.nme == "x;" };', "`nme`"),
        ('forbid (principal, action == Action::"sumbit", resource);', "sumbit"),
        ('forbid (principal in Role::"tenants", action, resource);', "tenants"),
        (
            'forbid (principal, action == Action::"submit", resource) when { context.data == "x" };',
            "optional",
        ),
        ("forbid (principal == ?principal, action, resource);", "template"),
        ("forbid (principal, action, resource)", "parse error"),
        (f"forbid (principal, action, resource) when {{ {'(' * 5000}true{')' * 5000} }};", "nested"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_reported_with_its_line(access, rule, said):
    with pytest.raises(InputError) as caught:
        access(f'// Ours; not theirs.\npermit (principal, action == Action::"quote", resource);\n\n{rule}\n')
    assert "site.cedar:4: " in str(caught.value)
    assert said in str(caught.value)


def test_every_mistake_is_reported_and_an_empty_file_is_one(access):
    with pytest.raises(InputError) as caught:
        access('forbid (principal);\n@id("a;") permit (principal, action, resource); // b;\nforbid;')
    assert {each.line for each in caught.value.problems} == {1, 3}
    with pytest.raises(InputError, match="is empty"):
        access("\n")


def test_the_shipped_roles_fit_the_schema(access):
    rules = access((files("tenure.server") / "rules" / "roles.cedar").read_text())
    assert objection(rules, ALICE, "read_jobs", "a") is None
