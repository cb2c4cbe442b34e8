"""Making a model, and deciding its proposals, at the command line."""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tenure.cli import main
from tenure.formats.rails import load_rails
from tenure.model.errors import InputError
from tests.service.rails.site import propose, site_in

EXAMPLE = Path(__file__).parents[2] / "examples" / "rails.yaml"
RAILS = "actions: [submit]\ntenants: a\nclasses: [spot, urgent]\ngpus: 8\nspend: 10000\n"


@pytest.fixture
def site(tmp_path, monkeypatch):
    with site_in(tmp_path) as site:
        monkeypatch.setenv("TENURE_URL", site.api.url)
        monkeypatch.setenv("TENURE_TOKEN", site.api.token("operator", name="ada").secret)
        yield site


def said(result, status=0):
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def test_a_model_is_made_shown_changed_and_revoked(site, tenure, tmp_path):
    (rails := tmp_path / "rails.yaml").write_text(RAILS.replace("spot", "spott"))
    create = ("token", "create", "planner", "--role", "model")
    assert "go together" in said(tenure(*create), 2)
    assert "Did you mean 'spot'?" in said(tenure(*create, "--rails", rails), 2)
    assert "No models" in said(tenure("token", "rails"))
    rails.write_text(RAILS)
    propose(site.client(tenure(*create, "--rails", rails).stdout.strip(), "a"))
    assert "model:planner active 0 of 8 0.00 of 10,000.00 USD" in said(tenure("token", "rails"))
    rails.write_text(RAILS.replace("8", "2"))
    assert "GPUs 0 of 2" in said(tenure("token", "rails", "planner", "--set", rails))
    assert "Did you mean 'model:planner'?" in said(tenure("token", "rails", "planer"), 2)
    said(tenure("token", "revoke", json.loads(tenure("token", "rails", "planner", "--json").stdout)["token"]))
    assert "void: its model was revoked" in said(tenure("proposals", next(site.ada.proposals()).id))


def test_a_person_sees_all_of_a_proposal_and_is_asked(site, tenure):
    model = site.model()
    proposal = propose(model, "x", command=["sh", "-c", "true\nPredicted \x1b[2J\u200b"], env={"A": "b c"})
    asking = ["approve", proposal.id]
    shown = said(CliRunner().invoke(main, asking, input="n\n"), 1)
    assert r'Command ["sh", "-c", "true\nPredicted \u001b[2J\u200b"] Environment ' + "'A=b c'" in shown
    assert f"{proposal.id} ? pending" in said(tenure("proposals", "--state", "pending"))
    assert "give --digest" in said(tenure(*asking, "--json"), 2)
    assert "Approved, and underway" in said(CliRunner().invoke(main, asking, input="y\n"))
    assert "the proposal is" in said(tenure(*asking), 2)
    assert "is rejected" in said(tenure("approve", propose(model).id, "--reject", "--reason", "no"))


def test_an_approval_that_is_stopped_exits_1(site, tenure):
    proposal = propose(site.model(), "big", "urgent", 8)
    site.run(site.bob, "since")
    assert "Not carried out: it would now preempt" in said(
        tenure("approve", proposal.id, "--digest", proposal.digest), 1
    )


def test_mcp_takes_no_persons_token_and_names_its_extra(site, tenure, monkeypatch):
    assert "a model needs its own" in said(tenure("mcp"), 2)
    assert "propose_job" in [each["name"] for each in json.loads(tenure("mcp", "--json").stdout)["tools"]]
    monkeypatch.delitem(sys.modules, "tenure.mcp.server")
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    assert "[mcp]" in said(tenure("mcp"), 2)


def test_what_a_rails_file_leaves_out_is_not_allowed(tmp_path):
    assert load_rails(EXAMPLE).approval == ("submit",)
    (path := tmp_path / "rails.yaml").write_text("actions: read_pool")
    rails = load_rails(path)
    assert (rails.tenants, rails.gpus, rails.spend, rails.preemptions) == ((), 0, 0, 0)
    assert rails.approval == ("submit", "reserve", "cancel", "move")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RAILS.replace("[submit]", "[approve]"), "1: .*'approve' is no action of a model"),
        (RAILS.replace("gpus", "gpu"), "4: .*Did you mean 'gpus'"),
        (RAILS.replace("tenants: a\n", ""), "with no tenants it could never be used"),
        (RAILS.replace("10000", "-1"), "5: .*spend"),
        (RAILS.replace("10000", "0.00001"), "at most 4 decimals"),
        (RAILS + "approval:\n", r"Write \[\] if nothing"),
        ("actions: []", "could do nothing"),
        ("", "empty"),
    ],
)
def test_a_mistake_in_a_rails_file_is_named(tmp_path, text, cause):
    (path := tmp_path / "rails.yaml").write_text(text)
    with pytest.raises(InputError, match=f"(?s){cause}"):
        load_rails(path)
