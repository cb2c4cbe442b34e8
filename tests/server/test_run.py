"""Options, listening, TLS and signals."""

import json
import signal
import ssl
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import click
import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tenure.cli._server_options import options_from, server_options
from tenure.model.errors import InputError
from tenure.server.options import Limits, Oidc, Options
from tenure.server.run import listen
from tenure.server.tls import check_exposure
from tests.servers.process import free_ports, running

PROGRAM = """
import pathlib, sys
from tenure.server.options import Options
from tenure.server.run import listen, serve
from tests.service.harness import serving

with serving(pathlib.Path(sys.argv[1])) as service:
    serve(service, Options(), listen("127.0.0.1", int(sys.argv[2])))
    pathlib.Path(sys.argv[1], "returned").touch()
"""


def parsed(*arguments):
    command = click.command()(server_options(lambda **values: options_from(values)))
    return command.main(list(map(str, arguments)), standalone_mode=False)


def certify(folder, name, password=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    locked = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, form, locked))
    return folder / f"{name}.pem", folder / f"{name}.key"


def test_options_reach_the_server():
    assert parsed() == Options()
    oidc = ("--oidc-issuer", "https://login.example", "--oidc-audience", "t", "--oidc-role-claim", "groups")
    assert parsed("--behind-proxy", "--rate", 0, "--max-body", "2Mi", "--max-streams", 3, *oidc) == Options(
        behind_proxy=True,
        limits=Limits(rate=0, body_bytes=2 << 20, streams=3),
        oidc=Oidc(issuer="https://login.example", audience="t", role_claim="groups"),
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--oidc-issuer https://login.example", "needs both"),
        ("--oidc-role-claim groups", "needs both"),
        ("--oidc-issuer http://login.example --oidc-audience t", "not an https URL"),
        ("--tls-key one.key", "needs --tls-cert"),
        ("--tls-cert one.pem", "not a PEM certificate whose key is in one.pem"),
        ("--tls-cert one.pem --tls-key two.key", "KEY_VALUES_MISMATCH"),
        ("--tls-cert locked.pem --tls-key locked.key", "locked.key: the key is encrypted"),
        ("--access-rules one.pem", "one.pem:1: "),
        ("--max-body 0", "at least 1Ki"),
    ],
)
def test_a_mistake_in_the_options_is_named(arguments, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, password in (("one", None), ("two", None), ("locked", b"word")):
        certify(tmp_path, name, password)
    with pytest.raises((InputError, click.UsageError), match=said):
        parsed(*arguments.split())


def test_a_port_that_is_taken_is_named():
    with listen("127.0.0.1", 0) as first, pytest.raises(InputError, match=r"on 127\.0\.0\.1 is taken"):
        listen("127.0.0.1", first.getsockname()[1])


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_needs_tls_or_a_proxy(address):
    with pytest.raises(InputError, match="in the clear"):
        check_exposure(address, Options())
    check_exposure(address, Options(behind_proxy=True))
    check_exposure(address, Options(tls_cert=Path("chain.pem")))


def test_tls_is_all_that_it_speaks_once_it_has_a_certificate(start, tmp_path):
    certificate, key = certify(tmp_path, "server")
    api, trust = start(tls_cert=certificate, tls_key=key), ssl.create_default_context(cafile=certificate)
    assert httpx.get(f"https://127.0.0.1:{api.port}/healthz", verify=trust, trust_env=False).text == "ok\n"
    with pytest.raises(httpx.TransportError):
        api.client().get("/healthz")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_makes_serve_return_and_the_log_is_json(stop, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    (port,) = free_ports(1)

    def refuses():
        return httpx.get(f"http://127.0.0.1:{port}/v1/jobs", trust_env=False).status_code == 401

    with running([sys.executable, "-c", PROGRAM, tmp_path, str(port)], tmp_path, ready=refuses) as process:
        process.send_signal(stop)
        assert process.wait(60) == 0
    assert (tmp_path / "returned").exists()
    lines = (tmp_path / f"{Path(sys.executable).name}.log").read_text().splitlines()
    assert "denied" in [json.loads(line)["message"] for line in lines]
