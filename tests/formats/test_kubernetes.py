import json
from decimal import Decimal

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tenure.formats.kubernetes import ListEnd, Other, quantity, read_entries, read_objects
from tenure.model.errors import InputError

NODES = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}} for name in "abc"]
AS_JSON = json.dumps({"apiVersion": "v1", "items": NODES, "kind": "List"}, indent=4)
ITEMS = "".join(f"- apiVersion: v1\n  kind: Node\n  metadata:\n    name: {name}\n" for name in "abc")
AS_YAML = f"apiVersion: v1\nitems:\n{ITEMS}kind: List\n"
FROM_THE_SERVER = json.dumps(
    {"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": node["metadata"]} for node in NODES]}
)
DOCUMENTS = "".join(f"---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}}}\n" for name in "abc")


def names(text):
    return [each.name for each in read_objects(text.encode(), "dump") if each.kind == "Node"]


@pytest.mark.parametrize(
    "text",
    [
        AS_JSON,
        AS_YAML,
        AS_YAML.replace("\n", "\r\n"),
        AS_YAML.replace("\n- ", "\n  - ")
        .replace("\n  k", "\n    k")
        .replace("\n  m", "\n    m")
        .replace("    name", "      name"),
        AS_YAML.replace("kind: Node", "kind: &k Node", 1).replace("kind: Node", "kind: *k"),
        f"---\n{AS_YAML}...\n",
        FROM_THE_SERVER,
        DOCUMENTS,
        f"# saved by hand\n{DOCUMENTS}---\n",
        json.dumps(NODES),
        "\n".join(map(json.dumps, NODES)),
    ],
)
def test_every_way_of_saving_gives_the_same_objects(text):
    assert names(text) == ["a", "b", "c"]


@pytest.mark.parametrize("text", [AS_JSON, AS_YAML, FROM_THE_SERVER])
def test_a_cut_list_gives_its_whole_items_and_then_says_so(text):
    entries = read_entries(text[: text.rindex("name")].encode(), "dump")
    assert [next(entries).name, next(entries).name] == ["a", "b"]
    with pytest.raises(InputError, match=r"dump:\d+: .*cut off"):
        next(entries)


def test_yaml_objects_know_their_line():
    assert [each.line for each in read_objects(AS_YAML.encode(), "dump")] == [3, 7, 11]
    assert [each.line for each in read_objects(DOCUMENTS.encode(), "dump")] == [2, 6, 10]


def test_a_document_after_a_marker_is_no_list():
    assert list(read_entries(b"---\na: 1\n", "dump")) == [Other({"a": 1})]


def test_an_empty_list_names_its_kind_and_other_documents_are_kept():
    text = b'{"kind": "PodList", "apiVersion": "v1", "items": []} {"a": 1}'
    assert list(read_entries(text, "dump")) == [ListEnd("", "Pod"), Other({"a": 1})]


def test_broken_yaml_names_its_line_and_prints_nothing(capfd):
    with pytest.raises(InputError, match="dump:15: is not valid YAML"):
        names(DOCUMENTS + "---\na: 1\n b: 2\n")
    assert capfd.readouterr().err == ""


def test_aliases_that_multiply_are_refused():
    levels = "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    with pytest.raises(InputError, match="aliases stand for more"):
        names(f"a0: &a0 [x]\n{levels}")


@pytest.mark.parametrize(
    ("written", "name"), [(r"\ud800", "\ufffd"), (r"\ud83d\ude00", "\U0001f600"), (r"\\ud800", r"\ud800")]
)
def test_half_a_surrogate_pair_is_replaced(written, name):
    pod = f'{{"apiVersion": "v1", "kind": "Pod", "metadata": {{"name": "{written}"}}}}'
    assert [each.name for each in read_objects(pod.encode(), "dump")] == [name]


def test_a_number_too_long_to_read_is_refused():
    with pytest.raises(InputError, match="thousands of digits"):
        names(f'{{"items": [{{"replicas": {"9" * 5000}}}]}}')


@example(162, "&\n")
@given(st.integers(0, len(AS_YAML)), st.text("[]{}:-&*!|>'\"#? \n\ta", max_size=6))
def test_damage_is_read_or_refused_and_never_crashes(at, damage):
    try:
        found = names(AS_YAML[:at] + damage + AS_YAML[at:])
    except InputError:
        found = []
    assert len(found) <= 3


@pytest.mark.parametrize(
    ("text", "amount"), [(8, "8"), ("8000m", "8"), ("500m", "0.5"), ("1Gi", "1073741824"), ("1k", "1000")]
)
def test_quantities(text, amount):
    assert (quantity(text), str(quantity(text))) == (Decimal(amount), amount)


@pytest.mark.parametrize("text", ["", "eight", "1GB", True, None, "1e999999"])
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="quantity"):
        quantity(text)


@pytest.mark.parametrize("value", ["!!bool maybe", "!!int x", "!!timestamp x", "!own x", "2026-13-45"])
def test_a_value_that_is_not_of_its_type_is_refused(value):
    with pytest.raises(InputError, match="is not valid YAML"):
        names(f"a: &a x\nb: *a\nc: {value}\n")
