"""Where a cluster is and how to be let in: from a kubeconfig, or from a pod's own service account."""

import json
import os
import ssl
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any, Final
from urllib.parse import quote

import httpx
from msgspec import Struct

from tenure.formats.kubernetes import KubeObject, Other, dig, read_entries
from tenure.formats.spelling import quoted, suggestion
from tenure.formats.text import decode, read_text
from tenure.model.addresses import is_loopback
from tenure.model.errors import InputError, Problem

SERVICE_ACCOUNT: Final = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_REREAD_SECONDS: Final = 60
_EARLY_SECONDS: Final = 30
_PLUGIN_SECONDS: Final = 300
_FOR_PLUGINS: Final = "client.authentication.k8s.io/exec"
_FLATTEN: Final = "Only one file is read: join several with `kubectl config view --flatten`."
_MALFORMED: Final = (AttributeError, LookupError, TypeError, ValueError, StopIteration)


class Tls(Struct, frozen=True):
    authority: bytes | None
    unverified: bool
    client: bytes | None
    """A certificate and its key."""

    def context(self) -> ssl.SSLContext:
        tls = ssl.create_default_context(cadata=self.authority.decode() if self.authority else None)
        # Clusters' own authorities often lack the extensions that Python 3.13 began to insist on.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.unverified:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if self.client:
            with TemporaryDirectory() as folder:  # Only this user can enter it, and `ssl` reads only files.
                Path(folder, "client.pem").write_bytes(self.client)
                tls.load_cert_chain(Path(folder, "client.pem"), password="")
        return tls


class Credentials(Struct, frozen=True):
    server: str
    server_name: str | None
    proxy: str | None
    tls: Tls
    headers: tuple[tuple[str, str], ...]
    renew_at: float
    """In seconds since 1970."""

    def __repr__(self) -> str:
        return "Credentials(...)"


Issuer = Callable[[], Credentials]
"""Reads the files and runs the plugin anew at each call. Raises `InputError`."""


class _Config(Struct):
    path: Path
    body: dict[str, Any]

    def named(self, section: str, name: object) -> dict[str, Any]:
        entries = {str(each["name"]): each.get(section) or {} for each in self.body.get(f"{section}s") or ()}
        if str(name) not in entries:
            cause = f"there is no {section} named {quoted(str(name))}" if name else f"no {section} is chosen"
            remedy = suggestion(str(name), entries) if entries else _FLATTEN
            raise InputError(Problem(cause, remedy, str(self.path)))
        return dict(entries[str(name)])

    def material(self, settings: Mapping[str, Any], key: str) -> bytes | None:
        """Given inline, or as a file relative to the kubeconfig."""
        if inline := settings.get(f"{key}-data"):
            return b64decode(inline)
        return (self.path.parent / settings[key]).read_bytes() if settings.get(key) else None


def from_kubeconfig(path: Path, context_name: str | None) -> Issuer:
    """The kubeconfig is read once, so that `kubectl config use-context` cannot move a running server."""
    with _explained(path):
        config = _Config(path, _body_of(path))
        context = config.named("context", context_name or config.body.get("current-context"))
        cluster = config.named("cluster", context.get("cluster"))
        user = config.named("user", context["user"]) if context.get("user") else {}
    return lambda: _issue(config, cluster, user)


def _body_of(path: Path) -> dict[str, Any]:
    """As for kubectl, it need not say what kind it is."""
    match next(read_entries(read_text(path).encode(), str(path))):
        case KubeObject(kind="Config", body=body) | Other({"contexts": _} as body):
            return dict(body)
    raise ValueError


def in_cluster() -> Issuer:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        cause = "no kubeconfig is given, and this is not a pod of a Kubernetes cluster"
        raise InputError(Problem(cause, "Name one with --kubeconfig."))
    config = _Config(SERVICE_ACCOUNT / "token", {})
    if not config.path.exists():
        remedy = "Set automountServiceAccountToken to true."
        raise InputError(Problem("the pod has no service-account token", remedy, str(config.path)))
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": "ca.crt"}
    return lambda: _issue(config, cluster, {"tokenFile": "token"})


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """The errors' own words could quote a credential."""
    try:
        yield
        return
    except ssl.SSLError:
        cause = "has a certificate or key that cannot be used"
    except OSError as error:
        name = quoted(Path(error.filename or "").name)
        cause = f"needs the file {name}, which cannot be read: {error.strerror}"
    except _MALFORMED:
        cause = "is not a kubeconfig"
    raise InputError(Problem(cause, "Check it with `kubectl config view`.", str(path))) from None


