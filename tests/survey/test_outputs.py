import json
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tenure.formats.layout import to_yaml
from tenure.formats.scenario import load_contract, load_pool
from tenure.model.errors import InputError
from tenure.survey import agenda, folder
from tenure.survey.collect import Plan, collect
from tests.report.conftest import chromium, visit  # noqa: F401
from tests.survey.objects import ESTATE, GPU, cluster_queue, h100, kube, listing, node, priority
from tests.survey.test_counting import BALANCED
from tests.survey.test_meetings import A, meeting

EXAMPLE = Path(__file__).parents[2] / "examples" / "survey" / "ibm-cloud"
HOSTILE = '<img src=x onerror=alert(1)> [a](b) *c* | `d` "]; [red]\x1b[2J'
PROFILE = """\
version: 1
name: Somewhere
team: its team
pages: {faq: {title: FAQ, updated: 2026-01-02, url: "https://example.org/faq"}}
facts:
  - {id: usage.chargeback.hourly, pages: [faq], text: Billed by the hour.}
"""


def words(document):
    return document.rpartition("<main>")[2].partition("<footer>")[0]


def say(found, answers):
    (found.folder / "answers.yaml").write_text(to_yaml({"meetings": [meeting(answers)]}))


def test_the_document_has_its_sections_in_order(survey):
    text = (survey(listing(*ESTATE)).folder / "report.md").read_text()
    assert [line[3:] for line in text.splitlines() if line.startswith("## ")] == [
        "GPU management features",
        "Architecture overview",
        "How GPUs are allocated, shared and reclaimed",
        "Priorities, quotas, preemption and MIG",
        "Dashboards and visibility",
        "Open questions",
        "Sources",
    ]


