"""A gang of pods as a job for the allocator."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

from msgspec.structs import replace

from tenure.drivers.kubernetes import hosts, marks, matching, names
from tenure.drivers.kubernetes.claims import UngovernableError, claimed_gpus
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.requests import requests_of
from tenure.drivers.kubernetes.view import View
from tenure.drivers.kubernetes.workloads import is_service
from tenure.formats.keys.common import MAX_HOST_GPUS
from tenure.formats.spelling import SpellingError
from tenure.formats.values import MAX_COUNT
from tenure.model.job import Job
from tenure.terms.eligibility import Site
from tenure.terms.selectors import Condition, keys_in, selects, spell

T = TypeVar("T")


def gpus_of(view: View, pod: Pod) -> tuple[str, int]:
    """Its resource, or `hosts.DRA`, and how many."""
    asked = requests_of(pod).gpus
    if claimed := claimed_gpus(view, pod):
        asked[hosts.DRA] = claimed
    if len(asked) > 1:
        raise UngovernableError(f"it asks for more than one kind of GPU: {', '.join(asked)}")
    resource, count = next(iter(asked.items()), (names.GPU, 0))
    if count > MAX_HOST_GPUS or (resource.startswith(names.MIG_PREFIX) and not hosts.profile_of(resource)):
        raise UngovernableError(f"no host has {count} of {resource}")
    return resource, count


def plain_job(view: View, name: str, tenant: str, pods: Sequence[Pod]) -> Job:
    """All but where the pods want to be. A job's class is empty if nothing names one."""
    resources, workers = zip(*(gpus_of(view, each) for each in pods), strict=True)
    if len(set(resources)) > 1:
        raise UngovernableError("the pods of a gang must all ask for one kind of GPU")
    asked = [requests_of(each) for each in pods]
    return Job(
        name=name,
        tenant=tenant,
        service_class=_labelled(view, pods, names.CLASS) or "",
        workers=workers,
        kind="service" if all(map(is_service, pods)) else "batch",
        slice=hosts.profile_of(resources[0]),
        data=_labelled(view, pods, names.DATA),
        millicpus=min(max(each.millicpus for each in asked), MAX_COUNT),
        memory_bytes=max(each.memory_bytes for each in asked),
        priority=_annotated(pods, names.PRIORITY, marks.priority) or 0,
        limit=_annotated(pods, names.LIMIT, marks.limit),
    )


def _agreed(key: str, values: set[str | None]) -> str | None:
    if len(values) > 1:
        raise UngovernableError(f"the pods of a gang differ in {key}")
    return values.pop()


def _labelled(view: View, pods: Sequence[Pod], key: str) -> str | None:
    def nearest(pod: Pod) -> str | None:
        sources = (pod, view.job_of(pod), view.namespaces.get(pod.metadata.namespace))
        return next(filter(None, (each.metadata.labels.get(key) for each in sources if each)), None)

    return _agreed(key, set(map(nearest, pods)))


def _annotated(pods: Sequence[Pod], key: str, parse: Callable[[str], T]) -> T | None:
    text = _agreed(key, {each.metadata.annotations.get(key) for each in pods})
    try:
        return None if text is None else parse(text)
    except SpellingError as error:
        raise UngovernableError(f"{key}: {error.cause}") from None


class Translator:
    """For one state of the pool and its nodes.

    A condition that every host meets is dropped, and one that picks out a model becomes that model. Either
    would otherwise keep the job from a reservation that does not state it.
    """

    def __init__(self, view: View, conventions: hosts.Conventions, site: Site) -> None:
        self._view, self._site = view, site
        nodes = [node for name in site.hosts if (node := view.nodes.get(name))]
        self._labels = {node.metadata.name: hosts.labels_of(view, node) for node in nodes}
        self._taints = {taint for node in nodes for taint in hosts.lasting_taints(node, conventions)}
        self._largest = max((n for each in site.pool.hosts for n in site.models_at(each).values()), default=0)
        self._meaning = lru_cache(1024)(self._meaning_of)

    def placed_as_asked(self, job: Job, pods: Sequence[Pod]) -> Job:
        self._check_that_it_can_be_honoured(job, pods)
        offers = hosts.DRA if gpus_of(self._view, pods[0])[0] == hosts.DRA else hosts.DEVICE_PLUGIN
        equal = {(hosts.OFFERS, offers), *(pair for each in pods for pair in each.spec.node_selector.items())}
        selectors: dict[str, tuple[str, str] | None] = {
            spell([[Condition(key, "In", (value,))]]): (key, value) for key, value in sorted(equal)
        }
        of_nodes = (each for pod in pods for each in matching.node_affinity(pod))
        for each in (*of_nodes, *matching.among_other_pods(self._view, pods)):
            selectors.setdefault(each, None)
        model, require, select = None, dict[str, str](), []
        for selector, pair in selectors.items():
            meaning = self._meaning(selector)
            if isinstance(meaning, str) and model in (None, meaning):
                model = meaning
            elif meaning is not True and pair and pair[0] not in require:
                require[pair[0]] = pair[1]
            elif meaning is not True:
                select.append(selector)
        tolerated = {str(each) for each in self._taints if all(matching.tolerates(pod, each) for pod in pods)}
        return replace(
            job,
            model=model,
            require=require or None,
            select=tuple(select),
            tolerates=tuple(sorted(tolerated)),
        )

    def _meaning_of(self, selector: str) -> bool | str:
        """True if it selects every host, or the model whose hosts it selects."""
        chosen = {name for name, labels in self._labels.items() if selects(selector, labels)}
        if not chosen or len(chosen) == len(self._labels):
            return bool(chosen)
        model = self._site.hosts[min(chosen)].model
        having = {name for name in self._labels if self._site.hosts[name].model == model}
        return model if model and chosen == having and keys_in([selector]) <= {*hosts.PRODUCT} else False

    def _check_that_it_can_be_honoured(self, job: Job, pods: Sequence[Pod]) -> None:
        remedy = "cannot be planned for. Make it a preference, or use a class whose topology says it"
        # Workers that each take most of a host are on hosts of their own anyway.
        apart = 2 * min(job.workers) > self._largest
        for pod, peer in zip(pods, (*pods[1:], pods[0]), strict=True):
            spreads, affinity = pod.spec.topology_spread_constraints, pod.spec.affinity
            if any(each.when_unsatisfiable == "DoNotSchedule" for each in spreads):
                raise UngovernableError(f"a required topology spread {remedy}")
            near, far = affinity.pod_affinity.required, affinity.pod_anti_affinity.required
            # The answer would tell where another tenant's pods run.
            if any(x.namespace_selector or {*x.namespaces} - {pod.metadata.namespace} for x in near + far):
                raise UngovernableError(f"required affinity to another namespace's pods {remedy}")
            binding = near + tuple(x for x in far if not (apart and x.topology_key == hosts.HOSTNAME))
            if peer is not pod and any(matching.speaks_of(pod, each, peer) for each in binding):
                raise UngovernableError(f"required affinity among a gang's own pods {remedy}")
