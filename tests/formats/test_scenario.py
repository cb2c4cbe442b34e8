from decimal import Decimal
from pathlib import Path
from typing import get_args

import pytest
from msgspec import Struct, structs

from tenure.formats.scenario import DEFAULT_START, load_contract, load_pool, load_scenario, parse_scenario
from tenure.model import scenario as model
from tenure.model.contract import Preemption, Start
from tenure.model.errors import InputError
from tenure.model.time import HOUR, MINUTE

EVERYTHING = Path(__file__).with_name("everything.yaml")
JOB = "name: j, tenant: a, class: c, gpus: 1, runtime: 1h"


def contract(tenant="{}", **clauses):
    terms = {
        "start": "best-effort",
        "topology": "any",
        "preemption": "never",
        "billing": "{price: 1}",
    } | clauses
    body = ", ".join(f"{key}: {value}" for key, value in terms.items() if value)
    return f"{{classes: {{c: {{{body}}}}}, tenants: {{a: {tenant}}}}}"


def fabric(*keys):
    fabrics = ", ".join(f"{{name: f{number}, {each}}}" for number, each in enumerate(keys))
    return f'{{hosts: [{{name: "h[1-2]", gpus: 0}}], fabrics: [{fabrics}]}}'


def records(value):
    if isinstance(value, Struct):
        yield value
        value = structs.astuple(value)
    if isinstance(value, dict | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from records(each)


def test_every_field_of_the_model_can_be_set_from_a_file():
    found = list(records(load_scenario(EVERYTHING)))
    assert {*get_args(model.Fault), *get_args(model.Action)} <= set(map(type, found))
    never_set = {
        f"{kind.__name__}.{field.name}"
        for kind in set(map(type, found))
        for field in structs.fields(kind)
        if all(
            getattr(each, field.name)
            == (field.default_factory() if callable(field.default_factory) else field.default)
            for each in found
            if type(each) is kind
        )
    }
    only_from_pods = {"Job.select", "Job.tolerates"}
    assert {name for name in never_set if not name.endswith(".until")} == only_from_pods


def test_values_mean_what_they_say():
    scenario = load_scenario(EVERYTHING)
    host, (train, small) = scenario.pool.hosts[0], scenario.jobs
    assert [each.name for each in scenario.pool.hosts] == ["h08", "h09", "h10", "f1", "f2"]
    assert (host.millicpus, host.memory_bytes, host.domain("rack")) == (96_000, 2 << 40, "z1/r1")
    assert (train.at - scenario.start, train.job.workers, small.job.workers) == (1500, (4, 4), (2, 1))
    assert (train.job.millicpus, train.job.memory_bytes) == (500, 64 * 10**9)
    assert [each.name for each in scenario.contract.reservations] == [
        "a-1",
        "slices",
        "a-3@2026-03-02",
        "a-3@2026-03-03",
    ]
    at = scenario.start + 90 * MINUTE
    assert scenario.faults[0] == model.HostDown(host="h08", at=at, until=at + 10 * MINUTE)
    assert scenario.faults[5] == model.ReplyLost(
        at=scenario.start, effect="detach", applied=True, delay=10 * MINUTE
    )


def test_defaults(load):
    scenario = load(
        pool="{hosts: [{name: h, gpus: 8}]}",
        contract=contract("{reservations: [{class: c, gpus: 8}]}"),
        jobs=f"[{{{JOB}}}]",
    )
    (reservation,) = scenario.contract.reservations
    assert (scenario.start, scenario.pool.hosts[0].model, scenario.jobs[0].at) == (
        DEFAULT_START,
        "GPU",
        DEFAULT_START,
    )
    assert (reservation.name, reservation.blocks, reservation.opens, reservation.closes) == (
        "a-1",
        1,
        DEFAULT_START,
        None,
    )


def test_yaml_never_guesses_a_type(load):
    labels = "{country: NO, on: 1:30, v: 1.10}"
    pool = f"{{hosts: [{{name: 007, gpus: 010, cost: 0.10000000000000001, labels: {labels}}}]}}"
    host = load(pool=pool).pool.hosts[0]
    assert (host.name, host.gpus, host.cost) == ("007", 10, Decimal("0.10000000000000001"))
    assert host.labels == {"country": "NO", "on": "1:30", "v": "1.10"}


def test_offsets_count_from_start_wherever_it_stands(load):
    scenario = load(jobs=f"[{{{JOB}, at: 1h}}]", start="2030-05-01T00:00:00+02:00")
    assert (scenario.start, scenario.jobs[0].at) == (1903816800000, 1903816800000 + HOUR)


def test_anchors_and_merges(load):
    jobs = load(jobs=f"[&first {{{JOB}}}, {{<<: *first, name: k, gpus: 2}}]").jobs
    assert [(each.job.name, each.job.gpus, each.job.tenant) for each in jobs] == [
        ("j", 1, "a"),
        ("k", 2, "a"),
    ]


def test_every_mistake_is_reported_at_once_with_its_line():
    text = """\
pool:
  hosts:
    - {name: h1, gpus: eight, modle: H100}
contract:
  classes:
    burst: {start: {within: 1:30}, topology: any, preemption: never, billing: {price: 1}}
  tenants: {a: {}}
  tenants: {b: {}}
jobs:
  - {name: j, tenant: a, class: brust, gpus: 1, runtime: 90}
  - {name: k, tenant: a, clas: burst, gpus: 1, runtime: 1h}
"""
    with pytest.raises(InputError) as caught:
        parse_scenario(text, file="s.yaml")
    assert str(caught.value).splitlines() == [
        "s.yaml:3: a host has no key 'modle'. Did you mean 'model'?",
        "s.yaml:3: gpus: 'eight' is not a whole number. Write digits alone, such as 8.",
        "s.yaml:6: within: '1:30' could be hours and minutes, or minutes and seconds. Write 1h30m or 1m30s.",
        "s.yaml:8: 'tenants' is given twice, first on line 7. Keep one.",
        "s.yaml:10: runtime: '90' has no unit. Write 90s, 90m or 90h.",
        "s.yaml:10: there is no class named 'brust'. Did you mean 'burst'?",
        "s.yaml:11: a job has no key 'clas'. Did you mean 'class'?",
    ]


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("pool", '{hosts: [{name: "h[1-2]", gpus: 8}, {name: h2, gpus: 8}]}', "already a host named 'h2'"),
        ("pool", "{hosts: [{name: h[1-2], gpus: 8}]}", 'a range needs quotes: "h[1-2]"'),
        ("pool", "{hosts: [{name: h, gpus: true}]}", "'true' is not a whole number"),
        ("pool", "{hosts: [{name: h, gpus: 8, model: a/b}]}", "may not hold a slash"),
        ("pool", "{hosts: [{name: h, gpus: 8, cost: 1,10}]}", "Write decimals with a point"),
        ("pool", "{hosts: [{name: h, gpus: 8, memory: 512}]}", "'512' has no unit"),
        ("pool", "{hosts: [{name: h, gpus: 8, topology: {host: x}}]}", "cannot be named 'host'"),
        (
            "pool",
            "{hosts: [{name: h, gpus: 1, topology: {z: a, r: b}}, "
            "{name: i, gpus: 1, topology: {r: b, z: a}}]}",
            "widest first",
        ),
        (
            "pool",
            "{hosts: [{name: h, gpus: 1, mig: [[7g.80gb], [7g.80gb]]}]}",
            "cuts 2 cards, and the host has 1",
        ),
        (
            "pool",
            "{hosts: [{name: h, gpus: 1, model: H100, mig: [[4g.40gb, 4g.40gb]]}]}",
            "do not fit on one H100",
        ),
        ("pool", "{hosts: [{name: h, gpus: 1}], maintenance: [{hosts: [x]}]}", "no host named 'x'"),
        ("pool", "{hosts: []}", "has no hosts"),
        ("pool", "missing.yaml", "there is no file 'missing.yaml'"),
        ("pool", fabric("slots: {h1: 1}", "slots: {h1: 1}"), "on one fabric at most"),
        ("pool", fabric("slots: {h1: 1}, gpus: [{name: g, model: L4, attached: h2}]"), "does not reach 'h2'"),
        ("pool", fabric("slots: {h1: 0}, gpus: [{name: g, model: L4, attached: h1}]"), "whose slots take 0"),
        (
            "pool",
            fabric("slots: {h1: 1}, gpus: [{name: g, model: L4}, {name: g, model: L4}]"),
            "already a pooled GPU",
        ),
        ("contract", contract(topology=""), "a class lacks topology"),
        ("contract", contract(topology="{within: rak}"), "no level named 'rak'. Did you mean 'rack'?"),
        ("contract", contract(preemption="no"), "It must be never, or a mapping with notice"),
        ("contract", contract(billing="{price: -1}"), "not an amount of money"),
        ("contract", contract(billing="{price: .nan}"), "not an amount of money"),
        ("contract", contract(sharing="{overflow: c}"), "overflows into itself"),
        ("contract", contract(sharing="{overflow: d}"), "no class named 'd'"),
        ("contract", contract(acceptance="{check: [x], approver: y}"), "either a check or an approver"),
        (
            "contract",
            contract("{reservations: [{class: c, gpus: 8, from: 2h, until: 2h}]}"),
            "is not after from",
        ),
        ("contract", contract("{classes: [], reservations: [{class: c, gpus: 8}]}"), "which it may not use"),
        (
            "contract",
            contract("{reservations: [{class: c, gpus: 8}, {name: a-1, class: c, gpus: 8}]}"),
            "already a reservation",
        ),
        ("jobs", f"[{{{JOB}}}, {{{JOB}}}]", "already a job named 'j'"),
        ("jobs", f"[{{{JOB}, data: secret}}]", "no data class named 'secret'"),
        ("jobs", f"[{{{JOB}, at: 2020-01-01}}]", "is before the start"),
        ("jobs", f"[{{{JOB}, checkpoint: {{every: 0s}}}}]", "longer than 0s"),
        ("jobs", "[{name: j, tenant: a, class: c, workers: 3, gpus: [8, 6], runtime: 1h}]", "gpus lists 2"),
        ("jobs", '[{name: "\\e[2J", tenant: a, class: c, gpus: 1, runtime: 1h}]', "'\\x1b[2J' holds"),
        ("faults", "[{kind: host_dwn, host: h1}]", "Did you mean 'host_down'?"),
        ("faults", "[{host: h1}]", "lacks kind"),
        ("faults", "[{kind: slow_exit, job: x, by: 1m}]", "no job named 'x'"),
        ("faults", "[{kind: prerequisite_lost, name: x}]", "no prerequisite named 'x'"),
        ("end", "0s", "end is not after the start"),
        ("end", "!!python/name:os.system 1h", "means nothing here"),
    ],
)
def test_a_mistake_is_named_once(mistakes, part, text, message):
    (found,) = mistakes(**{part: text})
    assert message in found
    assert found.startswith("s.yaml:")


