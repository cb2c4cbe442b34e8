import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure.evidence.keys import fingerprint, public_pem, read_public_key, signing_key
from tenure.model.errors import InputError


@pytest.fixture
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return tmp_path / "tenure" / "signing-key.pem"


def test_key_is_made_on_first_use_for_its_owner_alone(tenure, key_file):
    first = tenure("key")
    assert first.stdout.startswith("-----BEGIN PUBLIC KEY-----")
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert list(key_file.parent.iterdir()) == [key_file]
    assert json.loads(tenure("key", "--json").stdout)["public_key"] == first.stdout


def test_first_uses_at_the_same_moment_get_one_key(key_file):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: fingerprint(signing_key().public_key()), range(8)))) == 1


def test_environment_names_another_key(tenure, key_file, tmp_path, monkeypatch):
    usual = tenure("key").stdout
    monkeypatch.setenv("TENURE_SIGNING_KEY", str(tmp_path / "other.pem"))
    assert tenure("key").stdout != usual


def test_key_that_others_can_read_is_refused(tenure, key_file):
    tenure("key")
    key_file.chmod(0o644)
    result = tenure("key")
    assert result.exit_code == 2
    assert "chmod 600" in result.stderr


def test_damaged_key_is_never_replaced(tenure, key_file):
    tenure("key")
    key_file.write_text("half a key")
    assert tenure("key").exit_code == 2
    assert key_file.read_text() == "half a key"


@pytest.mark.parametrize(
    "saved",
    [
        lambda pem: pem.replace("\n", "\r\n").encode("utf-16"),
        lambda pem: pem.encode("utf-8-sig"),
        lambda pem: ("Our key:\n\n    " + pem.replace("\n", " \n\n    ")).encode(),
        lambda pem: pem.rstrip().encode(),
    ],
    ids=["powershell", "byte order mark", "pasted from mail", "no last newline"],
)
def test_public_key_is_read_however_it_was_saved(tmp_path, saved):
    key = signing_key().public_key()
    (tmp_path / "key.pub").write_bytes(saved(public_pem(key)))
    assert read_public_key(tmp_path / "key.pub") == key


def test_what_is_not_one_public_key_is_named(key_file, tmp_path):
    pem = public_pem(signing_key().public_key())
    for content, cause in [(key_file.read_text(), "private key"), (pem * 2, "more than one"), ("", "not an")]:
        (tmp_path / "key.pub").write_text(content)
        with pytest.raises(InputError, match=cause):
            read_public_key(tmp_path / "key.pub")
