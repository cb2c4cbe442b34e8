import gzip
import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.formats.layout import to_yaml
from tenure.survey.collect import Plan, collect
from tenure.survey.readers import files
from tests.survey.objects import ESTATE, GPU, h100, kube, listing, node, scrape, smi_list, uuid

NODES = listing(h100("a"), h100("b"), h100("c"))
AS_YAML = to_yaml({"apiVersion": "v1", "items": ESTATE, "kind": "List"})
CARD = """\
|   {}  NVIDIA A100-SXM4-40GB          On  |   00000000:0{}:00.0 Off |                    0 |
| N/A   31C    P0             52W /  400W |       0MiB /  40960MiB |     {}%      Default |
|                                         |                        |             Disabled |
+-----------------------------------------+------------------------+----------------------+
"""
TABLE = (
    "| NVIDIA-SMI 550.54   Driver Version: "
    f"550.54 |\n{CARD.format(0, 1, 97)}{CARD.format(1, 2, 0)}| Processes: |\n"
)
QUERY = "=====NVSMI LOG=====\nAttached GPUs : 2\n" + "".join(
    f"GPU 00000000:0{n}:00.0\n    Product Name : NVIDIA L4\n    GPU UUID : {uuid(n)}\n" for n in range(2)
)
XML = "<nvidia_smi_log><attached_gpus>2</attached_gpus>{}</nvidia_smi_log>".format(
    "".join(
        f"<gpu id='{n}'><product_name>NVIDIA L4</product_name><uuid>{uuid(n)}</uuid></gpu>\n"
        for n in range(2)
    )
)
TOPOLOGY = "\t\x1b[4mGPU0\tGPU1\tCPU Affinity\x1b[0m\nGPU0\t X \tNV12\t0-7\nGPU1\tNV12\t X \t0-7\n"
CSV = "index, name, memory.total [MiB]\n" + "0, NVIDIA L4, 23034 MiB\n1, NVIDIA L4, 23034 MiB\n" * 2
WORKERS = json.dumps(
    [
        {"id": "w1", "flavor": "gx3.32x160.2l4", "poolName": "gpu"},
        {"id": "w2", "flavor": "bx2.4x16", "poolName": "cpu"},
    ]
)
TWO_CARDS = [
    TABLE,
    QUERY,
    XML,
    TOPOLOGY,
    CSV,
    WORKERS,
    smi_list(2),
    scrape("a", [0, 0]),
    "NodeName=a Gres=gpu:2\n",
]


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"Warning: this API is deprecated\n{text}".encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: f"```\nme@box:~$ sudo something\n{text}\n```\n".encode(),
        lambda text: "".join(f"    {line}\n" for line in text.splitlines()).encode(),
    ],
)
def test_each_form_is_known_by_its_content_however_it_was_saved(survey, save):
    for text in TWO_CARDS:
        found = survey(save(text))
        assert (found["gpus"]["cards"], found.troubles) == (2, []), text


@pytest.mark.parametrize(
    "text",
    [
        f"// saved\n{NODES}",
        f"# saved\n{NODES}",
        NODES.replace('"Node"', '"node"'),
        f"---\n{to_yaml(json.loads(NODES))}...\n",
    ],
)
def test_a_dump_that_was_touched_by_hand_loses_no_node(survey, text):
    found = survey(text)
    assert (found.counts, found.troubles) == ((24, 24), [])


def test_what_grep_leaves_of_a_node_is_read(survey):
    labels = '  "nvidia.com/gpu.count": "2",\n  "nvidia.com/gpu.product": "Tesla-T4",\n'
    assert survey(labels).counts == (2, None)
    assert survey("Capacity:\nnvidia.com/gpu: 8\nAllocatable:\nnvidia.com/gpu: 7\n").counts == (None, 7)
    assert "run together" in survey(labels * 2, NODES).troubles[0]


def test_a_virtual_gpu_listed_twice_is_one_and_is_no_card(survey):
    gpus = survey(smi_list(1, product="GRID A100-10C") * 2)["gpus"]
    assert (gpus["cards"], gpus["virtual"]) == (None, 1)


def test_several_commands_in_one_file_are_of_one_host(survey):
    found = survey(TABLE + smi_list(2, product="NVIDIA A100-SXM4-40GB") + TOPOLOGY)
    assert (found["gpus"]["cards"], found["gpus"]["busy"]) == (2, 1)
    assert "NVLink" in found.finding("architecture.network.links")["text"]


def test_listings_of_several_hosts_in_one_file_are_added_up(survey):
    prefixed = "".join(f"h{n}: {line}\n" for n in range(3) for line in smi_list(2, 2 * n).splitlines())
    assert survey(prefixed)["gpus"]["cards"] == survey(smi_list(2) + smi_list(4, 2))["gpus"]["cards"] == 6


