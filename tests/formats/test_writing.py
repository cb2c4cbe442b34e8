import csv
import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from ruamel.yaml import YAML

from tenure.formats.output import staged, write_files
from tenure.formats.scenario import load_scenario
from tenure.formats.schema import json_schema
from tenure.formats.writing import contract_yaml, jobs_csv, pool_yaml, write_scenario
from tenure.model.errors import InputError

EVERYTHING = Path(__file__).with_name("everything.yaml")


def as_an_editor_reads(text):
    return json.loads(json.dumps(YAML(typ="safe").load(text), default=str))


def test_a_written_scenario_loads_back_the_same(tmp_path):
    scenario = load_scenario(EVERYTHING)
    assert load_scenario(write_scenario(scenario, tmp_path, comment="one\n\ntwo \x1b")) == scenario


def test_a_draft_is_written_with_its_gaps(load):
    terms = "{start: unstated, topology: unstated, preemption: unstated, billing: {price: unstated}}"
    draft = load(contract=f"{{classes: {{c: {terms}}}, tenants: {{}}}}", draft=True).contract
    text = contract_yaml(draft)
    assert text.count("unstated") == 4
    assert load(contract="\n  " + text.replace("\n", "\n  "), draft=True).contract == draft


@settings(deadline=None, max_examples=60)
@given(st.text("a1 :#'\"=+-@,;{}[]&*!|>%`\\~é", min_size=1, max_size=6).filter(str.strip), st.booleans())
@example("null", False)
@example("no", False)
@example("<<", False)
@example("'=1", True)
def test_any_name_survives_the_trip(tmp_path_factory, text, stripped):
    scenario, name = load_scenario(EVERYTHING), text.strip()
    labels = {name: name if stripped else text}
    first = scenario.jobs[0]
    scenario = replace(
        scenario,
        pool=replace(
            scenario.pool, hosts=tuple(replace(host, labels=labels) for host in scenario.pool.hosts)
        ),
        jobs=(replace(first, job=replace(first.job, name=name, require=labels)), *scenario.jobs[1:]),
    )
    assert load_scenario(write_scenario(scenario, tmp_path_factory.mktemp("trip"))) == scenario


def test_a_name_is_never_a_spreadsheet_formula():
    row = next(csv.DictReader(jobs_csv(load_scenario(EVERYTHING).jobs).splitlines()))
    assert (row["name"], row["priority"]) == ('\'=train, "big"', "-1")


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "first").write_text("old")
    (tmp_path / "third").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        write_files(tmp_path, {"first": "new", "deep/er/second": b"new", "third": "new"})
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["first", "third"]
    assert (tmp_path / "first").read_text() == "old"


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def interrupted():
        with staged(tmp_path / "new" / "file") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == []


def test_the_schema_admits_what_loads(tenure):
    schema = json.loads(tenure("schema").output)
    jsonschema.Draft7Validator.check_schema(schema)
    jsonschema.validate(as_an_editor_reads(EVERYTHING.read_text()), schema)
    scenario = load_scenario(EVERYTHING)
    jsonschema.validate(as_an_editor_reads(pool_yaml(scenario.pool)), json_schema("pool"))
    jsonschema.validate(as_an_editor_reads(contract_yaml(scenario.contract)), json_schema("contract"))
    costs = EVERYTHING.parents[2] / "examples/pooling/costs.yaml"
    jsonschema.validate(as_an_editor_reads(costs.read_text()), json.loads(tenure("schema", "costs").output))


def test_the_worked_cases_load_fit_the_schema_and_survive_the_trip(real_data, tmp_path):
    cases = sorted(real_data.parent.glob("cases/*/*.yaml"))
    if not cases:
        pytest.skip("no worked cases beside the real data")
    for case in cases:
        jsonschema.validate(as_an_editor_reads(case.read_text()), json_schema())
        assert load_scenario(write_scenario(load_scenario(case), tmp_path)) == load_scenario(case)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("handover:", "handovr:"),
        ("gpus: 8", "gpus: many"),
        ("      preemption: never\n", ""),
        ("host_down", "host_up"),
        ("lease: 2m", "lease: 120"),
    ],
)
def test_the_schema_refuses_mistakes(right, wrong):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(as_an_editor_reads(EVERYTHING.read_text().replace(right, wrong)), json_schema())


def test_init_writes_a_scenario_and_keeps_an_edited_one(tenure, tmp_path):
    path = Path(json.loads(tenure("init", tmp_path / "study", "--json").output)["scenario"])
    assert path == tmp_path / "study" / "scenario.yaml"
    jsonschema.validate(as_an_editor_reads(path.read_text()), json_schema())
    uncommented = path.read_text().replace("# maintenance", "maintenance").replace("# - {kind", "- {kind")
    path.write_text(uncommented)
    assert tenure("init", path).exit_code == 2
    assert len(load_scenario(path).faults) == len(load_scenario(path).pool.maintenance) == 1
    assert tenure("init", path, "--force").exit_code == 0
    assert load_scenario(path).faults == ()
