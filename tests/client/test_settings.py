"""None of these sends anything: a client connects only when it is asked something."""

import subprocess
import sys

import pytest

import tenure
from tenure.client.settings import Credential

URL = "https://tenure.invalid"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://tenure.invalid", "in clear"),
        ("http://127.0.0.1.invalid", "in clear"),
        (f"{URL},http://192.0.2.1", "in clear"),
        ("tenure.invalid:8642", "not a server's URL"),
        (f"{URL},", "not a server's URL"),
        (f"{URL}:99999", "not a server's URL"),
        (f"{URL}?a=1", "not a server's URL"),
        ("https://me:hunter2@tenure.invalid", "a user or a password"),
    ],
)
def test_an_unsafe_or_misspelt_url_is_refused(url, cause):
    with pytest.raises(tenure.InputError, match=cause) as raised:
        tenure.Client(url, "token")
    assert "hunter2" not in str(raised.value)


def test_a_token_that_is_none_is_refused_without_being_repeated():
    with pytest.raises(tenure.InputError, match="no token has") as raised:
        tenure.Client(URL, "hunter2\r\nX: y")
    assert "hunter2" not in str(raised.value)


def test_a_token_file_is_read_again_and_outranks_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TENURE_TOKEN", "other")
    (file := tmp_path / "token").write_text("first\n")
    credential = Credential(None, file)
    file.write_text("\ufeffrenewed\r\n")
    assert credential.token() == "renewed"


def test_a_token_file_may_be_in_utf_16_and_is_never_cut_short(tmp_path):
    (file := tmp_path / "token").write_text("secret\r\n", encoding="utf-16")
    assert Credential(None, file).token() == "secret"
    file.write_text("x" * 20_000)
    with pytest.raises(tenure.InputError, match="too large"):
        Credential(None, file).token()


def test_two_tokens_in_the_environment_are_not_chosen_between(monkeypatch):
    monkeypatch.setenv("TENURE_TOKEN", "one")
    monkeypatch.setenv("TENURE_TOKEN_FILE", "other")
    with pytest.raises(tenure.InputError, match="both"):
        tenure.Client(URL)


@pytest.mark.parametrize("option", ["ca", "token_file"])
def test_a_missing_file_is_named(tmp_path, option):
    with pytest.raises(tenure.InputError, match="nowhere"):
        tenure.Client(URL, **{option: tmp_path / "nowhere"})


def test_neither_the_offline_interface_nor_help_loads_the_client():
    script = """
import sys, tenure, tenure.cli
tenure.load
tenure.cli.main(["--help"], standalone_mode=False)
assert not {"httpx", "pydantic"} & set(sys.modules)
assert tenure.wire.Job and tenure.Client and tenure.ClientError
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
