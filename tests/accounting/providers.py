"""Fixtures for comparisons: providers' packets, and `tenure compare` run on them."""

import json
from decimal import Decimal

import pytest
from msgspec.structs import replace

from tenure.model import events as ev
from tenure.model.contract import Start
from tenure.model.pool import Host, Pool
from tenure.model.time import MINUTE
from tests.evidence.history import CONTRACT, at, finish, start, submit, write


@pytest.fixture
def provider(tmp_path):
    """Writes a packet in which jobs of 8 GPUs run one after another, an hour each."""

    def packet(name, price="1.00", *, results=None, hosts=1, delay=0, gpus=8, currency="USD", **more):
        results = results or {"a": "accepted", "b": "accepted"}
        burst = CONTRACT.classes["burst"]
        billing = replace(burst.billing, price=price and Decimal(price))
        classes = {"burst": replace(burst, start=Start(within=5 * MINUTE), billing=billing)}
        tenants = {"guest": CONTRACT.tenants["guest"]}
        contract = replace(CONTRACT, currency=currency, classes=classes, tenants=tenants, data={})
        names = (f"h{number + 1}" for number in range(hosts))
        pool = Pool(
            hosts=tuple(Host(name=each, gpus=8, model="H100", topology={"rack": "r1"}) for each in names)
        )
        events, now = (
            [ev.Opened(at(0), 1, ev.Provenance(more.get("provenance", "simulated")), "contract")],
            0,
        )
        for job, result in results.items():
            service = result in ("served", "dropped")
            events += submit(now, job, "guest", "burst", gpus, kind="service" if service else "batch")
            if result == "dropped":
                events.append(ev.JobDropped(at(now), job, "cancelled"))
                continue
            events += start(now + delay, job, now, "burst", "h1", gpus)
            now += delay + more.get("minutes", 60)
            events += finish(now, job, result)[: 2 if service else 3]
        return write(tmp_path / f"{name}.zip", [*events, ev.Closed(at(now))], pool=pool, contract=contract)

    return packet


@pytest.fixture
def compared(tenure, tmp_path):
    """The JSON of a comparison, with its packets by name."""

    def document(*packets, costs=None):
        options = []
        if costs:
            (tmp_path / "costs.yaml").write_text(costs)
            options = ["--costs", tmp_path / "costs.yaml"]
        result = tenure("compare", *packets, *options, "--json")
        assert result.exit_code == 0, result.output
        found = json.loads(result.stdout)
        return found | {"packets": {each["name"]: each for each in found["packets"]}}

    return document
