import pytest

from tests.servers.need import need


@pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)])
def test_a_missing_server_skips_with_the_reason_unless_servers_are_required(monkeypatch, required, outcome):
    monkeypatch.setenv("TENURE_REQUIRE_SERVERS", required)
    with pytest.raises(BaseException, match="no-such-server is not installed: run scripts/") as raised:
        need("no-such-server")
    assert raised.type is outcome
