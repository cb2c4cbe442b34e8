"""JSON and YAML documents that are not Kubernetes objects."""

from typing import Any

from tenure.formats.kubernetes import dig
from tenure.survey.estate import Estate
from tenure.survey.readers import dcgm, kueue, nodes, policies, schedulers, slurm_json


def read_document(estate: Estate, value: Any) -> str | None:
    """Returns what it was, or None if it is nothing that a survey knows."""
    if not isinstance(value, dict):
        return None
    if nodes.is_label_map(value):
        nodes.read_node(estate, None, {"metadata": {"labels": value}})
        return "node label map"
    if dig(value, "metadata", "name") and dig(value, "status", "capacity", "pods"):
        nodes.read_node(estate, str(value["metadata"]["name"]), value)
        return "Node"
    if "flavor" in value and "poolName" in value and "workerCount" not in value:
        _ibm_worker(estate, value)
        return "IBM Cloud worker"
    if dig(value, "data", "resultType") == "vector":
        return "Prometheus result" if dcgm.read_samples(estate, dcgm.from_query(value)) else None
    if "panels" in value and "title" in value:
        policies.read_dashboard(estate, str(value["title"]), value)
        return "Grafana dashboard"
    return slurm_json.read(estate, value) or read_settings(estate, "file", value)


def read_settings(estate: Estate, name: str, value: Any) -> str | None:
    """A controller's settings, from a file or from an entry of a ConfigMap."""
    if str(dig(value, "apiVersion")).startswith("config.kueue.x-k8s.io/"):
        kueue.read_configuration(estate, value)
        return "Kueue configuration"
    if isinstance(dig(value, "actions"), str) and "allocate" in value["actions"]:
        schedulers.read_volcano_configuration(estate, value)
        return "Volcano configuration"
    if dig(value, "sharing", "timeSlicing") or dig(value, "sharing", "mps"):
        policies.read_plugin_settings(estate, name, value)
        return "device plugin configuration"
    return None


def _ibm_worker(estate: Estate, worker: dict[str, Any]) -> None:
    """In the shape of IBM's API. A node is often named by its address, so that links the two."""
    if sighting := nodes.flavor_sighting(str(worker["id"]), str(worker["flavor"])):
        addresses = (each.get("ipAddress") for each in worker.get("networkInterfaces") or ())
        sighting.aliases = tuple(str(each) for each in addresses if each)
        sighting.traits = {"flavor": str(worker["flavor"]), "pool": str(worker["poolName"])}
        sighting.topology = {"zone": str(worker["location"])} if worker.get("location") else {}
        estate.sight(sighting)
