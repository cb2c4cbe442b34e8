import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.docs.pages import ROOT
from tests.docs.reader import Reader
from tests.docs.server import shared_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def reader(page, server, tmp_path, monkeypatch):
    """At the top of the page, in a folder that looks like a checkout."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / ".curlrc").write_text('fail-with-body\nnoproxy = "*"\n')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("TENURE_SIGNING_KEY", str(server.state / "signing-key.pem"))
    with Reader(page, server, monkeypatch) as reader:
        yield reader
