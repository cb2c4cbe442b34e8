"""Every extra: from a git URL at the locked versions, and from the wheel at the oldest that are allowed."""

import os

import httpx

from tests.released.fixtures import FORMAT_1


def test_the_main_job_works(full):
    full.tenure("init")
    full.tenure("rehearse", "scenario.yaml", "--out", "out")
    full.tenure("verify", "out")
    assert full.json("invoice", "research", "out")["total"] == "128.00"


def test_the_demo_serves_its_api_and_every_file_of_the_console(full, repository):
    source = repository / "src/tenure"
    folders = {"/console": source / "server/console", "/console/report": source / "report/static"}
    files = {
        f"{at}/{each.relative_to(folder)}": each.read_bytes()
        for at, folder in folders.items()
        for each in folder.rglob("*")
        if each.suffix in (".html", ".css", ".js", ".svg", ".png", ".woff2")
    }
    files["/console/"] = files["/console/index.html"]
    with (
        full.listening("serve", "--demo") as server,
        httpx.Client(base_url=server["url"], trust_env=False) as web,
    ):
        assert [path for path, content in files.items() if web.get(path).content != content] == []
        assert "/v1/key" in web.get("/openapi.json").json()["paths"]
        assert (
            full.json("status", TENURE_URL=server["url"], TENURE_TOKEN=server["token"])["provenance"]
            == "emulated"
        )


def test_the_earliest_backup_is_migrated_served_and_backed_up_again(full):
    backup = FORMAT_1 / "fabric.backup"
    restored = full.json("restore", backup, "--state", "old", "--new-key")
    who = ["--run-as", "root"] if os.geteuid() == 0 else []
    with full.listening("serve", "--state", "old", "--emulate", "--new-admin-token", *who) as server:
        variables = {"TENURE_URL": server["url"], "TENURE_TOKEN": server["token"]}
        assert full.json("invoice", "hospital", "--period", "2", **variables)["total"] == "4.15"
    assert full.json("backup", "again.backup", "--state", "old")["events"] > restored["events"]


def test_the_agent_looks_at_this_host(full):
    assert full.json("agent")["emulated"] is False


def test_mcp_lists_its_tools(full):
    assert "propose_job" in [each["name"] for each in full.json("mcp")["tools"]]


def test_postgresqls_driver_loads(full, tmp_path):
    nowhere = f"postgresql:///tenure?host={tmp_path}"
    assert "unavailable" in full.tenure("backup", "b", "--database", nowhere, status=2).stderr
