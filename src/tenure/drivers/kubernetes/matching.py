"""A pod's own say in where it runs: selectors, affinity and tolerations, read as the scheduler reads them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from tenure.drivers.kubernetes import hosts
from tenure.drivers.kubernetes.objects import LabelSelector, Node, Pod, PodTerm, Requirement, Taint
from tenure.drivers.kubernetes.view import View
from tenure.terms.selectors import Condition, selects, spell


def _conditions(requirements: Iterable[Requirement]) -> list[Condition]:
    return [Condition(each.key, each.operator, each.values) for each in requirements]


def matches(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    if selector is None or not selector.match_labels.items() <= labels.items():
        return False
    return all(each.holds(labels) for each in _conditions(selector.match_expressions))


def node_affinity(pod: Pod) -> list[str]:
    """As selectors that must all hold. A lone term comes apart, so that each part can be judged by itself."""
    if not (required := pod.spec.affinity.node_affinity.required):
        return []
    terms = [_conditions(each.match_expressions + each.match_fields) for each in required.node_selector_terms]
    return [spell([[each]]) for each in terms[0]] if len(terms) == 1 and terms[0] else [spell(terms)]


def tolerates(pod: Pod, taint: Taint) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or (each.operator in ("", "Equal") and each.value == taint.value))
        for each in pod.spec.tolerations
    )


def fits(view: View, conventions: hosts.Conventions, pod: Pod, node: Node, *more: str) -> bool:
    """`more` are further selectors."""
    labels = hosts.labels_of(view, node)
    return (
        pod.spec.node_selector.items() <= labels.items()
        and all(selects(each, labels) for each in (*node_affinity(pod), *more))
        and all(tolerates(pod, each) for each in hosts.lasting_taints(node, conventions))
    )


def minds_other_pods(pod: Pod) -> bool:
    return bool(pod.spec.affinity.pod_affinity.required or pod.spec.affinity.pod_anti_affinity.required)


def among_other_pods(view: View, pods: Iterable[Pod]) -> list[str]:
    """A gang's required affinity and anti-affinity to other pods, as selectors that are true for now."""
    alike = {repr(each.spec.affinity): each for each in pods}.values()
    return list(dict.fromkeys(selector for pod in alike for selector in _among_other_pods(view, pod)))


def _among_other_pods(view: View, pod: Pod) -> Iterator[str]:
    for term in pod.spec.affinity.pod_anti_affinity.required:
        if domains := _domains(view, pod, term):
            yield spell([[Condition(term.topology_key, "NotIn", domains)]])
    for term in pod.spec.affinity.pod_affinity.required:
        if domains := _domains(view, pod, term):
            yield spell([[Condition(term.topology_key, "In", domains)]])
        else:
            # The first of a set of pods that want each other may go anywhere. Any other may go nowhere.
            yield spell([[Condition(term.topology_key, "Exists")] if speaks_of(pod, term, pod) else []])
    shunned: defaultdict[str, set[str]] = defaultdict(set)
    for other in view.repellent.get(pod.metadata.namespace, {}).values():
        host = other.host or view.seated.get(other.uid, ("",))[0]
        for term in other.spec.affinity.pod_anti_affinity.required if host else ():
            if speaks_of(other, term, pod):
                shunned[term.topology_key] |= _values(view, [host], term.topology_key)
    yield from (spell([[Condition(key, "NotIn", tuple(sorted(x)))]]) for key, x in shunned.items() if x)


def _domains(view: View, pod: Pod, term: PodTerm) -> tuple[str, ...]:
    placed = ((host, each) for host, others in view.on_host.items() for each in others.values())
    there = {host for host, each in (*placed, *view.seated.values()) if speaks_of(pod, term, each)}
    return tuple(sorted(_values(view, there, term.topology_key)))


def _values(view: View, names: Iterable[str], key: str) -> set[str]:
    labels = (node.metadata.labels for node in map(view.nodes.get, names) if node)
    return {each[key] for each in labels if key in each}


def speaks_of(pod: Pod, term: PodTerm, other: Pod) -> bool:
    """A term that reaches beyond its pod's namespace is refused, so none is read that far."""
    same = other.metadata.namespace == pod.metadata.namespace
    return same and matches(term.label_selector, other.metadata.labels)


def why_not_isolated(view: View, pod: Pod) -> str | None:
    """Policies add up, so one that allows any egress undoes another that denies all."""
    if pod.spec.host_network:
        return "it uses the host's network, which no NetworkPolicy covers"
    covering = [
        each
        for each in view.policies
        if each.metadata.namespace == pod.metadata.namespace
        and "Egress" in each.spec.policy_types
        and not each.metadata.deletion_timestamp
        and matches(each.spec.pod_selector, pod.metadata.labels)
    ]
    if not covering:
        return "no NetworkPolicy that denies egress covers it"
    allowing = (each.metadata.name for each in covering if each.spec.egress)
    return next((f"the NetworkPolicy {name} allows it some egress" for name in allowing), None)
