"""The wheel, with no extra."""

import json
import os
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.audit.histories import HEADER, row
from tests.cli.commands import COMMANDS
from tests.install.environments import UV, Environment, run
from tests.survey.objects import h100, kube, listing

ALONE = """
init
check scenario.yaml
terms scenario.yaml --out terms.html
schema
rehearse scenario.yaml --policy all --out out
why train out
quote job scenario.yaml --tenant students --class burst --gpus 8 --limit 1h
quote reservation scenario.yaml --tenant research --class reserved --gpus 8 --from 5h --until 6h
invoice research out --format focus --issuer Example --out bill.csv
export out --tenant research --out research.zip
verify research.zip
key
compare a=out b=out --out comparison.html
audit slurm sacct.psv --out audit
import slurm sacct.psv --out slurm
import csv jobs.csv --out csv
import kueue cluster.yaml --out kueue
survey collect cluster.yaml --out survey
survey questions survey
survey report survey
survey export survey --out evaluation
survey diff survey survey
survey role
completion bash
"""
# With its exit status. What refuses here has loaded all that it needs, and then finds nothing to work on.
WITH_A_SERVER = {
    "submit --tenant students --class burst --gpus 1 --name one -- sleep 600": 0,
    "jobs": 0,
    "logs one --tenant students": 0,
    "accept one --tenant students": 2,
    "cancel one --tenant students --wait": 0,
    "reserve --tenant research": 0,
    "status": 0,
    "token create ada --role operator": 0,
    "token list": 0,
    "token rails": 0,
    "token revoke 0000000000000000": 2,
    "proposals": 0,
    "approve 000000000000 --reject": 2,
    "apply --show": 0,
    "cordon h4 --reason repair": 0,
    "uncordon h4": 0,
    "attest cooling --evidence seen": 2,
    "effects": 0,
    "resolve gpu0": 2,
    "qualify gpu0 h1 h2 --yes": 2,
    "survey status survey": 1,
    "survey collect --kubeconfig kubeconfig --out live": 2,
    "ungate --kubeconfig kubeconfig --dry-run": 2,
    "drill scenario.yaml --target tenure --out drill --dry-run": 0,
    "drill scenario.yaml --target kubernetes --out drill --dry-run": 2,
    "drill scenario.yaml --target slurm --out drill --dry-run": 2,
    "drill clean drill": 2,
    "import helios out --out helios": 2,
    "import philly out --out philly": 2,
}
WITH_AN_EXTRA = {
    "serve --demo --listen 127.0.0.1:0": "serve",
    "backup new.backup": "serve",
    "restore sacct.psv": "serve",
    "agent --json": "agent",
    "mcp --json": "mcp",
}


@pytest.fixture(scope="module")
def worked(base):
    """The base install, once it has done all that needs no server."""
    (base.home / "sacct.psv").write_text(f"{HEADER}\n{row(1, 'COMPLETED', 0, 10, 3610)}\n")
    (base.home / "jobs.csv").write_text("name,tenant,at,gpus,runtime\none,lab,0s,8,1h\n")
    flavor = {"name": "h100", "resources": [{"name": "nvidia.com/gpu", "nominalQuota": 8}]}
    spec = {"resourceGroups": [{"coveredResources": ["nvidia.com/gpu"], "flavors": [flavor]}]}
    queue = kube("kueue.x-k8s.io/v1beta2", "ClusterQueue", "lab", spec=spec)
    (base.home / "cluster.yaml").write_text(yaml.safe_dump(json.loads(listing(h100("n1"), queue))))
    for line in ALONE.strip().splitlines():
        base.tenure(*line.split())
    return base


def test_the_wheel_holds_every_file_of_the_package_and_no_other(repository, wheel):
    files = {
        each.relative_to(repository / "src") for each in (repository / "src").rglob("*") if each.is_file()
    }
    assert {Path(name) for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == files


def test_no_requirement_would_fetch_a_strangers_tenure(wheel):
    archive = zipfile.ZipFile(wheel)
    metadata = archive.read(next(name for name in archive.namelist() if name.endswith("/METADATA"))).decode()
    assert "Provides-Extra: all" in metadata
    assert "Requires-Dist: tenure" not in metadata


def test_it_is_light(base):
    files = [
        each for each in (base.bin.parent / "lib").rglob("*") if each.is_file() and each.suffix != ".pyc"
    ]
    assert sum(each.stat().st_size for each in files) < 60e6


def test_every_command_is_tried_here():
    lines = [*ALONE.splitlines(), *WITH_A_SERVER, *WITH_AN_EXTRA, "emulate liqid"]
    assert [name for name in COMMANDS if not any(f"{line} ".startswith(f"{name} ") for line in lines)] == []


def test_the_main_job_and_its_reports_need_no_extra(worked):
    assert worked.json("invoice", "research", "out")["total"] == "128.00"
    for page in (
        "out/report.html",
        "audit/report.html",
        "survey/report.html",
        "comparison.html",
        "terms.html",
    ):
        assert "</html>" in (worked.home / page).read_text()


def test_the_emulator_needs_no_extra(base):
    with base.listening("emulate", "liqid") as emulator:
        assert emulator["url"].startswith("http://127.0.0.1:")


def test_calling_a_server_needs_no_extra(worked, locked):
    who = ["--run-as", "root"] if os.geteuid() == 0 else []
    terms = worked.home / "scenario.yaml"
    with locked.listening("serve", terms, "--emulate", "--state", "called", *who) as server:
        # It is no Kubernetes, but it answers, and it is ours.
        kubeconfig = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": server["url"]}}],
            "users": [{"name": "it", "user": {"token": "none"}}],
        }
        (worked.home / "kubeconfig").write_text(json.dumps(kubeconfig))
        variables = {"TENURE_URL": server["url"], "TENURE_TOKEN": server["token"], "KUBECONFIG": "kubeconfig"}
        for line, status in WITH_A_SERVER.items():
            said = worked.tenure(*line.split(), status=status, **variables).stderr
            assert "Usage:" not in said
            assert "No module named" not in said


@pytest.mark.parametrize(("line", "extra"), WITH_AN_EXTRA.items())
def test_the_rest_name_their_extra(worked, wheel, line, extra):
    said = worked.tenure(*line.split(), status=2).stderr
    assert shlex.split(said.splitlines()[-1])[-1] == f"{wheel}[{extra}]"


@pytest.mark.parametrize(
    ("source", "with_pip"),
    [("wheel", True), ("git", True), ("git", False), ("clone", False), ("gone", False)],
)
def test_the_command_that_is_named_installs_the_extra(repository, wheel, tmp_path, source, with_pip):
    environment, copy = Environment(tmp_path, with_pip=with_pip), Path(shutil.copy(wheel, tmp_path))
    others = {"git": [f"tenure @ git+{repository.as_uri()}"], "clone": ["--editable", repository]}
    environment.install(*others.get(source, [copy]))
    if source == "gone":
        copy.unlink()
    command = environment.tenure("agent", "--json", status=2).stderr.splitlines()[-1]
    path = f"{Path(UV).parent}{os.pathsep}{os.environ['PATH']}"
    run("sh", "-c", command, cwd=environment.home, env=os.environ | {"PATH": path})
    assert environment.json("agent")["emulated"] is False
