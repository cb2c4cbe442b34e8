"""A Prometheus server: DCGM's latest samples, a week's mean, and the alerts on them."""

import os
from typing import Any, Final

from tenure.report.words import count
from tenure.survey.estate import MALFORMED, Estate
from tenure.survey.live.reader import Reader, RequestError
from tenure.survey.readers import dcgm, policies
from tenure.survey.records import Outcome, Status

TOKEN_VARIABLE: Final = "TENURE_PROMETHEUS_TOKEN"

_METRICS: Final = (*dcgm.PERCENT, "DCGM_FI_DEV_FB_USED", "DCGM_FI_DEV_GPU_TEMP")


def connect(url: str) -> Reader:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    return Reader(url, headers=[("Authorization", f"Bearer {token}")] if token else ())


def read_prometheus(estate: Estate, server: Reader) -> None:
    address = estate.mask.plain("prometheus", server.address)
    for what, read in (("GPU metrics", _samples), ("rules", _rules)):
        source = estate.begin("prometheus", f"{what} at {address}")
        try:
            source.holds = read(estate, server)
        except RequestError as error:
            estate.mark(error.outcome, error.note, error.detail)
        except MALFORMED:
            estate.mark(Outcome.FAILED, "the reply is not Prometheus's")
        if source.outcome is not Outcome.READ:
            estate.blocked[f"Prometheus's {what}"] = source.id


def _query(server: Reader, expression: str) -> Any:
    return server.get("/api/v1/query", {"query": expression})


def _samples(estate: Estate, server: Reader) -> str:
    samples = list(dcgm.from_query(_query(server, f'{{__name__=~"{"|".join(_METRICS)}"}}')))
    estate.found("prometheus", "its answer to a query")
    if not dcgm.read_samples(estate, samples):
        text = "This Prometheus has no current DCGM sample."
        estate.add("usage.busy.prometheus", text, status=Status.ABSENT, partial=True)
        return "no DCGM series"
    for metric, scale in dcgm.PERCENT.items():
        if result := _query(server, f"avg(avg_over_time({metric}[7d]))")["data"]["result"]:
            mean = float(result[0]["value"][1]) * scale
            estate.add(
                "usage.busy.prometheus",
                f"Over what Prometheus has of the last week, `{metric}` averaged {mean:.0f}%.",
            )
            break
    return count(len(samples), "DCGM series", "DCGM series")


def _rules(estate: Estate, server: Reader) -> str:
    reply: Any = server.get("/api/v1/rules", {"type": "alert"})
    rules = [rule for group in reply["data"]["groups"] for rule in group["rules"]]
    for rule in rules:
        policies.read_alert(estate, rule["name"], rule["query"])
    if not estate.has("dashboards.alerts.prometheus"):
        text = "This Prometheus has no alert on a DCGM metric."
        estate.add("dashboards.alerts.prometheus", text, status=Status.ABSENT, partial=True)
    return count(len(rules), "alert")
