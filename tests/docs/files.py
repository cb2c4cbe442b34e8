"""The files that examples name and do not make: for each, its text, or the command that makes it."""

import json
from pathlib import Path

import yaml

from tests.audit import histories
from tests.docs.pages import blocks
from tests.docs.server import TERMS
from tests.survey import objects

_SCENARIO = TERMS.read_text()
_POOL, _CONTRACT = (json.dumps(yaml.safe_load(_SCENARIO)[key]) for key in ("pool", "contract"))
_SACCT = [
    histories.HEADER,
    histories.row(1, "COMPLETED", 0, 0, 7200, account="a", qos="reserved"),
    histories.row(2, "COMPLETED", 0, 3600, 7200, nodes="n2"),
]
_QUOTA = {"name": "fast", "resources": [{"name": objects.GPU, "nominalQuota": 8}]}
_QUEUE = {"resourceGroups": [{"coveredResources": [objects.GPU], "flavors": [_QUOTA]}]}

TEXTS = {
    "scenario.yaml": _SCENARIO,
    "contract.yaml": _CONTRACT,
    "pool.yaml": _POOL,
    "january.psv": "\n".join(_SACCT),
    "january/contract.yaml": histories.CONTRACT,
    "cluster.txt": "".join(f"NodeName=n{n} CPUTot=64\n   Gres=gpu:h100:8\n\n" for n in (1, 2)),
    "history.csv": "Lab,Queued on,gpus,runtime\nphysics,2026-01-01 09:00,8,3600\n",
    "HeliosData/data/Venus/cluster_log.csv": (
        "job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue\n"
        "1,u,vcA,8,32,1,COMPLETED,2020-09-02 10:00:00,2020-09-02 10:00:00,2020-09-02 11:00:00,3600,0\n"
    ),
    "HeliosData/data/Venus/vc_nodes.csv": "vc,nodes\nvcA,2\n",
    "philly/philly.csv": "timestamp,duration,num_gpus,cluster\n2017-10-01 10:00:00,3600,8,vcA\n",
    "philly/philly_vc.csv": "vc,node num\nvcA,5\n",
    "nodes.json": objects.listing(objects.h100("n1")),
    "kueue.json": objects.listing(
        objects.kube(objects.KUEUE, "ResourceFlavor", "fast"),
        objects.kube(objects.KUEUE, "ClusterQueue", "research", spec=_QUEUE),
    ),
}

COMMANDS = {
    "out": "tenure rehearse scenario.yaml --out out",
    "out/spot": "tenure rehearse examples/providers/spot.yaml --out out/spot",
    "out/reserved": "tenure rehearse examples/providers/reserved.yaml --out out/reserved",
    "a.zip": "tenure rehearse scenario.yaml --out a\ncp a/evidence.zip a.zip",
    "b.zip": "tenure rehearse scenario.yaml --policy static --out b\ncp b/evidence.zip b.zip",
    "next.zip": "tenure export out --tenant vision --out next.zip",
    "costs.yaml": "cp examples/pooling/costs.yaml costs.yaml",
    "operator.pub": "tenure key > operator.pub",
    "survey": "tenure survey collect nodes.json --out survey",
}


def write(name, page):
    """A page can show a file itself, in a block that opens with its name. A name may be a folder's."""
    texts = {file: text for file, text in TEXTS.items() if Path(name) in (Path(file), Path(file).parent)}
    if shown := [each.text for each in blocks(page, "yaml") if each.text.startswith(f"# {name}")]:
        texts = {name: shown[0]}
    for file, text in texts.items():
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(text)