@pytest.mark.parametrize(
    ("text", "cards"),
    [
        (NODES[:-200], 16),
        (XML[:-40], 1),
        (QUERY[: QUERY.rindex("GPU 0")], 1),
        (smi_list(3)[:-10], 3),
        ("NODELIST GRES\na gpu:4\nb gpu:nvidia_tesla_v10\nc gpu:a100:2(S:0-\n", 6),
        (scrape("a", [0, 0, 0])[:-30], 2),
        (TABLE[: TABLE.index("|   1")], 1),
        (AS_YAML[: AS_YAML.index("acme-cpu")], 12),
    ],
)
def test_a_cut_off_file_is_named_and_what_is_whole_is_counted(survey, text, cards):
    found = survey(text)
    assert (found["gpus"]["cards"], found["gpus"]["exact"], found["sources"][0]["outcome"]) == (
        cards,
        False,
        "partial",
    )


def test_a_cut_off_list_shows_no_absence(survey):
    text = listing(*(kube("v1", "ResourceQuota", "q", namespace) for namespace in "abc"))
    assert survey(text).statuses["quotas.limits.kubernetes"] == "absent"
    assert "absent" not in survey(text[:-60]).statuses.values()


def test_an_unrecognised_file_is_named_at_the_terminal_and_in_the_document(tenure, tmp_path):
    (dumps := tmp_path / "dumps").mkdir()
    junk = {
        "notes.txt": b"Call them: Tuesday\n",
        "empty": b"",
        "photo.png": b"\x89PNG\0\xff",
        "x.json": b'{"a": 1}',
    }
    for name, data in (junk | {"nodes": NODES.encode()}).items():
        (dumps / name).write_bytes(data)
    for _ in range(2):  # The second time, the survey's own files lie among the dumps.
        result = tenure("survey", "collect", dumps, "--out", dumps)
        assert (result.exit_code, result.stdout.count(": unrecognised: ")) == (0, len(junk))
    assert all(name in result.stdout and name in (dumps / "report.md").read_text() for name in junk)


def test_nothing_is_written_when_nothing_is_recognised(tenure, tmp_path):
    (tmp_path / "notes").write_text("Nothing here.")
    result = tenure("survey", "collect", tmp_path / "notes", "--out", tmp_path / "out")
    assert (result.exit_code, "notes: it is not" in result.stderr, (tmp_path / "out").exists()) == (
        2,
        True,
        False,
    )


def test_one_bad_object_is_named_and_the_rest_are_read(survey):
    found = survey(listing(h100("a"), node("b", {GPU: "lots"}), node("c", {GPU: 10**9})))
    assert (found.counts, found.troubles) == ((8, 8), ["2 objects had fields of the wrong shape"])


def test_credentials_in_a_dump_go_no_further(survey):
    config = json.dumps({"apiVersion": "v1", "kind": "Config", "users": [{"user": {"token": "hunter2"}}]})
    found = survey(listing(*ESTATE), config, "DbdHost=db\nStoragePass=hunter2\n")
    assert "hunter2" not in "".join(path.read_text() for path in found.folder.iterdir())
    assert [each["outcome"] for each in found["sources"]] == ["read", "skipped", "read"]


def test_a_large_dump_is_read_like_a_small_one(survey, monkeypatch):
    small = survey(listing(*ESTATE))
    monkeypatch.setattr(files, "_LARGE", 100)
    for data in (
        listing(*ESTATE).encode("utf-8-sig"),
        AS_YAML.replace("\n", "\r\n"),
        AS_YAML.encode("utf-16"),
    ):
        assert survey(data)["version"] == small["version"]


def test_a_long_text_is_judged_by_its_opening_and_then_read_whole(survey):
    hosts = "".join(scrape(f"h{n}", [0] * 8, first=8 * n + 1) for n in range(1000))
    found = survey(hosts, "a line of a log\n" * 100_000)
    assert (found["gpus"]["cards"], [each["outcome"] for each in found["sources"]]) == (
        8000,
        ["read", "unrecognised"],
    )


@settings(deadline=None)
@given(st.data())
def test_a_damaged_file_is_always_accounted_for(tmp_path_factory, data):
    text = data.draw(st.sampled_from([*TWO_CARDS, AS_YAML]))
    start, length = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 5, 40, 10**6]))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_text(text[:start] + data.draw(st.text('09-:=[]{},"x \n', max_size=4)) + text[start + length :])
    (source,) = collect(Plan(files=[path]), date(2026, 1, 1)).sources
    assert source.holds or source.note
