import json
import re

import pytest

from tenure.formats.layout import to_yaml
from tenure.survey.records import TOPICS
from tests.survey.objects import ESTATE, h100, listing

A, B = "Participant Alpha", "Participant Beta"
DAY = "2026-03-02"
REST_NOT_KNOWN = dict.fromkeys(TOPICS, "not known")


def meeting(answers, people=(A, B), **more):
    return {
        "date": DAY,
        "contact": "team@example.org",
        "participants": list(people),
        "answers": answers,
    } | more


class Folder:
    def __init__(self, tenure, path):
        self.tenure, self.path, self.answers = tenure, path, {}

    def write(self, **parts):
        self.answers |= parts
        (self.path / "answers.yaml").write_text(to_yaml(self.answers))

    def run(self, command):
        return json.loads(self.tenure("survey", command, self.path, "--json").stdout)

    def sign_off(self, *people, day=DAY):
        stamp = {"date": day, "version": self.run("status")["version"]}
        self.write(
            confirmations=[{"by": each, **stamp} for each in people], shared=[{"with": "the team", **stamp}]
        )

    @property
    def unmet(self):
        return [each["id"] for each in self.run("status")["checks"] if not each["met"]]

    @property
    def document(self):
        self.run("report")
        return (self.path / "report.md").read_text() + (self.path / "report.html").read_text()


@pytest.fixture
def ibm(tenure, collect):
    return Folder(tenure, collect("--provider", "ibm-cloud").folder)


@pytest.fixture
def cluster(tenure, survey):
    return Folder(tenure, survey(listing(*ESTATE)).folder)


def test_from_public_pages_to_a_final_document_by_filling_in_the_form(ibm, tenure):
    assert ibm.unmet == ["meeting", "participants", "confirmed", "answered", "shared"]
    assert "not confirmed by IBM's team" in ibm.document
    form = (path := ibm.path / "answers.yaml").read_text()
    for blank, filled in (
        ("date: ", f"date: {DAY}"),
        ("contact: ", "contact: the desk"),
        ("participants: []", f"participants: [{A}, {B}]"),
    ):
        form = form.replace(blank, filled)
    path.write_text(
        form := form.replace('by: ""', f"by: {A}").replace('says: ""', 'says: "Said so: see #4."')
    )
    assert ibm.run("questions")["questions"] == ibm.run("questions")["conflicts"] == []

    hint = tenure("survey", "status", ibm.path)
    confirm, share = (f"{line}\n" for line in hint.stdout.splitlines() if line.startswith("  - {"))
    form = form.replace(
        "confirmations:\n", "confirmations:\n" + confirm.replace("NAME", A) + confirm.replace("NAME", B)
    )
    path.write_text(form)
    assert (hint.exit_code, ibm.unmet, "**Draft.**" in ibm.document) == (1, ["shared"], True)
    path.write_text(form + share)
    assert tenure("survey", "status", ibm.path).exit_code == 0
    assert f"**Final.** Confirmed by {A}, {B}" in ibm.document
    assert not re.search("draft|not confirmed", ibm.document, re.IGNORECASE)


@pytest.mark.parametrize(
    ("people", "confirmers", "unmet"),
    [
        ([A, B], [A, B.upper()], []),
        ([A], [A], ["participants", "confirmed"]),
        ([A], [A, B], ["participants", "confirmed"]),
        ([A, "participant  alpha"], [A, A.lower()], ["participants", "confirmed"]),
        ([A, B], [A, A], ["confirmed"]),
        ([A, B], [A, "Interviewer"], ["confirmed"]),
    ],
)
def test_it_takes_two_different_participants(ibm, people, confirmers, unmet):
    ibm.write(meetings=[meeting(REST_NOT_KNOWN, people, interviewers=["Interviewer"])])
    ibm.sign_off(*confirmers)
    assert (ibm.unmet, "**Draft.**" in ibm.document) == (unmet, bool(unmet))


