import json
import shlex
import sys
import tomllib
from importlib import import_module
from typing import get_args

import pytest

from tenure.model import extras
from tenure.model.errors import InputError
from tests.conftest import ROOT

METADATA = """Name: tenure
Requires-Dist: click>=8.2
Requires-Dist: grpcio>=1.70; extra == 'agent'
Requires-Dist: fastapi>=0.120; extra == 'serve'
Requires-Dist: uvloop>=0.21; (sys_platform != 'win32') and extra == 'serve'
"""
PACKAGES = ["fastapi>=0.120", "uvloop>=0.21; (sys_platform != 'win32')"]


@pytest.fixture
def advice(tmp_path, monkeypatch):
    """The words of the command, for a copy whose installer left this record."""

    def given(record, *, pip=True):
        (folder := tmp_path / "site/tenure-0.1.0.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text(METADATA)
        if record:
            (folder / "direct_url.json").write_text(json.dumps(record))
        monkeypatch.syspath_prepend(folder.parent)
        monkeypatch.setattr(extras, "find_spec", lambda _: pip)
        return shlex.split(extras.install_command("serve"))

    return given


def test_a_clone_is_named_by_its_path_and_stays_editable(advice, tmp_path):
    (clone := tmp_path / "Ann's clone").mkdir()
    said = advice({"url": clone.as_uri(), "dir_info": {"editable": True}})
    assert said == [sys.executable, "-m", "pip", "install", "--editable", f"{clone}[serve]"]


def test_a_wheel_is_named_by_its_path(advice, tmp_path):
    (wheel := tmp_path / "tenure-0.1.0-py3-none-any.whl").touch()
    assert advice({"url": wheel.as_uri(), "archive_info": {}})[4:] == [f"{wheel}[serve]"]


def test_an_archive_on_the_web_is_named_by_its_url(advice):
    said = advice({"url": "https://example.org/t.zip", "archive_info": {}, "subdirectory": "t"})
    assert said[4:] == ["tenure[serve] @ https://example.org/t.zip#subdirectory=t"]


def test_a_git_url_keeps_its_commit(advice):
    said = advice({"url": "https://example.org/t.git", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}})
    assert said[4:] == ["tenure[serve] @ git+https://example.org/t.git@c0ffee"]


@pytest.mark.parametrize("record", [None, {"url": "file:///gone/since", "dir_info": {}}])
def test_without_its_source_only_the_extras_packages_are_named(advice, record):
    assert advice(record)[4:] == PACKAGES


def test_an_environment_without_pip_is_left_to_uv(advice):
    assert advice(None, pip=False) == ["uv", "pip", "install", "--python", sys.executable, *PACKAGES]


def test_a_failed_import_names_the_package_the_extra_and_the_command():
    with pytest.raises(InputError) as caught, extras.needing("mcp"):
        import_module("not_installed")
    assert "`mcp` extra (No module named 'not_installed')" in str(caught.value)
    assert str(caught.value).endswith(f"\n  {extras.install_command('mcp')}")


@pytest.mark.parametrize("module", ["tenure.mistyped", "os.mistyped"])
def test_an_import_that_no_extra_brings_is_not_blamed_on_one(module):
    with pytest.raises(ImportError), extras.needing("serve"):
        import_module(module)


def test_the_extras_are_those_of_the_package_and_all_holds_each():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert declared.pop("all") == [f"tenure[{','.join(sorted(declared))}]"]
    assert set(declared) == set(get_args(extras.Extra))
