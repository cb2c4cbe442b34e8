import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from tenure.cli import main

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def real_data():
    """Real traces and tool output. They are not ours to ship, so tests that need them skip without."""
    folder = Path(os.environ.get("TENURE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: set TENURE_TEST_DATA")
    return folder


@pytest.fixture(autouse=True)
def _own_config_folder(tmp_path_factory, monkeypatch):
    """No test touches the user's own signing key or ledger."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture(autouse=True)
def _no_server_of_the_users(monkeypatch):
    for name in ("URL", "TOKEN", "TOKEN_FILE", "CA", "STATE", "DATABASE", "SIGNING_KEY"):
        monkeypatch.delenv(f"TENURE_{name}", raising=False)


@pytest.fixture
def tenure():
    """Runs the command line in this process: `tenure("check", path).exit_code`."""
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