@pytest.mark.parametrize("day", ["2026-03-01", "2199-01-01"])
def test_a_confirmation_from_before_the_meeting_or_from_the_future_does_not_count(ibm, day):
    ibm.write(meetings=[meeting(REST_NOT_KNOWN)])
    ibm.sign_off(A, B, day=day)
    assert "confirmed" in ibm.unmet


def test_a_planned_meeting_was_not_held(ibm):
    ibm.write(meetings=[meeting({}, date="2199-01-01")])
    assert "meeting" in ibm.unmet


def test_an_open_section_leaves_it_a_draft(ibm):
    ibm.write(
        meetings=[meeting({key: said for key, said in REST_NOT_KNOWN.items() if key != "partitioning"})]
    )
    ibm.sign_off(A, B)
    assert ibm.unmet == ["answered"]


def test_collecting_again_keeps_the_answers_and_only_a_change_undoes_the_confirmations(cluster, survey):
    cluster.write(meetings=[meeting(REST_NOT_KNOWN | {"usage.chargeback": {"by": A, "says": "Monthly."}})])
    cluster.sign_off(A, B)
    written = (cluster.path / "answers.yaml").read_bytes()
    assert survey(listing(*ESTATE), out=cluster.path)["draft"] is False
    again = survey(listing(*ESTATE, h100("new")), out=cluster.path)
    assert (cluster.path / "answers.yaml").read_bytes() == written
    assert again.finding(f"usage.chargeback.stated-{DAY}")["by"] == A
    assert cluster.unmet == ["confirmed", "shared"]


def test_the_provider_is_kept_and_an_untouched_form_follows_the_survey(ibm, survey):
    assert "provisioning.inventory:" in (ibm.path / "answers.yaml").read_text()
    assert "documented" in survey(listing(*ESTATE), out=ibm.path).statuses.values()
    assert "provisioning.inventory:" not in (ibm.path / "answers.yaml").read_text()
    assert (
        "documented"
        not in survey(listing(*ESTATE), flags=["--provider", "none"], out=ibm.path).statuses.values()
    )


def test_the_agenda_has_only_what_is_left(cluster):
    before = {each["id"] for each in cluster.run("questions")["questions"]}
    assert not before & {"provisioning.inventory", "partitioning.mig", "quotas.priorities"}
    cluster.write(
        meetings=[
            meeting({"usage.chargeback": {"by": A, "says": "Monthly."}, "partitioning.plans": "Not known."})
        ]
    )
    left = {each["id"] for each in cluster.run("questions")["questions"]}
    assert before - left == {"usage.chargeback", "partitioning.plans"}
    assert set(re.findall(r"\*\* `([\w.-]+)`", (cluster.path / "agenda.md").read_text())) == left


@pytest.mark.parametrize(
    ("about", "answer", "conflicts"),
    [
        ("partitioning.mig", {"says": "No, never."}, 1),
        ("partitioning.mig", {"says": "Yes."}, 0),
        ("partitioning.mig", {"says": "No more than two hosts use it."}, 0),
        ("provisioning.inventory", {"says": "30 GPUs"}, 1),
        ("provisioning.inventory", {"says": "12"}, 0),
        ("provisioning.inventory", {"says": "8 GPUs in the big host"}, 0),
        ("quotas.limits", {"says": "That quota is unused.", "disputes": "quotas.limits.kubernetes"}, 1),
    ],
)
def test_a_statement_that_contradicts_the_cluster_is_a_conflict(cluster, about, answer, conflicts):
    cluster.write(meetings=[meeting({about: {"by": A, **answer}})])
    assert len(cluster.run("questions")["conflicts"]) == conflicts


