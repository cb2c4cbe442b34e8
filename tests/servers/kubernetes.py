"""A real API server with its own etcd, RBAC and an audit log. No controller runs."""

import json
import secrets
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.servers.need import need
from tests.servers.process import free_ports, running, wait_for

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    # Logged on arrival, so the log is whole by the time a client has its reply.
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "None", "userGroups": ["system:masters"]}, {"level": "Metadata"}],
}


def write_certificate(stem, name):
    """A key, and a certificate for loopback that is its own authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    stem.with_suffix(".key").write_bytes(private)
    stem.with_suffix(".crt").write_bytes(certificate.public_bytes(pem))


class ApiServer:
    """Each user has a token. The user `certified` has `client.crt` and `client.key` instead."""

    def __init__(self, folder, port, users):
        self.folder, self.port, self.url = folder, port, f"https://127.0.0.1:{port}"
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", *users)}
        write_certificate(folder / "server", "api")
        write_certificate(folder / "client", "certified")
        rows = (
            f"{token},{user},{user}" + ",system:masters" * (user == "admin")
            for user, token in self.tokens.items()
        )
        (folder / "tokens.csv").write_text("\n".join(rows))
        (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self.admin = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.tokens['admin']}"},
            verify=ssl.create_default_context(cafile=folder / "server.crt"),
            trust_env=False,
            timeout=60,
        )

    def create(self, body):
        group, kind = body["apiVersion"], body["kind"].lower()
        namespace = body["metadata"].get("namespace")
        path = f"/api/{group}" if group == "v1" else f"/apis/{group}"
        path += (f"/namespaces/{namespace}/" if namespace else "/") + plural(kind)
        # A new definition takes a moment to be served.
        replies = []
        wait_for(lambda: replies.append(self.admin.post(path, json=body)) or replies[-1].status_code != 404)
        assert replies[-1].status_code == 201, replies[-1].text
        return replies[-1].json()

    def define(self, group, version, kind, namespaced):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        name = plural(kind.lower())
        spec = {
            "group": group,
            "names": {"kind": kind, "plural": name},
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        self.create(head | {"metadata": {"name": f"{name}.{group}"}, "spec": spec})

    def kubeconfig(self, path, user, credentials=None):
        cluster = {"server": self.url, "certificate-authority": str(self.folder / "server.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": credentials or {"token": self.tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        return path

    def requests_by(self, user):
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        return [each for each in events if each["user"].get("username") == user]


def plural(kind):
    return f"{kind}es" if kind.endswith("s") else f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"


def command(program, flags):
    return [need(program), *(f"--{flag}={value}" for flag, value in flags.items())]


@contextmanager
def etcd(folder):
    """Yields its URL."""
    store, peer = (f"http://127.0.0.1:{port}" for port in free_ports(2))
    flags = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
        # Without it, etcd 3.4 makes watches that name no resourceVersion fail.
        "experimental-watch-progress-notify-interval": "250ms",
    }
    with running(
        command("etcd", flags), folder, ready=lambda: httpx.get(f"{store}/health", trust_env=False).is_success
    ):
        yield store


def serving(server, store, more_flags):
    """A context manager that runs the API server's program."""
    folder = server.folder
    flags = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": server.port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.96.0.0/24",
        "tls-cert-file": folder / "server.crt",
        "tls-private-key-file": folder / "server.key",
        "client-ca-file": folder / "client.crt",
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": server.url,
        "service-account-key-file": folder / "server.key",
        "service-account-signing-key-file": folder / "server.key",
    }
    return running(
        command("kube-apiserver", flags | more_flags),
        folder,
        ready=lambda: server.admin.get("/readyz").is_success,
    )


def audit_flags(folder):
    return {"audit-policy-file": folder / "audit.json", "audit-log-path": folder / "audit.log"}


@contextmanager
def api_server(folder, users):
    flags = {"disable-admission-plugins": "ServiceAccount,ResourceQuota", "watch-cache": "false"}
    with etcd(folder) as store:
        server = ApiServer(folder, *free_ports(1), users)
        with server.admin, serving(server, store, flags | audit_flags(folder)):
            yield server