@pytest.mark.parametrize("width", [1280, 380])
def test_the_page_draws_what_was_observed_documented_and_stated(survey, tenure, visit, width):  # noqa: F811
    found = survey(listing(*ESTATE), flags=["--provider", "ibm-cloud"])
    stated = {"by": A, "says": "We wrote our own.", "draws": {"placement": "Placer"}}
    say(found, {"allocation.hosts": stated, "architecture.below": {"by": A, "says": "KVM with passthrough."}})
    tenure("survey", "report", found.folder)
    page = visit((found.folder / "report.html").read_text(), width)
    boxes = {
        kind: page.locator(f"svg .box.{kind} title").all_text_contents()
        for kind in ("observed", "documented", "stated")
    }
    assert "Kueue (observed)" in boxes["observed"]
    assert boxes["documented"]
    assert boxes["stated"] == [
        f"Placer (stated by {A})",
        f"Below the operating system: KVM with passthrough (stated by {A})",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    dead = (
        "[...document.querySelectorAll('a[href^=\"#\"]')].map(a => "
        "a.getAttribute('href').slice(1)).filter(id => !document.getElementById(id))"
    )
    assert page.evaluate(dead) == []
    spilt = (
        "[...document.querySelectorAll('.box')].filter(box => box.getBBox().width > "
        "box.querySelector('rect').getBBox().width).length"
    )
    assert page.evaluate(spilt) == 0


def test_names_and_answers_stay_text(survey, tenure, visit):  # noqa: F811
    found = survey(listing(cluster_queue(HOSTILE, 8), h100(HOSTILE)), flags=["--title", HOSTILE])
    say(found, {"architecture.scheduler": {"by": A, "says": f"# {HOSTILE}"}})
    tenure("survey", "report", found.folder)
    page = visit((found.folder / "report.html").read_text())
    assert (page.locator("img").count(), "<img src=x" in page.inner_text("h1")) == (0, True)
    rendered = MarkdownIt().enable("table").render((found.folder / "report.md").read_text())
    assert [tag for tag in ("<img", "<a ", "<em>c", "\x1b") if tag in rendered] == []
    assert (rendered.count("<h1>"), "<td>8</td>" in rendered) == (1, True)
    assert "\x1b" not in tenure("survey", "diff", survey(listing(h100("a"))).folder, found.folder).stdout
    tenure("survey", "export", found.folder)
    assert load_pool(found.folder / "pool.yaml").gpus == 8
    assert len(load_contract(found.folder / "contract.yaml", draft=True).tenants) == 1


def test_diff_shows_the_rows_that_changed_and_nothing_else(survey, tenure):
    def changes(old, new):
        return {
            each["id"]: each
            for each in json.loads(tenure("survey", "diff", old.folder, new.folder, "--json").stdout)[
                "changes"
            ]
        }

    steady = [h100("a"), cluster_queue("same", 2)]
    old = survey(listing(*steady, cluster_queue("q", 4)))
    assert changes(old, survey(listing(cluster_queue("q", 4), *reversed(steady)))) == {}
    found = changes(old, survey(listing(*steady, cluster_queue("q", 6), priority("high", 5))))
    ((before,), (after,)) = found["quotas.limits.kueue"]["before"], found["quotas.limits.kueue"]["after"]
    assert ("Quota: 4" in before, "Quota: 6" in after, "gpus" in found) == (True, True, False)
    assert found["quotas.priorities.kubernetes"]["change"] == "added"
    assert found["quotas.priorities.unread-priorityclass"]["change"] == "removed"


def test_export_has_cards_not_replicas_and_promises_nothing(survey, tenure):
    found = survey(listing(*ESTATE, node("virtual", {GPU: 1}, {"gpu.product": "GRID-A100-10C"})))
    assert "could not be counted: virtual" in tenure("survey", "export", found.folder).stdout
    hosts = load_pool(found.folder / "pool.yaml").hosts
    assert [(each.name, each.gpus, each.model, each.mig) for each in hosts] == [
        ("10.77.0.3", 2, "L4", ()),
        ("acme-1", 8, "H100", ()),
        ("acme-2", 2, "H100", (("1g.10gb",) * 7,) * 2),
    ]
    contract = load_contract(found.folder / "contract.yaml", draft=True)
    assert {name: each.max_gpus for name, each in contract.tenants.items()} == {
        "acme-b": 12,
        "acme-qa": 12,
        "acme-qv": 6,
    }
    assert {name: (each.priority, len(each.unstated)) for name, each in contract.classes.items()} == {
        "acme-high": (10, 4),
        "acme-low": (1, 4),
    }
    with pytest.raises(InputError, match="unstated"):
        load_contract(found.folder / "contract.yaml")
    (found.folder / "contract.yaml").write_text("# filled in since")
    assert tenure("survey", "export", found.folder).exit_code == 2
    assert tenure("survey", "export", found.folder, "--force").exit_code == 0


def test_export_finds_the_layout_that_fits_mixed_slices_on_their_cards(survey, tenure):
    found = survey(listing(node("a", BALANCED, {"gpu.product": "NVIDIA-H100", "gpu.count": 8})))
    tenure("survey", "export", found.folder)
    (host,) = load_pool(found.folder / "pool.yaml").hosts
    assert host.mig == (("3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"),) * 8


def test_only_the_leaves_of_a_tree_of_queues_are_tenants(survey, tenure):
    queues = (
        kube("scheduling.run.ai/v2", "Queue", name, spec=spec)
        for name, spec in (("top", {}), ("leaf", {"parentQueue": "top"}))
    )
    found = survey(listing(*queues))
    tenure("survey", "export", found.folder)
    assert list(load_contract(found.folder / "contract.yaml", draft=True).tenants) == ["leaf"]


def test_export_with_no_cluster_loads_and_takes_hosts_that_were_stated(collect, tenure):
    found = collect("--provider", "ibm-cloud")
    assert "No host is known" in tenure("survey", "export", found.folder).stdout
    assert not (found.folder / "pool.yaml").exists()
    assert load_contract(found.folder / "contract.yaml", draft=True).classes["spot"].preemption is None
    say(found, {"provisioning.inventory": {"by": A, "says": "16", "hosts": [{"name": "h[1-2]", "gpus": 8}]}})
    tenure("survey", "export", found.folder, "--force")
    assert load_pool(found.folder / "pool.yaml").gpus == 16


def test_a_provider_profile_is_a_data_file(collect, tenure, tmp_path):
    (path := tmp_path / "somewhere.yaml").write_text(PROFILE)
    finding = collect("--provider", path).finding("usage.chargeback.hourly")
    assert (finding["status"], finding["date"], finding["confirmed"]) == ("documented", "2026-01-02", False)
    for old, new, message in (
        ("[faq]", "[]", "somewhere.yaml:6"),
        ("[faq]", "[fax]", "no page named"),
        ("https:", "javascript:", "url"),
    ):
        path.write_text(PROFILE.replace(old, new))
        assert message in tenure("survey", "collect", "--provider", path, "--out", tmp_path / "out").stderr


def test_the_shipped_example_is_todays_draft_and_records_no_meeting():
    stored = folder.load_survey(EXAMPLE)
    assert collect(Plan(provider="ibm-cloud"), stored.collected) == stored
    summary = folder.open_folder(EXAMPLE, stored.collected)
    for name, text in (folder.reports(summary) | {"agenda.md": agenda.render(summary)}).items():
        # The stylesheet and the release's number may move on without the example.
        assert words((EXAMPLE / name).read_text()) == words(text)
    assert not any(check.met for check in summary.checks)
    assert {each.kind for each in summary.sources} == {"page"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade Tenure"),
        ('"gpus"', "gpus", "is damaged"),
        ("tenure-survey", "x", "not a survey"),
    ],
)
def test_a_folder_that_cannot_be_opened_says_why_and_is_left_alone(tenure, tmp_path, old, new, message):
    shutil.copytree(EXAMPLE, tmp_path / "s")
    text = (path := tmp_path / "s" / "survey.json").read_text().replace(old, new)
    path.write_text(text)
    for arguments in (["report"], ["collect", "--provider", "none", "--out"]):
        result = tenure("survey", *arguments, path.parent)
        assert (result.exit_code, message in result.stderr, path.read_text()) == (2, True, text)


def test_another_commands_report_is_not_overwritten(tenure, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert tenure("survey", "collect", "--provider", "ibm-cloud", "--out", tmp_path).exit_code == 2
    assert (tmp_path / "report.html").read_text() == "mine"
