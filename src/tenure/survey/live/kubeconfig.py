"""From a kubeconfig to an HTTP client, so that kubectl need not be installed."""

import json
import os
import ssl
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct

from tenure.formats.kubernetes import dig, read_objects
from tenure.formats.spelling import quoted, suggestion
from tenure.formats.text import read_text
from tenure.model.errors import InputError, Problem
from tenure.survey.estate import MALFORMED
from tenure.survey.live.reader import Reader


class _Config(Struct):
    path: Path
    body: dict[str, Any]

    def named(self, section: str, name: object) -> dict[str, Any]:
        entries = {str(each["name"]): each.get(section) or {} for each in self.body.get(f"{section}s") or ()}
        if str(name) not in entries:
            cause = f"there is no {section} named {quoted(str(name))}" if name else f"no {section} is chosen"
            raise InputError(Problem(cause, suggestion(str(name), entries), str(self.path)))
        return dict(entries[str(name)])

    def material(self, settings: Mapping[str, Any], key: str) -> bytes | None:
        """Given inline, or as a file relative to the kubeconfig."""
        if inline := settings.get(f"{key}-data"):
            return b64decode(inline)
        return (self.path.parent / settings[key]).read_bytes() if settings.get(key) else None


def connect(path: Path, context_name: str | None) -> Reader:
    try:
        body = next(
            each.body for each in read_objects(read_text(path).encode(), str(path)) if each.kind == "Config"
        )
        return _connect(_Config(path, body), context_name)
    except (StopIteration, ssl.SSLError, *MALFORMED) as error:
        # The error's own words could quote a credential.
        cause = (
            "has a certificate or key that cannot be used"
            if isinstance(error, ssl.SSLError)
            else "is not a kubeconfig"
        )
        raise InputError(Problem(cause, "Check it with `kubectl config view`.", str(path))) from None


def _connect(config: _Config, context_name: str | None) -> Reader:
    context = config.named("context", context_name or config.body.get("current-context"))
    cluster = config.named("cluster", context["cluster"])
    user = config.named("user", context["user"]) if context.get("user") else {}
    authority = config.material(cluster, "certificate-authority")
    tls = ssl.create_default_context(cadata=authority.decode() if authority else None)
    # Clusters' own authorities often lack the extensions that Python 3.13 began to insist on.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cluster.get("insecure-skip-tls-verify") is True:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    issued = _run_plugin(config, user["exec"], cluster, authority) if user.get("exec") else {}
    certificate = issued.get("clientCertificateData", "").encode() or config.material(
        user, "client-certificate"
    )
    if certificate:
        key = issued.get("clientKeyData", "").encode() or config.material(user, "client-key") or b""
        with TemporaryDirectory() as folder:  # Only this user can enter it, and `ssl` reads only files.
            Path(folder, "client.pem").write_bytes(certificate + b"\n" + key)
            tls.load_cert_chain(Path(folder, "client.pem"), password="")
    return Reader(
        cluster["server"],
        headers=_headers(config, user, issued.get("token")),
        tls=tls,
        proxy=cluster.get("proxy-url"),
        server_name=cluster.get("tls-server-name"),
    )


def _headers(config: _Config, user: Mapping[str, Any], token: str | None) -> list[tuple[str, str]]:
    # `ibmcloud ks cluster config` writes an OIDC provider with a ready token.
    provided = dig(user, "auth-provider", "config") or {}
    token = token or user.get("token") or provided.get("id-token") or provided.get("access-token")
    if not token and user.get("tokenFile"):
        token = (config.path.parent / user["tokenFile"]).read_text()
    headers = [("Impersonate-User", str(user["as"]))] if user.get("as") else []
    headers += [("Impersonate-Group", str(group)) for group in user.get("as-groups") or ()]
    if token:
        headers.append(("Authorization", f"Bearer {str(token).strip()}"))
    elif user.get("username"):
        headers.append(
            (
                "Authorization",
                "Basic " + b64encode(f"{user['username']}:{user['password']}".encode()).decode(),
            )
        )
    return headers


def _run_plugin(
    config: _Config, plugin: Mapping[str, Any], cluster: Mapping[str, Any], authority: bytes | None
) -> dict[str, str]:
    """Runs the credential plugin that the kubeconfig names, as kubectl would."""
    request: dict[str, Any] = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        request["cluster"] = {
            "server": cluster["server"],
            "certificate-authority-data": b64encode(authority or b"").decode(),
        }
    info = json.dumps({"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": request})
    variables = {each["name"]: str(each["value"]) for each in plugin.get("env") or ()}
    program = (
        str(config.path.absolute().parent / plugin["command"])
        if "/" in plugin["command"]
        else plugin["command"]
    )
    try:
        done = subprocess.run(
            [program, *map(str, plugin.get("args") or ())],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": info},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=300,
            check=True,
        )
        return dict(json.loads(done.stdout)["status"])
    except (OSError, subprocess.SubprocessError, *MALFORMED):
        cause = f"its credential plugin {quoted(plugin['command'])} gave no credential"
        raise InputError(
            Problem(cause, "Log in, and check that `kubectl version` works.", str(config.path))
        ) from None
