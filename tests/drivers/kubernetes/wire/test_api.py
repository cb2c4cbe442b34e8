import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tenure.drivers.kubernetes import credentials
from tenure.drivers.kubernetes.api import MERGE, ApiError
from tenure.model.errors import InputError
from tests.servers.process import wait_for
from tests.servers.proxy import LOSE_REPLY

ONE = {"metadata": {"name": "one"}}
PLUGIN = "import sys; open(sys.argv[1] + '.runs', 'a').write('.'); print(open(sys.argv[1]).read())"


def who(api):
    reply = api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return json.loads(reply)["status"]["userInfo"]["username"]


def refusal(call, *args, **options):
    with pytest.raises(ApiError) as caught:
        call(*args, **options)
    return caught.value


def edited(path, **cluster):
    config = json.loads(path.read_text())
    config["clusters"][0]["cluster"] |= cluster
    path.write_text(json.dumps(config))
    return path


@pytest.fixture
def plugged(server, connect, tmp_path):
    """Connects with a plugin that gives whatever `issue` was last called with."""
    answer = tmp_path / "answer"

    def issue(**status):
        answer.write_text(json.dumps({"status": status}))

    def start(**status):
        issue(**status)
        user = {"exec": {"command": sys.executable, "args": ["-c", PLUGIN, str(answer)]}}
        return connect(server.write_kubeconfig(tmp_path / "config", "someone", user)), issue

    return start


def test_threads_share_a_few_kept_connections(api, proxy, maps, server):
    api.call("POST", maps, ONE)
    with ThreadPoolExecutor(4) as pool:
        patches = ({"data": {f"k{n}": "é"}} for n in range(40))
        list(pool.map(lambda body: api.call("PATCH", f"{maps}/one", body, media=MERGE), patches))
    assert server.get(f"{maps}/one")["data"] == {f"k{n}": "é" for n in range(40)}
    assert len(proxy.clients) <= 4


def test_a_refusal_carries_the_servers_words(server, connect, maps, tmp_path):
    error = refusal(connect(server.write_kubeconfig(tmp_path / "config", "ann")).call, "GET", maps)
    assert error.status == 403
    assert 'User "ann" cannot list resource "configmaps"' in str(error)


def test_a_429_is_waited_out(api, proxy, maps, server):
    faults = [None, (429, {"Retry-After": "0"}), (429, {"Retry-After": "1"})]
    proxy.fault = lambda *_: faults.pop()
    api.call("POST", maps, ONE)
    assert (faults, bool(server.get(f"{maps}/one"))) == ([], True)


@pytest.mark.parametrize(
    ("status", "after", "sent"),
    [
        (429, 0, 4),
        (429, None, 1),
        (429, 3600, 1),
        (503, 0, 1),
        (500, None, 1),
        (401, None, 1),
        (307, None, 1),
    ],
)
def test_a_write_is_not_repeated_without_cause_or_for_ever(api, proxy, maps, status, after, sent):
    headers = {"Location": maps} | ({} if after is None else {"Retry-After": after})
    proxy.fault = lambda *_: (status, headers)
    error = refusal(api.call, "POST", maps, ONE, timeout=60)
    assert (error.status, error.retry_after, len(proxy.calls)) == (status, after, sent)


def test_a_lost_reply_is_an_unknown_outcome_and_the_write_is_sent_once(api, proxy, maps, server):
    api.call("GET", maps)
    proxy.fault = lambda *_: LOSE_REPLY
    assert refusal(api.call, "POST", maps, ONE).status is None
    assert proxy.calls.count(("POST", maps)) == 1
    assert server.get(f"{maps}/one")


def test_one_timeout_gives_up_every_kept_connection(api, proxy, maps):
    watch = {"watch": "true"}
    with api.stream(maps, params=watch | {"timeoutSeconds": "1"}, silence=60) as busy:
        api.call("GET", maps)
        assert list(busy.lines()) == []
    proxy.freeze()
    assert len(proxy.frozen) == 2
    assert refusal(api.call, "GET", maps, timeout=0.2).status is None
    assert json.loads(api.call("GET", maps))["items"] == []


def test_a_closed_api_refuses_calls(api):
    api.close()
    assert refusal(api.call, "GET", "/version").status is None


