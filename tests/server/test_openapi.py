"""The document, and the server against it. TENURE_FUZZ_EXAMPLES and TENURE_FUZZ_SEED make a longer run."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.issuer import issuing
from tests.server.live import submit

# Real names, most of the time, so that requests get past a 404 and into the service.
SETTINGS = """
[dictionaries]
tenant.values = ["a", "b"]
job.values = ["done"]
class.values = ["spot", "firm", "judged"]
host.values = ["h1", "h12"]
prerequisite.values = ["plain"]
data.values = ["open"]
slice.values = ["1g.10gb"]
time.values = ["2040-01-01T00:00:00Z", "2041-01-01T00:00:00Z"]
period.values = [1, 2]
length.values = ["1s", "1h", "0s", "36500d"]

[parameters]
"path.tenant" = { dictionary = "tenant", probability = 0.9 }
"path.name" = { dictionary = "job", probability = 0.7 }
"path.host" = { dictionary = "host", probability = 0.7 }
"path.prerequisite" = { dictionary = "prerequisite", probability = 0.7 }
"path.period" = { dictionary = "period", probability = 0.7 }
"body.class" = { dictionary = "class", probability = 0.9 }
"body.data" = { dictionary = "data", probability = 0.9 }
"body.slice" = { dictionary = "slice", probability = 0.9 }
"body.from" = { dictionary = "time", probability = 0.7 }
"body.until" = { dictionary = "time", probability = 0.7 }
"body.limit" = { dictionary = "length", probability = 0.7 }
"body.valid_for" = { dictionary = "length", probability = 0.7 }
"""
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_every_operation_has_an_id_a_description_and_its_errors(shared):
    document = shared.client().get("/openapi.json").json()
    operations = [each for methods in document["paths"].values() for each in methods.values()]
    assert len({each["operationId"] for each in operations}) == len(shared.server.app.routes)
    assert all(each["description"] and "500" in each["responses"] for each in operations)
    submitting = document["paths"]["/v1/tenants/{tenant}/jobs"]["post"]
    assert [each["name"] for each in submitting["parameters"]] == ["tenant", "Idempotency-Key"]
    assert " ".join(submitting["responses"]) == "201 400 401 403 404 408 409 413 415 422 429 431 500 503"


def test_the_manual_lists_every_route_with_its_action(shared):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    listed = {
        (method, path.replace("{*}", prefix).replace("{t}", "/v1/tenants/{tenant}"), action or None)
        for method, path, action in re.findall(r"^\| `([A-Z]+) ([^`?]+)\S* \| (?:`(\w+)`)?", manual, re.M)
        for prefix in ("{t}", "/v1")
    }
    assert listed == {(each.method, each.path, each.rule.action) for each in shared.server.app.routes}


def without_keys(document):
    """The fuzzer repeats its few favourite keys, and most changes would get no further than `key_reused`."""
    for operation in (each for methods in document["paths"].values() for each in methods.values()):
        operation["parameters"] = [each for each in operation["parameters"] if each["in"] != "header"]
    return json.dumps(document)


@pytest.fixture
def signed_in(start, tmp_path):
    """By OIDC, since the fuzzer would find a token of our own in the list, and revoke it."""
    (tmp_path / "open.cedar").write_text("permit (principal, action, resource);")
    with issuing() as issuer:
        api = start(oidc=issuer.settings(), access_rules=tmp_path / "open.cedar")
        yield api, issuer.token(sub="ann", tenure_role="operator", exp=1 << 32)


def test_schemathesis_finds_no_500_and_nothing_undocumented(signed_in, tmp_path, monkeypatch):
    api, token = signed_in
    submit_as_asked = api.service.submit
    submit(api.bearing(token), name="done", until="finished", **{"class": "judged"})
    api.bearing(token).post("/v1/periods/close")

    async def submit_harmlessly(who, tenant, job):
        """The driver is real, and must not run whatever the fuzzer happens to spell."""
        return await submit_as_asked(
            who, tenant, job.model_copy(update={"command": ["true", *job.command], "env": {}})
        )

    monkeypatch.setattr(api.service, "submit", submit_harmlessly)
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    (tmp_path / "openapi.json").write_text(without_keys(api.client().get("/openapi.json").json()))
    examples = os.environ.get("TENURE_FUZZ_EXAMPLES")
    options = {
        "--url": api.url,
        "--header": f"Authorization: Bearer {token}",
        "--checks": CHECKS,
        "--phases": "coverage,fuzzing" if examples else "fuzzing",
        "--max-examples": examples or "10",
        "--seed": os.environ.get("TENURE_FUZZ_SEED", "1"),
        "--suppress-health-check": "all",
        "--generation-database": "none",
        # A stream never ends.
        "--exclude-path-regex": "/stream$",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--no-color"]
    command += [f"{name}={value}" for name, value in options.items()]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"no_proxy": "*"}, capture_output=True, text=True
    )
    print(
        done.stdout,
        done.stderr,
        *re.findall("tenure_http_requests_total.*\n", api.bearing(token).get("/metrics").text),
    )
    assert done.returncode == 0
    assert api.bearing(token).get("/v1/status").json()["epoch"] == 1, "the leader never failed"