def _issue(config: _Config, cluster: Mapping[str, Any], user: Mapping[str, Any]) -> Credentials:
    with _explained(config.path):
        authority = config.material(cluster, "certificate-authority")
        issued = _run_plugin(config, user["exec"], cluster, authority) if user.get("exec") else None
        given = issued or {}
        client = (given.get("clientCertificateData") or "").encode() or config.material(
            user, "client-certificate"
        )
        if client:
            key = (given.get("clientKeyData") or "").encode() or config.material(user, "client-key")
            client += b"\n" + (key or b"")
        tls = Tls(authority, _is_on(cluster, "insecure-skip-tls-verify"), client)
        tls.context()  # A bad certificate is found here, where its file is known.
        name, proxy = cluster.get("tls-server-name"), cluster.get("proxy-url")
        server = str(cluster.get("server"))
        # As in kubectl, no credential crosses a network in the clear.
        exposed = (url := server_url(server)).scheme == "http" and not is_loopback(url.host)
        return Credentials(
            server=server,
            server_name=str(name) if name else None,
            proxy=str(proxy) if proxy else None,
            tls=tls,
            headers=() if exposed else _headers(config, user, given.get("token")),
            renew_at=_renew_at(issued),
        )


def _is_on(settings: Mapping[str, Any], key: str) -> bool:
    """In any of the spellings of YAML 1.1, which kubectl reads."""
    return str(settings.get(key)).lower() in ("true", "yes", "y", "on")


def _renew_at(issued: Mapping[str, str] | None) -> float:
    now = time()
    if issued is None:
        return now + _REREAD_SECONDS
    if not issued.get("expirationTimestamp"):
        return float("inf")
    expires = datetime.fromisoformat(issued["expirationTimestamp"]).timestamp()
    return max(expires - _EARLY_SECONDS, (now + expires) / 2, now + 1)


def _headers(config: _Config, user: Mapping[str, Any], token: str | None) -> tuple[tuple[str, str], ...]:
    # `ibmcloud ks cluster config` writes an OIDC provider with a ready token.
    provided = dig(user, "auth-provider", "config") or {}
    # The file is the one that is rotated, so it comes before a token that stands beside it.
    if not token and user.get("tokenFile"):
        file = config.path.parent / user["tokenFile"]
        token = decode(file.read_bytes(), str(file)) if file.exists() or not user.get("token") else None
    token = token or user.get("token") or provided.get("id-token") or provided.get("access-token")
    headers = list(_impersonation(user))
    if token:
        headers.append(("Authorization", f"Bearer {str(token).strip()}"))
    elif user.get("username"):
        pair = b64encode(f"{user['username']}:{user['password']}".encode()).decode()
        headers.append(("Authorization", f"Basic {pair}"))
    check_headers(headers)
    return tuple(headers)


def _impersonation(user: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for header, key in (("User", "as"), ("Uid", "as-uid")):
        if user.get(key):
            yield f"Impersonate-{header}", str(user[key])
    yield from (("Impersonate-Group", str(group)) for group in user.get("as-groups") or ())
    for key, values in (user.get("as-user-extra") or {}).items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", str(each)) for each in values)


def check_headers(headers: Iterable[tuple[str, str]]) -> None:
    if not all(value.isascii() and value.isprintable() for _, value in headers):
        raise InputError(Problem("a token or user name holds a character that a header cannot carry"))


def server_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 1 << 16:
            return url
    raise InputError(Problem("a server's address must be a URL", "Write, say, https://HOST:PORT."))


def without_password(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")


def _run_plugin(
    config: _Config, plugin: Mapping[str, Any], cluster: Mapping[str, Any], authority: bytes | None
) -> dict[str, str]:
    """Runs the credential plugin that the kubeconfig names, as kubectl would."""
    request: dict[str, Any] = {"interactive": False}
    if _is_on(plugin, "provideClusterInfo"):
        request["cluster"] = _cluster_info(cluster, authority)
    info = json.dumps({"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": request})
    variables = {each["name"]: str(each["value"]) for each in plugin.get("env") or ()}
    program = (
        str(config.path.absolute().parent / plugin["command"])
        if "/" in plugin["command"]
        else plugin["command"]
    )
    fault, remedy = "gave no credential", "Log in, and check that `kubectl version` works."
    try:
        done = subprocess.run(
            [program, *map(str, plugin.get("args") or ())],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": info},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_PLUGIN_SECONDS,
            check=True,
        )
        status = dict(json.loads(done.stdout)["status"])
        if status.get("token") or status.get("clientCertificateData"):
            return status
    except FileNotFoundError:
        fault, remedy = "is not installed", "Install it, or put its folder on the PATH."
    except (OSError, subprocess.SubprocessError, *_MALFORMED):
        pass
    cause = f"its credential plugin {quoted(plugin['command'])} {fault}"
    raise InputError(Problem(cause, remedy, str(config.path)))


def _cluster_info(cluster: Mapping[str, Any], authority: bytes | None) -> dict[str, Any]:
    extensions = {each["name"]: each.get("extension") for each in cluster.get("extensions") or ()}
    info = {key: cluster.get(key) for key in ("server", "tls-server-name", "proxy-url")} | {
        "insecure-skip-tls-verify": _is_on(cluster, "insecure-skip-tls-verify"),
        "certificate-authority-data": b64encode(authority or b"").decode(),
        "config": extensions.get(_FOR_PLUGINS),
    }
    return {key: value for key, value in info.items() if value}