def test_unstated_is_for_drafts_only(load, mistakes):
    draft = contract(
        start="unstated", topology="unstated", preemption="{notice: unstated}", billing="unstated"
    )
    clauses = ("start", "topology", "preemption", "billing.price")
    assert load(contract=draft, draft=True).contract.classes["c"].unstated == clauses
    for clause, message in zip(clauses, mistakes(contract=draft), strict=True):
        assert f"class 'c' leaves {clause} unstated. Fill it in." in message


def test_parts_may_be_files_and_each_answers_for_its_own_lines(tmp_path, load, mistakes):
    (tmp_path / "p.yaml").write_text("pool:\n  hosts: [{name: x, gpus: 4}]\n")
    (tmp_path / "j.yaml").write_text(f"- {{{JOB}}}\n")
    scenario = load(pool="p.yaml", jobs="j.yaml")
    assert (scenario.pool.gpus, len(scenario.jobs)) == (4, 1)
    (tmp_path / "p.yaml").write_text("hosts: [\n")
    (tmp_path / "j.yaml").write_text(f"\n- {{{JOB}, limt: 1h}}\n")
    pool, jobs = mistakes(pool="p.yaml", jobs="j.yaml")
    assert "p.yaml:2: is not valid YAML" in pool
    assert "j.yaml:2: a job has no key 'limt'" in jobs


