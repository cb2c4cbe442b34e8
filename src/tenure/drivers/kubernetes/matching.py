"""A pod's own say in where it runs: selectors, affinity and tolerations, read as the scheduler reads them."""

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
        and (each.operator == "Exists" or each.value == taint.value)
        for each in pod.spec.tolerations
    )


def fits(view: View, conventions: hosts.Conventions, pod: Pod, node: Node) -> bool:
    labels = hosts.labels_of(view, node)
    return (
        pod.spec.node_selector.items() <= labels.items()
        and all(selects(each, labels) for each in (*node_affinity(pod), *among_other_pods(view, pod)))
        and all(tolerates(pod, each) for each in hosts.lasting_taints(node, conventions))
    )


def among_other_pods(view: View, pod: Pod) -> Iterator[str]:
    """Its required affinity and anti-affinity to pods, as selectors that are true of this moment."""
    for term in pod.spec.affinity.pod_anti_affinity.required:
        if domains := _domains(view, pod, term):
            yield spell([[Condition(term.topology_key, "NotIn", domains)]])
    for term in pod.spec.affinity.pod_affinity.required:
        if domains := _domains(view, pod, term):
            yield spell([[Condition(term.topology_key, "In", domains)]])
        else:
            # The first of a set of pods that want each other may go anywhere. Any other may go nowhere.
            yield spell([[Condition(term.topology_key, "Exists")] if speaks_of(view, pod, term, pod) else []])


def _domains(view: View, pod: Pod, term: PodTerm) -> tuple[str, ...]:
    found = set()
    for host, others in view.on_host.items():
        node = view.nodes.get(host)
        domain = node.metadata.labels.get(term.topology_key) if node else None
        if domain is not None and any(speaks_of(view, pod, term, each) for each in others.values()):
            found.add(domain)
    return tuple(sorted(found))


def speaks_of(view: View, pod: Pod, term: PodTerm, other: Pod) -> bool:
    if not matches(term.label_selector, other.metadata.labels):
        return False
    theirs = other.metadata.namespace
    if not term.namespaces and term.namespace_selector is None:
        return theirs == pod.metadata.namespace
    namespace = view.namespaces.get(theirs)
    return theirs in term.namespaces or bool(
        namespace and matches(term.namespace_selector, namespace.metadata.labels)
    )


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
