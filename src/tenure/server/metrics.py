"""What Prometheus scrapes."""

from collections.abc import Iterator, Mapping
from typing import Final, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tenure.client import wire
from tenure.model.statement import Promise

MEDIA_TYPE: Final = "text/plain; version=0.0.4; charset=utf-8"

_BUCKETS_S: Final = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "tenure_http_requests", "Requests answered.", ["operation", "status"], registry=registry
        )
        self._seconds = Histogram(
            "tenure_http_request_seconds",
            "From a request's headers to its answer's.",
            ["operation"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        self.commits = Histogram(
            "tenure_commit_seconds", "One commit to the ledger.", buckets=_BUCKETS_S, registry=registry
        )

    def answered(self, operation: str, status: int, seconds: float) -> None:
        self._requests.labels(operation, status).inc()
        self._seconds.labels(operation).observe(seconds)

    def page(self, status: wire.Status | None) -> bytes:
        """`status` is None on a standby, which knows nothing of the pool and so reports nothing of it."""
        return generate_latest(_Pool(status)) + generate_latest(self._registry)


class _Pool:
    def __init__(self, status: wire.Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily("tenure_leader", "1 on the leader, 0 on a standby.", status is not None)
        if status is None:
            return
        yield _by("provenance", "tenure_pool_info", "Whether the pool is real.", {status.provenance: 1})
        yield GaugeMetricFamily("tenure_epoch", "Rises with each change of leader.", status.epoch)
        yield GaugeMetricFamily("tenure_terms_revision", "The revision in force.", status.revision)
        yield GaugeMetricFamily("tenure_billing_period", "The open period.", status.period)
        yield CounterMetricFamily("tenure_events", "Events in the ledger.", status.events)
        yield GaugeMetricFamily("tenure_gpus", "GPUs in the pool.", status.gpus)
        yield _by("tenant", "tenure_gpus_held", "GPUs that are granted.", status.gpus_held)
        yield _by("state", "tenure_jobs", "Jobs that are not over.", status.jobs)

        broken = CounterMetricFamily("tenure_promises_broken", "Promises broken so far.", labels=["promise"])
        # From 0, or Prometheus would not see the first as a rise.
        for promise, count in (dict.fromkeys(get_args(Promise), 0) | status.broken).items():
            broken.add_metric([promise], count)
        yield broken

        risks = dict.fromkeys(status.gpus_held, 0)
        for risk in status.at_risk:
            risks[risk.tenant] = risks.get(risk.tenant, 0) + 1
        yield _by("tenant", "tenure_promises_at_risk", "Jobs and reservations that may be let down.", risks)
        yield GaugeMetricFamily("tenure_unknown_effects", "Effects with no outcome.", status.unknown_effects)
        lacking = dict.fromkeys(status.prerequisites_lacking, 1)
        yield _by("prerequisite", "tenure_prerequisite_lacking", "1 for each that does not hold.", lacking)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