def test_a_no_break_space_is_found_though_the_error_is_lines_below(tmp_path):
    (tmp_path / "s.yaml").write_text("start:\xa02026-01-01\n\n# A comment.\n\npool:\n  hosts: []\n")
    with pytest.raises(InputError, match="Retype the no-break space in 'start:"):
        load_scenario(tmp_path / "s.yaml")


def test_a_pool_or_contract_loads_alone_or_out_of_a_scenario(tmp_path):
    (tmp_path / "c.yaml").write_text(
        contract("{reservations: [{class: c, gpus: 8, from: 1h}]}", topology="{within: rack}")
    )
    assert load_contract(tmp_path / "c.yaml", 0).reservations[0].opens == HOUR
    whole = load_scenario(EVERYTHING)
    assert (load_pool(EVERYTHING, 0), load_contract(EVERYTHING, 0)) == (whole.pool, whole.contract)


def test_overrides_reach_a_clause_a_default_every_item_or_one(load):
    overrides = {
        "contract.classes.c.preemption.notice": "5m",
        "contract.classes.c.start": "{within: 1m}",
        "jobs.checkpoint.every": "10m",
        "jobs.1.gpus": "4",
    }
    scenario = load(jobs=f"[&j {{{JOB}}}, {{<<: *j, name: k}}]", overrides=overrides)
    terms = scenario.contract.classes["c"]
    assert (terms.preemption, terms.start) == (Preemption(notice=5 * MINUTE), Start(within=MINUTE))
    assert [(each.job.gpus, each.application.checkpoint.every) for each in scenario.jobs] == [
        (1, 10 * MINUTE),
        (4, 10 * MINUTE),
    ]


