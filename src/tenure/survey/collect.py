"""Reading every source, and making one survey of them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path

from msgspec import Struct, structs

from tenure.survey import cards, catalogue, gaps, hardware, usage
from tenure.survey.estate import Estate
from tenure.survey.live import cluster, kubeconfig, prometheus, slurm
from tenure.survey.readers import files, kubernetes
from tenure.survey.records import Finding, Question, Status, Survey


class Plan(Struct, frozen=True, kw_only=True):
    """What to read."""

    files: Sequence[Path] = ()
    kubeconfig: Path | None = None
    context: str | None = None
    slurm: bool = False
    prometheus: str | None = None
    provider: str | None = None
    title: str | None = None
    redact: bool | None = None

    @property
    def steps(self) -> int:
        live = len(kubernetes.KINDS) * bool(self.kubeconfig) + len(slurm.COMMANDS) * self.slurm
        return len(self.files) + live


def collect(plan: Plan, today: date, step: Callable[[], None] = lambda: None) -> Survey:
    """Calls `step` after each of the plan's steps."""
    profile = catalogue.load_profile(plan.provider) if plan.provider else None
    estate = Estate(today, redact=bool(plan.redact))
    _read(estate, plan, step)
    kubernetes.conclude(estate)
    machines = cards.reconcile(estate)
    counted, held, (busy, measured) = (
        hardware.describe(estate, machines),
        usage.held(estate),
        usage.busy(estate),
    )
    gaps.conclude(estate)
    if profile:
        catalogue.document(estate, profile)
    questions = catalogue.questions_for(profile)
    return Survey(
        title=plan.title or (profile.name if profile else "this estate"),
        collected=today,
        provider=Path(plan.provider).name if plan.provider and plan.redact else plan.provider,
        team=profile.team if profile else None,
        about=profile.about if profile else "",
        redacted=bool(plan.redact),
        gpus=structs.replace(counted, held=held, busy=busy, measured=measured),
        questions=questions,
        findings=_by_question(estate.findings(), questions, today),
        conflicts=tuple(estate.conflicts.values()),
        sources=tuple(estate.sources.values()),
        hosts=hardware.hosts(estate, machines),
        consumers=tuple(estate.consumers.values()),
        tiers=tuple(estate.tiers.values()),
    )


def _read(estate: Estate, plan: Plan, step: Callable[[], None]) -> None:
    with ExitStack() as stack:
        # A mistake in any of these should show before a long read, not after it.
        api = (
            stack.enter_context(closing(kubeconfig.connect(plan.kubeconfig, plan.context)))
            if plan.kubeconfig
            else None
        )
        metrics = (
            stack.enter_context(closing(prometheus.connect(plan.prometheus))) if plan.prometheus else None
        )
        if plan.slurm:
            slurm.require_slurm()
        if api:
            cluster.read_cluster(estate, api, step)
        if plan.slurm:
            slurm.read_slurm(estate, step)
        if metrics:
            prometheus.read_prometheus(estate, metrics)
    for path in plan.files:
        files.read_file(estate, path)
        step()


def _by_question(findings: list[Finding], questions: Sequence[Question], today: date) -> tuple[Finding, ...]:
    """A question that no source speaks to gets a finding that says so."""
    ordered: list[Finding] = []
    for question in questions:
        silence = Finding(
            id=f"{question.id}.open",
            topic=question.topic,
            status=Status.UNANSWERED,
            text=f"{question.ask} No source says.",
            sources=(),
            date=today,
            partial=True,
        )
        own = [each for each in findings if each.question == question.id]
        ordered += sorted(own, key=lambda each: list(Status).index(each.status)) or [silence]
    return tuple(ordered)
