"""Tenure as its users get it. These tests need a package index. TENURE_TEST_PYTHON names another Python."""

import shutil
import sys

import pytest

from tests.conftest import ROOT
from tests.install.environments import Environment, run, uv


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as it stands, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__", ".*_cache"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*author, "commit", "--message", "All"]):
        run("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """uv builds it from the sdist, so it shows that to be whole too."""
    uv("build", repository, "--out-dir", folder := tmp_path_factory.mktemp("dist"))
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def base(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("base"))
    environment.install(wheel)
    return environment


@pytest.fixture(scope="session")
def locked(repository, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("locked"))
    environment.install(f"tenure[all] @ git+{repository.as_uri()}")
    return environment


@pytest.fixture(scope="session")
def oldest(repository, wheel, tmp_path_factory):
    """The lowest version that is allowed of each dependency. A newer Python has no wheels of them."""
    if sys.version_info[:2] != (3, 11):
        pytest.skip("needs Python 3.11")
    environment = Environment(tmp_path_factory.mktemp("oldest"), sys.executable)
    lowest = ["--resolution", "lowest-direct", "--all-extras", "-r", repository / "pyproject.toml"]
    environment.install(*lowest, locked=False)
    environment.install("--no-deps", wheel)
    return environment


@pytest.fixture(params=["locked", "oldest"])
def full(request):
    return request.getfixturevalue(request.param)
