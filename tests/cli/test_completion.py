import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from tenure.cli import main
from tests.cli.commands import COMMANDS


def offered(line):
    *words, incomplete = line.split(" ")
    items = ShellComplete(main, {}, "tenure", "_TENURE_COMPLETE").get_completions(words, incomplete)
    return [each.value if each.type == "plain" else f"<{each.type}>" for each in items]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["rehearse", "reserve", "restore", "resolve"]),
        ("--v", ["--version"]),
        ("survey c", ["collect"]),
        ("rehearse a.yaml --policy s", ["static"]),
        ("rehearse ", ["<file>"]),
        ("rehearse a.yaml --out ", ["<dir>"]),
        ("why pretrain ", ["<file>"]),
        ("compare a.zip ", ["<file>"]),
        ("rehearse a.yaml --repair nonsense --pol", ["--policy"]),
        ("nonsense x", []),
    ],
)
def test_what_tab_offers(line, expected):
    assert offered(line) == expected


def test_every_command_completes_its_options():
    assert [name for name in COMMANDS if offered(f"{name} --js") != ["--json"]] == []


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_script(tenure, shell):
    script = json.loads(tenure("completion", shell, "--json").stdout)["script"]
    assert f"_TENURE_COMPLETE={shell}_complete" in script
    assert tenure("completion", shell).stdout.strip() == script.strip()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs bash 4.4")
def test_tab_completes_a_command_a_path_and_an_option_in_bash(tmp_path):
    (tmp_path / "my pool.yaml").touch()
    keyboard, terminal = pty.openpty()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb", "INPUTRC": os.devnull}
    (tmp_path / ".bashrc").write_text('eval "$(tenure completion bash)"')
    # Ctrl-A goes to the start of the line, so that it is written down instead of run.
    os.write(keyboard, b"tenure reh\tmy\t--pol\t\x01printf '%s|' >typed \nexit\n")
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    try:
        subprocess.run(
            ["bash", "-i"], cwd=tmp_path, env=environment, start_new_session=True, timeout=120, **ends
        )
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert (tmp_path / "typed").read_text() == "tenure|rehearse|my pool.yaml|--policy|"