def test_an_override_leaves_other_users_of_an_anchor_alone(load):
    shared = "{classes: {c: &terms CLASS, c.2: *terms}, tenants: {}}"
    classes = load(contract=shared, overrides={"contract.classes.c.2.billing.price": "9"}).contract.classes
    assert [each.billing.price for each in classes.values()] == [1, 9]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("contract.classes.c.biling.price", "1", "Did you mean 'billing'?"),
        ("contract.classes.d.billing.price", "1", "classes has no 'd'"),
        ("pool.handover", "soon", "pool.handover=soon: handover: 'soon' is not a duration"),
        ("pool.handover.x", "1", "handover has no key 'x'"),
        ("pool.hosts.5.gpus", "1", "has no item 5"),
        ("jobs.runtime", "1h", "nothing would change"),
    ],
)
def test_a_bad_override_is_refused(mistakes, key, value, message):
    (found,) = mistakes(overrides={key: value})
    assert message in found


LAUGHS = "[&a0 [x, x], " + ", ".join(f"&a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60)) + "]"


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("jobs", LAUGHS, "aliases stand for more than the limit"),
        ("jobs", "&loop [*loop]", "no finished anchor"),
        ("jobs", "[" * 40 + "]" * 40, "nested deeper than the limit"),
        ("pool", '{hosts: [{name: "h[1-99999999999]", gpus: 8}]}', "more hosts than the limit"),
        (
            "pool",
            '{hosts: [{name: "h[1-60000]", gpus: 8}, {name: "i[1-60000]", gpus: 8}]}',
            "more hosts than the limit",
        ),
    ],
    ids=["aliases", "cycle", "nesting", "range", "ranges"],
)
def test_input_past_a_limit_is_refused(mistakes, part, text, message):
    assert message in mistakes(**{part: text})[0]


def test_a_folder_with_a_pool_and_a_contract_is_a_scenario_and_either_alone_is_told_so(tmp_path):
    (tmp_path / "pool.yaml").write_text("hosts: [{name: h1, gpus: 8}]")
    (tmp_path / "contract.yaml").write_text(contract())
    assert load_scenario(tmp_path).pool.gpus == 8
    for part in ("pool", "contract"):
        with pytest.raises(InputError, match=f"is a {part}, and a whole scenario is needed") as raised:
            load_scenario(tmp_path / f"{part}.yaml")
        assert len(raised.value.problems) == 1
