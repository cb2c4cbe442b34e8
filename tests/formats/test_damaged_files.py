"""However a file is damaged, it is used or refused with a message. `TENURE_FUZZ` sets how many are tried."""

import json
import os
import random
import re
import shutil
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest

import tenure
from tenure.audit.replay import import_slurm
from tenure.audit.slurm import Sources, audit_slurm
from tenure.drill.mapping import load_mapping
from tenure.formats.costs import load_costs
from tenure.formats.importers.constructed import Options
from tenure.formats.importers.history import Dialect
from tenure.formats.importers.kueue import import_kueue
from tenure.formats.importers.traces import import_table
from tenure.formats.rails import load_rails
from tenure.formats.scenario import load_contract
from tenure.survey.folder import open_folder, reports
from tests.audit.histories import HEADER, row, said
from tests.formats.test_import_kueue import FLAVOR, GPU, node, queue, quota
from tests.released.fixtures import FORMAT_1

EXAMPLES = Path(__file__).parents[2] / "examples"
TODAY = date(2026, 3, 2)
ROUNDS = int(os.environ.get("TENURE_FUZZ", "100"))
AWKWARD = [
    *(
        "",
        "0",
        "-1",
        "0s",
        "1e400",
        "nan",
        "9" * 30,
        "9" * 5000,
        "null",
        "true",
        "[]",
        "{}",
        "[[1]]",
        "{a: 1}",
    ),
    *("0001-01-01", "9999-12-31T23:59:59Z", "2026-02-30", "99999d", "n[9-1]", "n[1-999999999]", "unstated"),
    *(
        "*a",
        "&a",
        "!!set",
        '"',
        "|",
        ",",
        "\n",
        "\t",
        "\\",
        "%s",
        "{0}",
        "../x",
        "²",
        "é",
        "\u2028",
        '"\\ud800"',
    ),
]
SACCT = "\n".join(
    [
        HEADER,
        row(1, "PREEMPTED", 0, 10, 110),
        row(1, "COMPLETED", 115, 300, 400),
        row(
            "2_1",
            "FAILED",
            50,
            110,
            400,
            account="a",
            qos="reserved",
            gpus=16,
            nodes="n[2-3]",
            gpu="gpu:h100",
        ),
        row("3_[0-4%2]", "PENDING", 60, None, None),
    ]
)
PROGRESS = "\n".join(
    [
        said("1", 11, "start", done=0, total=90),
        said("1", 60, "checkpoint", done=50, took=5),
        said("1", 90, "notice", stop_at=1_767_225_710),
        said("1", 305, "restore", done=50),
    ]
)
CLUSTER = "NodeName=n[1-3] Gres=gpu:h100:8 CPUs=64\nSwitchName=s1 Nodes=n[1-3]\nSwitchName=top Switches=s1\n"
HISTORY = """id,team,submit,gpus,duration_s,state
1,a,2026-01-13 09:00,8,60,COMPLETED
2,b,2026-01-13 09:01,12,7.5,FAILED
"""
KUEUE = [FLAVOR, queue("a", quota(12, borrowingLimit=4), cohortName="all"), node("n1", {GPU: "8"})]


def rehearsed(path):
    scenario = tenure.load(path)
    tenure.check(scenario), tenure.to_document(tenure.rehearse(scenario))


def audited(path, sacct="sacct", cluster=(), progress=()):
    (path.parent / "sacct").write_text(SACCT)
    sources = Sources(sacct=path.parent / sacct, cluster=cluster)
    audit = audit_slurm(sources, progress)
    audit.document(), audit.drafts(), import_slurm(sources, reserve=True).files()


def beside(folder, name, use):
    def placed(path):
        copy = shutil.copytree(folder, path.parent / "copy", dirs_exist_ok=True)
        shutil.copy(path, copy / name)
        use(copy)

    return (folder / name).read_text(), placed


FILES = {
    "every key": ((FORMAT_1 / "scenario.yaml").read_text(), rehearsed),
    "a fabric": ((EXAMPLES / "contested-gpu.yaml").read_text(), rehearsed),
    "a job table": beside(EXAMPLES / "providers", "jobs.csv", lambda copy: rehearsed(copy / "spot.yaml")),
    "a history": (HISTORY, lambda path: import_table(path, Dialect(), Options(), None).files()),
    "sacct": (SACCT, lambda path: audited(path, sacct=path)),
    "slurm.conf": (CLUSTER, lambda path: audited(path, cluster=[path])),
    "progress": (PROGRESS, lambda path: audited(path, progress=[path])),
    "kueue": (json.dumps({"kind": "List", "items": KUEUE}), lambda path: import_kueue([path]).files()),
    "costs": ((EXAMPLES / "pooling/costs.yaml").read_text(), lambda path: load_costs(path, {"fixed": "USD"})),
    "rails": ((EXAMPLES / "rails.yaml").read_text(), load_rails),
    "a mapping": (
        (EXAMPLES / "drills/map.yaml").read_text(),
        lambda path: load_mapping(path, "slurm", load_contract(EXAMPLES / "drills/contract.yaml", 0)),
    ),
    "answers": beside(FORMAT_1 / "survey", "answers.yaml", lambda copy: reports(open_folder(copy, TODAY))),
}


def damaged(text, chance):
    pieces = re.findall(r'"[^"\n]*"|[\w.+-]+|\W', re.sub(r"(?m)(^| )#.*", "", text))
    words = [index for index, piece in enumerate(pieces) if len(piece) > 1 or piece.isalnum()]
    for _ in range(chance.choice([1, 1, 2, 3])):
        at = chance.choice(words) if chance.random() < 0.9 else chance.randrange(len(pieces))
        pieces[at] = chance.choice(AWKWARD) if chance.random() < 0.7 else pieces[chance.choice(words)]
    return "".join(pieces)


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_used_or_refused_and_never_crashes(tmp_path, kind):
    (whole, use), path = FILES[kind], tmp_path / "file"
    path.write_text(whole)
    use(path)
    crashes = {}
    for seed in range(ROUNDS):
        path.write_text(damaged(whole, random.Random(seed)))
        try:
            with suppress(tenure.InputError):
                use(path)
        except Exception as error:
            crashes.setdefault(repr(error)[:100], seed)
    assert crashes == {}
