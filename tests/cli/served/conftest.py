import json
import shlex

import pytest

from tests.client.conftest import served

__all__ = ["served"]


@pytest.fixture
def run(tenure, served, monkeypatch, tmp_path):
    """`run("a", "jobs")` runs a command with a's token, checks its exit status, and returns its result."""
    monkeypatch.setenv("TENURE_URL", served.url)
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")

    def run(who, line, status=0):
        monkeypatch.setenv("TENURE_TOKEN", served.tokens.get(who, who))
        result = tenure(*shlex.split(line))
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def said(run):
    """All that it printed, on one line."""
    return lambda *args: " ".join(run(*args).output.split())


@pytest.fixture
def document(run):
    return lambda *args: json.loads(run(*args).stdout)