def test_a_pod_uses_its_service_account_and_follows_its_rotation(server, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 0)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(InputError, match="--kubeconfig"):
        connect()
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    with pytest.raises(InputError, match="automountServiceAccountToken"):
        connect()
    (tmp_path / "ca.crt").write_bytes((server.folder / "server.crt").read_bytes())
    (tmp_path / "token").write_text(server.token_for("default", "old"))
    api = connect()
    assert who(api) == "system:serviceaccount:default:old"
    (tmp_path / "token").write_text(server.token_for("default", "new"))
    assert wait_for(lambda: who(api) == "system:serviceaccount:default:new")


def test_a_refused_token_is_read_again_but_the_kubeconfig_is_not(server, connect, tmp_path):
    (tmp_path / "token").write_text("expired")
    api = connect(server.write_kubeconfig(tmp_path / "config", "someone", {"tokenFile": "token"}))
    (tmp_path / "token").write_text(server.tokens["ann"] + "\n")
    server.write_kubeconfig(tmp_path / "config", "bob")
    assert who(api) == "ann"


def test_a_plugin_runs_once_while_its_credential_lasts(server, plugged, tmp_path):
    api, _ = plugged(token=server.tokens["ann"], expirationTimestamp="2999-01-01T00:00:00Z")
    assert [who(api), who(api), (tmp_path / "answer.runs").read_text()] == ["ann", "ann", "."]


def test_an_expired_credential_is_renewed_even_after_the_plugin_has_failed(server, plugged, tmp_path, caplog):
    api, issue = plugged(token=server.tokens["ann"], expirationTimestamp="2001-01-01T00:00:00Z")
    (tmp_path / "answer").write_text("please log in")
    assert wait_for(lambda: who(api) and "gave no credential" in caplog.text)
    assert who(api) == "ann"
    pem = {suffix: (server.folder / f"client.{suffix}").read_text() for suffix in ("crt", "key")}
    issue(clientCertificateData=pem["crt"], clientKeyData=pem["key"])
    assert wait_for(lambda: who(api) == "certified")


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_the_servers_certificate_is_checked_unless_that_is_turned_off(server, connect, tmp_path):
    for change in (
        {"certificate-authority": str(server.folder / "client.crt")},
        {"tls-server-name": "other"},
    ):
        config = edited(server.write_kubeconfig(tmp_path / "config", "ann"), **change)
        assert "certificate" in refusal(who, connect(config)).detail
        assert who(connect(edited(config, **{"insecure-skip-tls-verify": True}))) == "ann"


def test_a_kubeconfigs_proxy_is_used(server, connect, proxy, tmp_path):
    config = edited(server.write_kubeconfig(tmp_path / "config", "ann"), **{"proxy-url": proxy.url})
    assert who(connect(config)) == "ann"
    assert proxy.calls == [("CONNECT", f"127.0.0.1:{server.port}")]


def test_a_path_in_the_servers_address_is_kept(connect, proxy, tmp_path):
    config = edited(proxy.kubeconfig(tmp_path / "config", "ann"), server=f"{proxy.url}/k8s/clusters/c-1/")
    with suppress(ApiError):
        connect(config).call("GET", "/version", params={"a": "b c&d"})
    assert proxy.calls == [("GET", "/k8s/clusters/c-1/version?a=b+c%26d")]


@pytest.mark.parametrize(
    ("cluster", "user", "words"),
    [
        ({"server": "nowhere"}, None, "must be a URL"),
        ({"server": "https://127.0.0.1:99999"}, None, "must be a URL"),
        ({"certificate-authority": "missing.crt"}, None, "missing.crt"),
        ({"certificate-authority-data": "bm8="}, None, "certificate or key"),
        ({"proxy-url": "socks5://127.0.0.1:1"}, None, "http:// or https://"),
        ({}, {"token": "secret\nX: y"}, "header cannot carry"),
        ({}, {"exec": {"command": "./missing"}}, "is not installed"),
        ({}, {"username": "secret"}, "is not a kubeconfig"),
    ],
)
def test_an_unusable_kubeconfig_is_explained(server, connect, tmp_path, cluster, user, words):
    with pytest.raises(InputError, match=words) as caught:
        connect(edited(server.write_kubeconfig(tmp_path / "config", "ann", user), **cluster))
    assert "secret" not in str(caught.value)