def test_a_conflict_stays_on_the_agenda_until_it_is_settled_and_in_the_document_after(ibm):
    first = meeting({"partitioning.mig": [{"by": A, "says": "Yes."}, {"by": B, "says": "No."}]})
    ibm.write(meetings=[first])
    (key,) = (each for each in ibm.run("status")["conflicts"] if each.startswith("partitioning"))
    ibm.write(meetings=[first, meeting({key: {"by": B, "says": "It is on for one customer."}})])
    assert key not in ibm.run("status")["conflicts"]
    assert all(words in ibm.document for words in (f"No (stated by {B})", f"Settled by {B} on {DAY}"))


def test_a_conflict_marked_as_not_known_is_still_flagged_among_the_features(ibm):
    ibm.write(meetings=[meeting(REST_NOT_KNOWN)])
    assert ibm.run("status")["conflicts"] == []
    assert "(*documented, sources disagree*)" in ibm.document


def test_a_dispute_of_no_finding_is_pointed_out(ibm):
    ibm.write(
        meetings=[meeting({"quotas.limits": {"by": A, "says": "Wrong.", "disputes": "quotas.limits.x"}})]
    )
    assert "'quotas.limits.x'" in ibm.run("status")["warnings"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("usage.chargback: {by: A, says: x}", ":6: .*Did you mean 'usage.chargeback'"),
        ("usage.chargeback: Monthly", ":6: .*nobody is named"),
        ("usage.chargeback: {by: C, says: x}", ":6: .*'C' is not among the participants"),
        ("usage.chargeback:\n        by: A\n        says: see ticket #12", ":8: .*Put the answer in quotes"),
        ("usage.chargeback:\n        by: A\n        says: so: it is", ":8: is not valid YAML"),
        ("usage.chargeback: {by: A, says: x, draws: {middle: y}}", ":6: .*must be request or"),
    ],
)
def test_a_mistake_in_the_answers_is_named_with_its_line(ibm, tenure, text, message):
    head = f"meetings:\n  - date: {DAY}\n    contact: x\n    participants: [A, B]\n    answers:\n      "
    (ibm.path / "answers.yaml").write_text(head + text)
    result = tenure("survey", "status", ibm.path)
    assert result.exit_code == 2
    assert re.search(f"answers.yaml{message}", result.stderr)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"contact": ""}, "no contact"),
        ({"date": "02/03/2026"}, "day or the month first"),
        ({"date": "2199-01-01"}, "still to come"),
    ],
)
def test_a_meeting_needs_a_contact_and_a_clear_past_date(ibm, tenure, change, message):
    ibm.write(meetings=[meeting(REST_NOT_KNOWN, **change)])
    assert message in tenure("survey", "report", ibm.path).stderr


def test_several_names_without_brackets_are_asked_about(ibm, tenure):
    ibm.write(meetings=[meeting({}, participants=f"{A}, {B}")])
    assert "one person or several" in tenure("survey", "status", ibm.path).stderr


def test_redaction_covers_the_estate_and_the_people_and_lasts(tenure, survey):
    slurm = "NodeName=acme-n Gres=gpu:2\nPartitionName=acme-p\nSwitchName=acme-s Nodes=acme-n\n"
    dumps = (
        listing(*ESTATE),
        slurm,
        "Account|User|QOS|GrpTRES\nacme-x|acme-u||gres/gpu=1\n",
        "kind: [acme: :\n",
    )
    plain = survey(*dumps)
    folder = Folder(tenure, survey(*dumps, flags=["--redact"], out=plain.folder).folder)
    said = {"by": A, "says": "Ask Beta at beta@acme.org, 10.77.0.9 or https://acme.org/wiki."}
    folder.write(meetings=[meeting({"dashboards.tools": said})])
    folder.sign_off(A, B)
    masked = survey(*dumps, out=folder.path)
    folder.run("export")
    written = json.dumps(masked) + "".join(
        path.read_text() for path in folder.path.iterdir() if path.name != "answers.yaml"
    )
    assert [
        word for word in ("acme", "Alpha", "Beta", "10.77", "example.org", "dump0") if word in written
    ] == []
    assert masked["gpus"] == plain["gpus"]
